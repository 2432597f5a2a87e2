"""Calls that are only a tool's name and a bracket: Gemma's at their barest, and Olmo's."""

import re

from dsh_thinking_guard.dialects.dialect import Calls, Dialect, Source
from dsh_thinking_guard.dialects.gemma import BRACKET, read_gemma_arguments
from dsh_thinking_guard.dialects.python_calls import read_python_call
from dsh_thinking_guard.markup.cursor import Token


def _read(source: Source, opener: re.Match[str]) -> Calls:
    name = yield from source.read_name()
    bracket = name and (yield from source.cursor.peek(BRACKET))
    if not name or not bracket:
        return ()
    if bracket[0] == "{":
        return (yield from read_gemma_arguments(source, name))
    # With neither a wrapper nor a call before it, this is a line of code.
    is_code = source.is_first and not source.is_wrapped
    return () if is_code else (yield from read_python_call(source, name))


DIALECTS = (Dialect(Token(""), _read, begins="reply"),)
