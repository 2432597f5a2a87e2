"""Compares a call that was written as text with the other calls of its reply."""

import html
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from dsh_thinking_guard.dialects.dialect import Call
from dsh_thinking_guard.dialects.literals import JSON_WORDS, MAX_DEPTH, parse_json

_MAX_IN_A_ROW = 2
"""A model may want a call twice. More often than that, it is stuck."""


def without_repeats(calls: Sequence[Call]) -> list[Call]:
    rows = (list(row) for _, row in groupby(calls))
    return [call for row in rows for call in (row if len(row) <= _MAX_IN_A_ROW else row[:1])]


def is_same_call(one: Call, other: Call) -> bool:
    """Types, white space, entities and nulls do not count, as dialects differ in them."""
    return one.name == other.name and _gist(one.arguments) == _gist(other.arguments)


def may_be_same_call(one: Call, other: Call) -> bool:
    """One has all the arguments of the other, which may have lost the rest."""
    if one.name != other.name:
        return False
    fewer, more = sorted((_gist(one.arguments), _gist(other.arguments)), key=len)
    return all(key in more and more[key] == value for key, value in fewer.items())


def _gist(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str) and depth < MAX_DEPTH:
        parsed = parse_json(JSON_WORDS.get(value.strip(), value), value)
        return (
            " ".join(html.unescape(value).split()) if parsed == value else _gist(parsed, depth + 1)
        )
    if isinstance(value, list):
        return [_gist(member, depth + 1) for member in value]
    if isinstance(value, dict):
        members = {key: _gist(member, depth + 1) for key, member in value.items()}
        return {key: member for key, member in members.items() if member is not None}
    return value
