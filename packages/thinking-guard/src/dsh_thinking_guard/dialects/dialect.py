"""What a dialect is, and the readers that several of them share."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from dsh_core import Json
from dsh_thinking_guard.dialects.values import parse_json
from dsh_thinking_guard.markup.cursor import Cursor, Reading, Token

NAME = r"[\w.:-]{1,128}"
TOOL_CALL_TAGS = "</?tool_call>"

_TAG_START = re.compile("<")
_STRUCTURE = re.compile(r'["{}[\]<]')
_IN_STRING = re.compile(r'["\\]')
_ANY = re.compile(r"[\s\S]")


class Call(NamedTuple):
    name: str
    arguments: Callable[[Json], Json]
    """Takes the schemas of the tool's parameters, since most dialects leave types to them."""


Calls: TypeAlias = Reading[tuple[Call, ...]]


class Dialect(NamedTuple):
    opener: Token
    """It starts with `<` or `[`, the only characters that the stages look for."""
    read: Callable[[Cursor, re.Match[str]], Calls]
    """Reads on from the opener. Returns no calls for markup that is broken or unfinished."""
    wrapper: str = ""
    """A pattern for tags that may stand around and between calls."""


def json_call(name: object, arguments: object) -> tuple[Call, ...]:
    if isinstance(arguments, str):
        arguments = parse_json(arguments, None)
    if not isinstance(name, str) or not isinstance(arguments, dict):
        return ()
    return (Call(name, lambda schemas: arguments),)


def read_json(cursor: Cursor) -> Reading[Any]:
    """An object or array, else None. Its end is found by reading it: strings may hold any tag."""
    if (yield from cursor.skip_space()) not in ("{", "["):
        return None
    start, depth = cursor.mark(), 0
    while (found := (yield from cursor.seek(_STRUCTURE))) not in ("", "<"):
        cursor.at += 1
        if found == '"':
            yield from _skip_string(cursor)
        elif not (depth := depth + (1 if found in "{[" else -1)):
            return parse_json(cursor.since(start), None)
    return None


def _skip_string(cursor: Cursor) -> Reading[None]:
    while found := (yield from cursor.seek(_IN_STRING)):
        cursor.at += 1
        if found == '"':
            return
        if (yield from cursor.seek(_ANY)):
            cursor.at += 1


def read_value(cursor: Cursor, end: Token, nests: Token, unnests: Token) -> Reading[str | None]:
    """Raw text up to `end`, which is left unread. A value may hold whole elements of its kind."""
    start, depth = cursor.mark(), 0
    while (yield from cursor.seek(_TAG_START)):
        if (yield from cursor.peek(unnests if depth else end)):
            if not depth:
                return cursor.since(start)
            depth -= 1
        elif (yield from cursor.peek(nests)):
            depth += 1
        cursor.at += 1
    return None
