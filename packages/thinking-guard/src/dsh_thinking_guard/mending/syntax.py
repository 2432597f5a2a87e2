"""Makes JSON objects of arguments that are not one. All but the slips stays as it was written."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dsh_core import InputError, Json, load_json
from dsh_thinking_guard.dialects.literals import parse_json, read_json_at, strict_json

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_AROUND_OBJECTS = re.compile(
    r"\A\s*+(?:```(?:json)?)?|(?<=\})(?:\s*+(?:```|<[|｜][^<>]{1,40}>|</\w{1,40}>)){1,4}\s*+\Z"
)
_BETWEEN_OBJECTS = re.compile(r"\s*+(?:\}\s*+\Z|,(?=\s*+\{))?\s*+")
_ENDS_A_VALUE = ('"', "}", "]", "true", "false", "null")
_MAY_OPEN_A_QUOTATION = re.compile(r'[\s=(\[{,]"\Z')
# A value ends at the first quotation mark that a comma or a bracket follows.
_VALUE_OR_STRING = re.compile(
    rf'(?P<key>{_STRING}\s*+:\s*+)"(?P<value>(?:[^"\\]++|\\.|"(?!\s*+[,:}}\]]))*+)"'
    rf'|{_STRING}|".*',
    re.DOTALL,
)
_QUOTATION = re.compile(r'(?<![A-Za-z0-9\\])"[^\s"+][^"]*+(?<!\\)"')
_TO_KEY = re.compile(r"\s*+[{,]\s*+(?=\")")
_TO_VALUE = re.compile(r"\s*+:\s*+")


class Member(NamedTuple):
    """A key of an object, and where its value stands in the text."""

    key: str
    value: Any
    start: int
    stop: int


def as_object(text: str) -> Json | None:
    """The object, if `text` is one that any client can read."""
    try:
        value = load_json(text)
    except InputError:
        return None
    return value if isinstance(value, dict) else None


def objects_in(text: str) -> list[str]:
    """The objects of `text` as valid JSON. There are none if any part of it is in doubt."""
    if text.strip() in ("", "null"):
        return ["{}"]
    if isinstance(inner := parse_json(text, None), str):  # Some servers encode them twice.
        return [inner] if as_object(inner) is not None else []
    text = _AROUND_OBJECTS.sub("", text).strip()
    return _split(strict_json(text)) or _split(strict_json(_with_inner_quotes_escaped(text)))


def with_last_brace(text: str) -> str | None:
    """The object, if it lacks only that. A number or a list might have gone on, so those stay.

    So does `{"cmd": "git commit -m "`, whose last quotation mark may be part of a cut value.
    """
    ending = text.rstrip()[-5:]
    if not ending.endswith(_ENDS_A_VALUE) or _MAY_OPEN_A_QUOTATION.search(ending):
        return None
    closed = strict_json(text + "}")
    return closed if closed and as_object(closed) is not None else None


def members_of(text: str) -> Iterator[Member]:
    """`text` is a valid object."""
    at = 0
    while gap := _TO_KEY.match(text, at):
        key, at = read_json_at(text, gap.end())
        colon = _TO_VALUE.match(text, at)
        assert colon
        value, at = read_json_at(text, colon.end())
        yield Member(key, value, colon.end(), at)


def _split(text: str | None) -> list[str]:
    objects: list[str] = []
    at = 0
    while text and at < len(text):
        try:
            _, stop = read_json_at(text, at)
        except (ValueError, RecursionError):
            return []
        objects.append(text[at:stop])
        gap = _BETWEEN_OBJECTS.match(text, stop)
        assert gap
        at = gap.end()
    return objects if all(as_object(part) is not None for part in objects) else []


def _with_inner_quotes_escaped(text: str) -> str:
    """Only pairs that read as quotations: `"ls" "-l"` is two strings, and stays broken."""

    def escape(found: re.Match[str]) -> str:
        value = found["value"]
        if not value or '\\"' in value or '"' in _QUOTATION.sub("", value):
            return found[0]
        escaped = value.replace('"', '\\"')
        return f'{found["key"]}"{escaped}"'

    return _VALUE_OR_STRING.sub(escape, text)
