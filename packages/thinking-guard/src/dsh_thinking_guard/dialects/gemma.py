"""Gemma's and Gemini's `call:TOOL{KEY:VALUE}`, and calls that are only a name and a bracket."""

import re

from dsh_core import Json
from dsh_thinking_guard.dialects.dialect import UNREADABLE, Call, Calls, Dialect, Source
from dsh_thinking_guard.dialects.literals import parse_loose_json, read_bracketed
from dsh_thinking_guard.dialects.python_calls import read_python_call
from dsh_thinking_guard.dialects.values import typed
from dsh_thinking_guard.markup.cursor import Token

_BRACKET = Token("[{(]")
_BARE_KEY = re.compile(r"(?:\A|,)\s*(\w+):")


def _read_arguments(source: Source, name: str) -> Calls:
    source.has_arguments = True
    if (text := (yield from read_bracketed(source.cursor))) is None:
        return ()
    arguments = parse_loose_json(f"{{{text[1:-1]}}}")
    if arguments is None:
        arguments = _unquoted(text[1:-1], source.parameters(name))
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


def _read_prefixed(source: Source, opener: re.Match[str]) -> Calls:
    name = yield from source.read_name()
    if not name or not (yield from source.cursor.peek(_BRACKET)):
        return ()
    return (yield from _read_arguments(source, name))


def _read_name_first(source: Source, opener: re.Match[str]) -> Calls:
    name = yield from source.read_name()
    bracket = name and (yield from source.cursor.peek(_BRACKET))
    if not name or not bracket:
        return ()
    if bracket[0] == "{":
        return (yield from _read_arguments(source, name))
    # Olmo's form. With neither its wrapper nor a call before it, it is a line of code.
    is_code = source.is_first and not source.is_wrapped
    return () if is_code else (yield from read_python_call(source, name))


DIALECTS = (
    Dialect(Token("call:(?:default_api:)?|declaration:default_api:"), _read_prefixed, "line"),
    Dialect(Token(""), _read_name_first, "reply"),  # With no opener, it has to be the last.
)
