"""Dialects whose arguments are JSON. A call is complete when its JSON is, closer or not."""

import re
from functools import partial
from typing import Any

from dsh_thinking_guard.dialects.dialect import (
    NAME,
    TOOL_CALL_TAGS,
    Call,
    Calls,
    Dialect,
    json_call,
    read_json,
)
from dsh_thinking_guard.markup.cursor import GAP, Cursor, Token

_PLAIN_NAME = r"[\w.-]{1,128}"
_JSON_NEXT = r"(?P<json>\{|\[\s{0,64}\{)"


def _read(cursor: Cursor, opener: re.Match[str], closer: Token | None = None) -> Calls:
    """Openers end with the start of the JSON. Those with no name leave the name to the JSON."""
    cursor.at = opener.start("json")
    body = yield from read_json(cursor)
    if closer and (end := (yield from cursor.peek(closer))):
        cursor.at = end.start("next") if end.groupdict().get("next") else end.end()
    names = [name for key, name in opener.groupdict().items() if key.startswith("name") and name]
    if names:
        return json_call(names[0], body)
    calls = [_named_call(item) for item in (body if isinstance(body, list) else [body])]
    return tuple(call for (call,) in calls) if all(calls) else ()


def _named_call(item: Any) -> tuple[Call, ...]:
    if not isinstance(item, dict):
        return ()
    if given := item.keys() & {"arguments", "parameters"}:
        return json_call(item.get("name"), item[min(given)])
    # Any other key may be an argument, which would be lost.
    return json_call(item.get("name"), {}) if item.keys() <= {"name", "id", "type"} else ()


def _closed_by(pattern: str) -> partial[Calls]:
    return partial(_read, closer=Token(pattern))


def _deepseek(words: str) -> str:
    return f"<[｜|]tool[▁_ ]{words.replace(' ', '[▁_ ]')}[｜|]>"


HERMES = Dialect(
    Token(f"<tool_call>{GAP}{_JSON_NEXT}"), _closed_by(f"{GAP}</tool_call>"), TOOL_CALL_TAGS
)

DEEPSEEK_V3 = Dialect(
    Token(
        f"{_deepseek('call begin')}{GAP}(?:function{_deepseek('sep')}{GAP}(?P<name>{NAME})"
        f"|(?P<name_v31>{NAME}){GAP}{_deepseek('sep')}){GAP}(?:```(?:json)?{GAP})?{_JSON_NEXT}"
    ),
    _closed_by(f"(?:{GAP}```)?(?:{GAP}{_deepseek('call end')})?"),
    _deepseek("calls (?:begin|end)"),
)

_KIMI_BEGIN = r"<\|tool_call_begin\|>"
_KIMI_SECTION = r"<\|tool_calls?_section_begin\|>"
_KIMI_SECTION_END = r"<\|tool_calls?_section_end\|>"
_KIMI_FILLER = "[^<]{0,120}"
KIMI = Dialect(
    Token(
        f"(?:(?:{_KIMI_SECTION}{_KIMI_FILLER})?{_KIMI_BEGIN}|{_KIMI_SECTION}){GAP}"
        rf"(?:functions\.)?(?P<name>{_PLAIN_NAME})(?::\d{{1,6}})?{GAP}"
        rf"(?:<\|tool_call_argument_begin\|>{GAP})?{_JSON_NEXT}"
    ),
    _closed_by(
        rf"{GAP}<\|tool_call_end\|>(?:{_KIMI_FILLER}(?P<next>{_KIMI_BEGIN}|{_KIMI_SECTION_END}))?"
    ),
    f"{_KIMI_SECTION}|{_KIMI_SECTION_END}",
)

MISTRAL = Dialect(
    Token(
        rf"\[TOOL_CALLS\]{GAP}(?:(?P<name>{NAME})(?:\[CALL_ID\]\w{{1,64}})?{GAP}"
        rf"(?:\[ARGS\]{GAP})?)?{_JSON_NEXT}"
    ),
    _read,
)

_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
HARMONY = Dialect(
    Token(
        rf"(?:(?:<\|end\|>)?<\|start\|>assistant to=functions\.(?P<name_first>{NAME}) ?{_CHANNEL}"
        rf"|(?:<\|start\|>assistant)?{_CHANNEL} to=functions\.(?P<name>{NAME})(?:{_CHANNEL})?)"
        rf" ?(?:<\|constrain\|> ?)?(?:json|code)? ?<\|message\|>{GAP}{_JSON_NEXT}"
    ),
    _closed_by(rf"{GAP}<\|(?:call|end|return)\|>"),
)
