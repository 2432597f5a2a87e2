"""Invoke and parameter elements: DSML in all its spellings, MiniMax, and the plain form."""

import re
from typing import Any

from dsh_core import Json
from dsh_thinking_guard.dialects.dialect import (
    NAME,
    Call,
    Calls,
    Dialect,
    json_call,
    read_json,
    read_value,
)
from dsh_thinking_guard.dialects.values import parse_json, typed
from dsh_thinking_guard.markup.cursor import GAP, Cursor, Reading, Token

_DSML = " ?[｜|‖][｜|‖ ]{0,4}DSML[｜|‖ ]{1,6}"
_ANY = f"(?:{_DSML})?"
_QUOTE = "[\"']?"
_STRING = rf"(?:\s{{1,8}}string={_QUOTE}(?:[Tt]rue|[Ff]alse){_QUOTE})?"
_KEY = rf"\s{{1,8}}name={_QUOTE}(?P<key>[^\s\"'<>]{{1,128}}){_QUOTE}"

_PARAMETER = Token(rf"<(?P<dsml>{_DSML})?parameter{_STRING}{_KEY}{_STRING} ?(?P<empty>/)?>")
_DECLARED = re.compile(rf"\sstring={_QUOTE}(true|false)", re.IGNORECASE)
_ATTRIBUTE_PARAMETER = Token(rf'<{_ANY}(?:invoke|parameter){_KEY}{_STRING} (?:string|value)="')
_ATTRIBUTE_END = Token('" ?/>')
_ATTRIBUTE_STOP = re.compile('["<]')
_ELEMENT = Token(f"</?{_ANY}(?:invoke|parameter)")
_END = Token(f"</{_ANY}invoke{GAP}>")
_FUNCTION_END = Token(f"</{_ANY}(?:invoke|function)>")
# Plain tags inside a DSML value are content, but a plain opener may have a DSML closer.
_VALUE_TAGS = {
    marked: (
        Token(f"<{mark}parameter(?: [^<>]{{0,200}}[^<>/]>|={NAME}>\\n)"),
        Token(f"</{mark}parameter ?>"),
    )
    for marked, mark in ((True, _DSML), (False, _ANY))
}

_Value = tuple[str, bool | None]
"""The text, and whether the markup calls it a string."""


def _read(cursor: Cursor, opener: re.Match[str]) -> Calls:
    name = opener["name"] or opener["element"]
    end = _FUNCTION_END if opener["element"] else _END
    if opener["empty"]:
        return json_call(name, {})
    if (yield from cursor.skip_space()) == "{":
        body = yield from read_json(cursor)
        yield from cursor.skip_space()
        return json_call(name, body) if (yield from cursor.accept(end)) else ()
    values: dict[str, _Value] = {}
    while not (yield from cursor.accept(end)):
        if not (parameter := (yield from _read_parameter(cursor))):
            return ()
        values[parameter[0]] = parameter[1]
        yield from cursor.skip_space()

    def arguments(schemas: Json) -> Json:
        return {key: _decode(*value, schemas.get(key)) for key, value in values.items()}

    return (Call(name, arguments),)


def _read_parameter(cursor: Cursor) -> Reading[tuple[str, _Value] | None]:
    if tag := (yield from cursor.accept(_PARAMETER)):
        declared = _DECLARED.search(tag[0])
        is_string = declared[1].lower() == "true" if declared else None
        if tag["empty"]:
            return tag["key"], (declared[1], None) if declared else ("", None)
        nested, end = _VALUE_TAGS[bool(tag["dsml"])]
        text = yield from read_value(cursor, end, nested, end)
        yield from cursor.accept(end)
        return None if text is None else (tag["key"], (text, is_string))
    if tag := (yield from cursor.accept(_ATTRIBUTE_PARAMETER)):
        text = yield from _read_attribute(cursor)
        return None if text is None else (tag["key"], (text, None))
    return None


def _read_attribute(cursor: Cursor) -> Reading[str | None]:
    """The value of a self-closing parameter. Quotation marks in it are not escaped."""
    start = cursor.mark()
    while (yield from cursor.seek(_ATTRIBUTE_STOP)):
        if end := (yield from cursor.peek(_ATTRIBUTE_END)):
            text, cursor.at = cursor.since(start), end.end()
            return text
        if (yield from cursor.peek(_ELEMENT)):
            break
        cursor.at += 1
    return None


def _decode(text: str, is_string: bool | None, schema: object) -> Any:
    if is_string is None:
        return typed(text, schema)
    return text if is_string else parse_json(text, text)


INVOKE = Dialect(
    Token(
        rf"<{_ANY}invoke\s{{1,8}}name={_QUOTE}(?P<name>{NAME}){_QUOTE} ?(?P<empty>/)?>"
        rf"|<function>{GAP}<name>(?P<element>{NAME})</{_ANY}name>"
    ),
    _read,
    # DSML wrappers arrive misspelt in many ways, so any name but `invoke` and `parameter` is one.
    rf"</?{_DSML}(?:[^\Wip][\w▁ -]{{0,30}})?[｜|‖]?[>\n]"
    "|</?(?:minimax:tool_call|function_calls|tool_calls|calls)>",
)
