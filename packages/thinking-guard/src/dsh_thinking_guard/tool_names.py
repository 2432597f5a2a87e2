"""Finds the declared tool behind a name that is spelled another way."""

import re
from collections.abc import Collection

# Harmony leaves its next token on a name, and Kimi its call's number.
_AROUND_NAME = re.compile(r"\Afunctions\.|(?::\d+|<[|｜].*|</?[a-z_]+>)\Z", re.DOTALL)
_SEPARATORS = re.compile(r"[\s_.-]")


def declared_name(name: str, tools: Collection[str]) -> str:
    """The one tool that `name` can mean, or else `name`. A name that is only similar stays."""
    if name in tools:
        return name
    bare = _AROUND_NAME.sub("", name.strip())
    if bare in tools:
        return bare
    letters = _letters(bare)
    matches = [tool for tool in tools if _letters(tool) == letters]
    return matches[0] if letters and len(matches) == 1 else name


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()
