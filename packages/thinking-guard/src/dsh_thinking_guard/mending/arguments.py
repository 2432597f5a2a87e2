"""Mends the arguments of one call: first the JSON, and then its values."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from dsh_core import Json
from dsh_thinking_guard.dialects.literals import parse_json
from dsh_thinking_guard.dialects.values import typed, unwrapped
from dsh_thinking_guard.mending.leftovers import without_markup
from dsh_thinking_guard.mending.schemas import Schema
from dsh_thinking_guard.mending.syntax import as_object, members_of, objects_in, with_last_brace
from dsh_thinking_guard.repairs import Repair


class Mended(NamedTuple):
    arguments: list[str]
    """One text for each call. There are several where objects were glued together."""
    repairs: list[Repair]


def mend_arguments(text: str, schema: Schema, was_shown: Callable[[str], bool]) -> Mended | None:
    """None if the arguments are no object, and cannot be made one."""
    repairs: list[Repair] = []
    objects = [text]
    if as_object(text) is None:
        objects = objects_in(text) or _closed(text, schema)
        repairs.append("glued" if len(objects) > 1 else "json")
    if len(objects) > 1:
        objects = _separate_calls(objects, schema)
    if not objects:
        return None
    return Mended([_with_values_mended(o, schema, was_shown, repairs) for o in objects], repairs)


def _closed(text: str, schema: Schema) -> list[str]:
    """Some servers give a cut reply a normal finish, and a missing key then gives it away."""
    closed = with_last_brace(text)
    return [closed] if closed and schema.required <= (as_object(closed) or {}).keys() else []


def _separate_calls(objects: list[str], schema: Schema) -> list[str]:
    """Each must fit this tool, since the server may have glued on the call of another."""
    calls: dict[str, Json] = {}
    last = ""
    for text in dict.fromkeys(objects):
        arguments = as_object(text) or {}
        if last and _is_part_of(arguments, calls[last]):
            continue
        if last and _is_part_of(calls[last], arguments):
            del calls[last]  # The server sent the call again as it grew.
        calls[text] = arguments
        last = text
    return list(calls) if all(map(schema.fits, calls.values())) else []


def _is_part_of(part: Json, whole: Json) -> bool:
    return all(key in whole and whole[key] == value for key, value in part.items())


def _with_values_mended(
    text: str, schema: Schema, was_shown: Callable[[str], bool], repairs: list[Repair]
) -> str:
    """Adds to `repairs`. The text around a mended value stays, as it may have been sent on."""
    arguments = parse_json(text, None) if schema.properties else None
    if arguments is None:
        return text
    inner = unwrapped(arguments, schema.properties)
    if inner is not arguments and schema.required and schema.fits(inner):
        repairs.append("json")
        arguments = inner
        text = json.dumps(inner, ensure_ascii=False)
    absent = schema.properties.keys() - arguments.keys()
    pieces: list[str] = []
    at = 0
    for key, value, start, stop in members_of(text):
        values: dict[str, Any] = {key: value}
        if isinstance(value, str) and (found := without_markup(key, value, absent, was_shown)):
            repairs.append("markup")
            absent -= found.keys()
            values = {
                name: typed(part, schema.properties.get(name)) for name, part in found.items()
            }
            values[key] = found[key]
        retyped = {k: schema.retyped(v, schema.properties.get(k)) for k, v in values.items()}
        if retyped != values:
            repairs.append("type")
        if retyped != {key: value}:
            pieces += [text[at:start], _written(retyped, text[start:stop].isascii())]
            at = stop
    return "".join([*pieces, text[at:]])


def _written(values: Json, is_ascii: bool) -> str:
    """The members of `values`, without the first one's key."""
    (_, first), *others = values.items()
    rest = f", {json.dumps(dict(others), ensure_ascii=is_ascii)[1:-1]}" if others else ""
    return json.dumps(first, ensure_ascii=is_ascii) + rest
