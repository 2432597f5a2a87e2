"""The dialects whose tags are named after the parameters: MiniMax M3's and Cline's."""

import re
from functools import lru_cache
from typing import Any

from dsh_thinking_guard.dialects.dialect import NAME, Calls, Dialect, Source
from dsh_thinking_guard.dialects.element_calls import unframed
from dsh_thinking_guard.dialects.elements import Elements
from dsh_thinking_guard.dialects.literals import MAX_DEPTH
from dsh_thinking_guard.dialects.values import properties_of, typed, types_of
from dsh_thinking_guard.dialects.wrappers import MINIMAX
from dsh_thinking_guard.markup.cursor import GAP, Token

_WORD = r"[\w.$-]{1,128}"
_MEMBER = re.compile(f"{MINIMAX}<(?P<slash>/)?(?P<key>{_WORD})>")
_TAG_END = Token(">")


def _members(text: str) -> list[tuple[str, str]]:
    """The key and the text of each outermost element."""
    members = []
    depth = start = 0
    for tag in _MEMBER.finditer(text):
        if not tag["slash"] and not depth:
            start = tag.end()
        depth += -1 if tag["slash"] else 1
        if depth > MAX_DEPTH:
            return []
        if not depth:
            members.append((tag["key"], text[start : tag.start()]))
    return members


def _nested(text: str, schema: object) -> Any:
    """Elements named `item` make a list, and others an object."""
    types = types_of(schema)
    members = [] if types == {"string"} else _members(text)
    if not members:
        is_empty = not text.strip() and types in ({"array"}, {"object"})
        return ([] if "array" in types else {}) if is_empty else typed(text, schema)
    if all(key == "item" for key, _ in members) and "object" not in types:
        item_schema = schema.get("items") if isinstance(schema, dict) else None
        return [_nested(member, item_schema) for _, member in members]
    schemas = properties_of(schema)
    return {key: _nested(member, schemas.get(key)) for key, member in members}


_INVOKE = f'{MINIMAX}<invoke name="(?P<name>{NAME})">'
_MINIMAX = Elements(
    # Between two calls, the wrapper's tags would pass for those of a value.
    call=f"(?:{MINIMAX}</tool_call>{GAP}{MINIMAX}<tool_call>{GAP})?{_INVOKE}",
    call_end=f"{MINIMAX}</invoke>",
    value=f"{MINIMAX}<(?P<key>{_WORD})>",
    value_end=f"{MINIMAX}</{_WORD}>",
    decode=lambda tag, text, schema: _nested(text, schema),
)


@lru_cache(maxsize=64)
def _cline_elements(tool: str, keys: tuple[str, ...]) -> Elements:
    any_key = "|".join(re.escape(key) for key in keys if re.fullmatch(_WORD, key))
    return Elements(
        call=f"<(?P<name>{re.escape(tool)})>",
        call_end=f"</{re.escape(tool)}>",
        value=f"<(?P<key>{any_key})>",
        value_end=f"</(?:{any_key})>",
        decode=unframed,
    )


def _read_cline(source: Source, opener: re.Match[str]) -> Calls:
    """It is plain XML, so each tag has to be the name of a declared tool or of its parameter."""
    name = yield from source.read_name()
    if not name or name not in source.tools or not (yield from source.cursor.accept(_TAG_END)):
        return ()
    calls = yield from _cline_elements(name, tuple(source.parameters(name))).read_call(source, name)
    return calls if all(map(source.fits, calls)) else ()


DIALECTS = (
    Dialect(Token(_INVOKE), _MINIMAX.read),
    Dialect(Token("<"), _read_cline, begins="line"),
)
