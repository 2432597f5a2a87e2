"""Gemma's and Gemini's `call:TOOL{KEY:VALUE}`."""

import re

from dsh_core import Json
from dsh_thinking_guard.dialects.dialect import UNREADABLE, Call, Calls, Dialect, Source
from dsh_thinking_guard.dialects.literals import parse_loose_json, read_bracketed
from dsh_thinking_guard.dialects.values import typed
from dsh_thinking_guard.markup.cursor import Token

BRACKET = Token("[{(]")
_BARE_KEY = re.compile(r"(?:\A|,)\s*(\w+):")


def read_gemma_arguments(source: Source, name: str) -> Calls:
    source.has_arguments = True
    if (text := (yield from read_bracketed(source.cursor))) is None:
        return ()
    arguments = _unquoted(text[1:-1], source.parameters(name))
    if arguments is None:
        arguments = parse_loose_json(f"{{{text[1:-1]}}}")
    call = UNREADABLE if arguments is None else Call(name, arguments)
    return (call,) if source.fits(call) else ()


def _unquoted(text: str, parameters: Json) -> Json | None:
    """Some servers strip the tokens around strings. Then only the known keys part the values."""
    before, *parts = _BARE_KEY.split(text)
    values = dict(zip(parts[::2], parts[1::2], strict=True))
    has_marks = "<" in text or any(value.lstrip().startswith(tuple("\"'[{")) for value in parts)
    if before or has_marks or 2 * len(values) != len(parts) or values.keys() - parameters.keys():
        return None
    return {key: typed(value.strip(), parameters[key]) for key, value in values.items()}


def _read(source: Source, opener: re.Match[str]) -> Calls:
    name = yield from source.read_name()
    if not name or not (yield from source.cursor.peek(BRACKET)):
        return ()
    return (yield from read_gemma_arguments(source, name))


DIALECTS = (
    Dialect(Token("call:(?:default_api:)?|declaration:default_api:"), _read, begins="line"),
)
