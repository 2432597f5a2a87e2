"""Qwen's XML: `<function=TOOL>` with a `<parameter=KEY>` for each argument."""

import re

from dsh_core import Json
from dsh_thinking_guard.dialects.dialect import (
    NAME,
    TOOL_CALL_TAGS,
    Call,
    Calls,
    Dialect,
    read_value,
)
from dsh_thinking_guard.dialects.values import typed
from dsh_thinking_guard.markup.cursor import GAP, Cursor, Token

_PARAMETER = Token(r"<parameter=([^\s<>]{1,128})>")
_PARAMETER_END = Token("</parameter>")
_END = Token(f"</function>(?:{GAP}</tool_call>)?")
# A closer counts only where the call goes on after it, since values are not escaped.
_VALUE_END = Token(
    rf"</parameter>{GAP}(?:<parameter=|</function>)|</function>{GAP}(?:</tool_call>|\Z)"
)
_NESTED = Token(f"<function={NAME}>{GAP}<parameter=")
_NESTED_END = Token("</function>")
_FRAME = re.compile(r"\A\r?\n|\r?\n\Z")


def _read(cursor: Cursor, opener: re.Match[str]) -> Calls:
    values: dict[str, str] = {}
    while (yield from cursor.skip_space()):
        if (yield from cursor.accept(_END)):
            return (Call(opener["name"], lambda schemas: _arguments(values, schemas)),)
        if not (parameter := (yield from cursor.accept(_PARAMETER))):
            break
        if (text := (yield from read_value(cursor, _VALUE_END, _NESTED, _NESTED_END))) is None:
            break
        values[parameter[1]] = text
        yield from cursor.accept(_PARAMETER_END)
    return ()


def _arguments(values: dict[str, str], schemas: Json) -> Json:
    """A value whose closer is missing ends where another of the tool's parameters begins."""
    split: dict[str, str] = {}
    for key, text in values.items():
        start = 0
        for inner in () if _NESTED.whole.search(text) else _PARAMETER.whole.finditer(text):
            known = inner[1] in schemas or not schemas
            if known and inner[1] != key and inner[1] not in values and inner[1] not in split:
                split[key] = text[start : inner.start()]
                key, start = inner[1], inner.end()
        split[key] = text[start:]
    return {key: typed(_FRAME.sub("", text), schemas.get(key)) for key, text in split.items()}


QWEN_XML = Dialect(
    Token(f"(?:<tool_call>{GAP})?<function=(?P<name>{NAME})>"), _read, TOOL_CALL_TAGS
)
