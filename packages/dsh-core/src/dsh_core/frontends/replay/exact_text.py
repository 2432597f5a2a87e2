"""The names and lines that a model can only copy, since it cannot guess them."""

import re
from collections.abc import Iterator

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json
from dsh_core.model.messages import Message

_NAME = re.compile(r"\w{6,}+", re.ASCII)
_FILE_NAME = re.compile(r"\b[\w-]{2,80}+\.[a-z]{1,4}\b(?!\()", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"[a-z][A-Z]|[A-Za-z\d]_[A-Za-z]|[a-f]\d+[a-f]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MARGIN = re.compile(
    r"""
    ^ [ ]*+ (?: (?:[\w./-]{1,200}[:-])? \d++ [→:|\t-] )?   # A file's name and a line number.
    [ \t+-]*+                                              # A diff's mark, and indentation.
    """,
    re.VERBOSE | re.MULTILINE,
)
_PATCH_CONTEXT = re.compile(r"^[ -].*", re.MULTILINE)
_SHORTEST_LINE = 16
_TO_SPACES = bytes(c if c < 128 and (chr(c).isalnum() or chr(c) == "_") else 32 for c in range(256))


def plain_text(message: Message) -> str:
    """All of its text, without colour codes and JSON's escapes."""
    values = (value for _, value in _arguments(message))
    return _COLOUR.sub("", "\n".join([message.reasoning, message.text, *values]))


def offered_by(text: str) -> set[str]:
    """All that could be copied from a text."""
    return {*_NAME.findall(text), *_FILE_NAME.findall(text), *_lines(text)}


def offers(text: str, wanted: str) -> bool:
    """Whether `wanted` is in `offered_by(text)`. Only the lines that hold it are read."""
    at = text.find(wanted)
    while at >= 0:
        end = text.find("\n", at)
        end = len(text) if end < 0 else end
        if wanted in offered_by(text[text.rfind("\n", 0, at) + 1 : end]):
            return True
        at = text.find(wanted, end)
    return False


def words_in(text: str) -> list[bytes]:
    """A text has all the words of whatever it offers, and they are far quicker to list."""
    return text.encode("ascii", "replace").translate(_TO_SPACES).split()


def copied_by(reply: Message) -> set[str]:
    """The exact names in a reply's calls, and the lines that its edits must match."""
    copied: set[str] = set()
    for key, value in _arguments(reply):
        copied.update(filter(_LOOKS_LIKE_CODE.search, _NAME.findall(value)))
        if key.lower().startswith("old"):
            copied.update(_lines(value))
        elif "*** Update File:" in value:
            copied.update(_lines("\n".join(_PATCH_CONTEXT.findall(value))))
        elif "\n" not in value:
            copied.update(_FILE_NAME.findall(value))
    return copied


def _lines(text: str) -> Iterator[str]:
    lines = map(str.rstrip, _MARGIN.sub("", text).split("\n"))
    return (line for line in lines if len(line) >= _SHORTEST_LINE)


def _arguments(message: Message) -> Iterator[tuple[str, str]]:
    """Each string in the calls' arguments, with its key."""
    for call in message.tool_calls:
        try:
            pending = [("", load_json(call.arguments))]
        except InputError:
            pending = [("", call.arguments)]
        while pending:
            key, value = pending.pop()
            if isinstance(value, str):
                yield key, value
            elif isinstance(value, dict):
                pending += value.items()
            elif isinstance(value, list):
                pending += [(key, item) for item in value]
