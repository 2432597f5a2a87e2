"""Recognises text that tells the model what to do. A model cannot know that it has lost a rule."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from dsh_longtask_guard.context_size.parts import Part

_LONGEST = 60_000
"""A longer file or result is data, whatever it is called or says."""
_INSTRUCTION_FILE = re.compile(
    r"""
    (?:^|/)
    (?: (?:skill|agents|claude|gemini|qwen|contributing|conventions) (?:\.\w+)? \.md
      | (?:[^/]*[-_.])? (?:plan|todo|rule|instruction)s? (?:[-_.][^/]*)? \.(?:md|txt)
      | \.\w+rules
      | (?:skills|plans|rules|\.\w+rules|\.\w+/(?:commands|agents|prompts))/.+\.mdc?
    )$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CARRIES_INSTRUCTIONS = re.compile(
    r"""
    \n(?: The\ user\ (?:doesn't\ want|rejected|denied|said|sent|provided)
       | User\ (?:has\ (?:answered|approved)|rejected|denied)
       | Instructions\ from:
       | Base\ directory\ for\ this\ skill:
       | <(?:skill|skill_content|activated_skill)[\ >]
       | Contents\ of\ \S+/(?:CLAUDE|AGENTS)\.md
    )
    """,
    re.VERBOSE,
)
"""How clients pass on the user's words, a skill or a folder's rules inside any tool's result."""


def is_kept_tool(tool: str, keep_tools: Sequence[str]) -> bool:
    return _matches_any(tool, tuple(keep_tools))


@lru_cache(maxsize=256)
def _matches_any(tool: str, keep_tools: tuple[str, ...]) -> bool:
    return any(fnmatchcase(tool.lower(), pattern.lower()) for pattern in keep_tools)


def is_instruction(part: Part, keep_tools: Sequence[str]) -> bool:
    call = part.call
    if call is None:
        return False
    if is_kept_tool(call.tool, keep_tools):
        return True
    if len(part.text) > _LONGEST:
        return False
    if any(_INSTRUCTION_FILE.search(path.replace("\\", "/")) for path in call.paths):
        return True
    return part.field is None and bool(_CARRIES_INSTRUCTIONS.search(f"\n{part.text}"))
