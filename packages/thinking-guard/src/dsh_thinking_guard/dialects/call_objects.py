"""JSON objects that name their own tool, alone or in a list: Hermes, Llama and many others."""

import re
from typing import Any

from dsh_core import join_text
from dsh_thinking_guard.dialects.dialect import UNREADABLE, Call, Calls, Dialect, Source
from dsh_thinking_guard.dialects.literals import parse_loose_json, read_bracketed, skip_string
from dsh_thinking_guard.markup.cursor import GAP, Reading, Token

_NAME_KEYS = ("name", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters")
_OTHER_KEYS = ("type", "id", "tool_call_id")

_QUOTE = Token("[\"']")
_OPEN = Token(rf"{GAP}\{{")
_FIRST_KEY = Token(rf"""\{{{GAP}(?:["'}}<]|\w{{1,64}}{GAP}:)""")
_KEY = Token(
    f"{GAP}[\"'](?P<key>{'|'.join((*_NAME_KEYS, *_ARGUMENT_KEYS, *_OTHER_KEYS, 'function'))})"
    f"[\"']{GAP}:{GAP}"
)
_TYPE = Token("[\"']function[\"']")
_ID = Token(r"""["'][\w.:-]{0,128}["']|\d{1,20}""")
_ENCODED_ARGUMENTS = Token(r'"\{')
_COMMA = Token(f"{GAP},")
_CLOSE = Token(rf"{GAP}\}}")
_EXTRA_BRACE = Token(r"\}")


def read_object(source: Source) -> Calls:
    cursor = source.cursor
    if source.is_wrapped:
        if not (yield from cursor.peek(_FIRST_KEY)):
            return ()
        if (text := (yield from read_bracketed(cursor))) is None:
            return ()
        yield from cursor.accept(_EXTRA_BRACE)
        return (_call(parse_loose_json(text), source),)
    start = cursor.position
    if not (yield from _skip_bare_object(source)):
        return ()
    call = _call(parse_loose_json(join_text([cursor.since(start)])), source)
    return (call,) if source.fits(call) else ()


def _call(item: Any, source: Source) -> Call:
    if isinstance(item, dict) and item.keys() - _OTHER_KEYS == {"function"}:
        item = item["function"]
    if not isinstance(item, dict):
        return UNREADABLE
    name = next((item[key] for key in _NAME_KEYS if key in item), None)
    given = [item[key] for key in _ARGUMENT_KEYS if key in item]
    if name is None and len(item) == 1:
        ((name, arguments),) = item.items()  # Apertus makes the name a key.
    elif given:
        arguments = parse_loose_json(given[0]) if isinstance(given[0], str) else given[0]
    else:
        # Any other key may be an argument, which would be lost.
        is_only_a_name = item.keys() <= {*_NAME_KEYS, *_OTHER_KEYS}
        arguments = {} if is_only_a_name and source.is_wrapped else None
    if isinstance(name, str) and isinstance(arguments, dict):
        return Call(name, arguments)
    return UNREADABLE


def _skip_bare_object(source: Source, is_inner: bool = False) -> Reading[bool]:
    """Goes key by key, so that ordinary JSON is let through at the first sign of it."""
    cursor = source.cursor
    if not (yield from cursor.accept(_OPEN)):
        return False
    while found := (yield from cursor.accept(_KEY)):
        if found["key"] == "function":
            is_possible = not is_inner and (yield from _skip_bare_object(source, is_inner=True))
        else:
            is_possible = yield from _skip_value(source, found["key"])
        if not is_possible:
            return False
        if not (yield from cursor.accept(_COMMA)):
            break
    return bool((yield from cursor.accept(_CLOSE)))


def _skip_value(source: Source, key: str) -> Reading[bool]:
    cursor = source.cursor
    if key in _NAME_KEYS:
        name = (yield from cursor.accept(_QUOTE)) and (yield from source.read_name())
        return bool(name and (yield from cursor.accept(_QUOTE)))
    if key in _OTHER_KEYS:
        return bool((yield from cursor.accept(_TYPE if key == "type" else _ID)))
    if not (yield from cursor.accept(_ENCODED_ARGUMENTS)):
        return bool((yield from cursor.peek(_OPEN)) and (yield from read_bracketed(cursor)))
    return (yield from skip_string(cursor, '"'))


def _read(source: Source, opener: re.Match[str]) -> Calls:
    source.cursor.at = opener.start("brace")
    return read_object(source)


# Llama 3 joins its calls with semicolons.
DIALECTS = (Dialect(Token(rf"(?:;{GAP})?(?P<brace>\{{)"), _read, begins="reply"),)
