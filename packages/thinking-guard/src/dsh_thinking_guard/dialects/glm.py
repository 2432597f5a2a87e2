"""GLM: the tool's name, then pairs of `<arg_key>` and `<arg_value>`."""

import re

from dsh_core import Json
from dsh_thinking_guard.dialects.dialect import NAME, Call, Calls, Dialect, read_value
from dsh_thinking_guard.dialects.values import typed
from dsh_thinking_guard.markup.cursor import GAP, Cursor, Token

_NEXT = "(?:(?P<more><arg_key>)|</tool_call>)"
_KEY_TAGS = f"(?:{GAP}</?arg_key>)"
_KEY = Token(rf"{_KEY_TAGS}{{0,3}}{GAP}(?P<key>[^\s<>]{{1,128}}){_KEY_TAGS}{{1,4}}")
_VALUE = Token("<arg_value>")
_VALUE_END = Token("</arg_value>")
_AFTER_VALUE = Token(f"</arg_value>{GAP}{_NEXT}")


def _read(cursor: Cursor, opener: re.Match[str]) -> Calls:
    values: dict[str, str] = {}
    tag: re.Match[str] | None = opener
    while tag and tag["more"]:
        if not (key := (yield from cursor.accept(_KEY))):
            return ()
        yield from cursor.skip_space()
        # Without a value here, the key is about to be repeated.
        if (yield from cursor.accept(_VALUE)):
            text = yield from read_value(cursor, _VALUE_END, _VALUE, _VALUE_END)
            values[key["key"]] = text or ""
            tag = yield from cursor.accept(_AFTER_VALUE)

    def arguments(schemas: Json) -> Json:
        return {key: typed(text, schemas.get(key)) for key, text in values.items()}

    return (Call(opener["name"], arguments),) if tag else ()


GLM = Dialect(Token(f"<tool_call>{GAP}(?P<name>{NAME}){GAP}{_NEXT}"), _read)
