"""Calls written as Python, alone or in a list. They are parsed and never evaluated."""

import ast
import json
import re

from dsh_core import Json
from dsh_thinking_guard.dialects.call_objects import read_object
from dsh_thinking_guard.dialects.dialect import UNREADABLE, Call, Calls, Dialect, Source
from dsh_thinking_guard.dialects.literals import parse_json, read_bracketed
from dsh_thinking_guard.markup.cursor import GAP, Token

_KEYWORDS = Token(rf"\({GAP}(?:\w{{1,128}}{GAP}=|\))")
_COMMA = Token(f"{GAP},")
_LIST_END = Token(rf"{GAP}\]")
_GEMINI_PREFIX = Token(r"(?P<print>print\()?(?:default_api\.)?")
_PRINT_END = Token(rf"{GAP}\)")
_FENCE_END = Token("```")

_STRING = re.compile(
    r"""(?P<raw>\b[rR])?(?P<quote>\"\"\"|'''|"|')(?:\\.|[^\\])*?(?P=quote)""", re.DOTALL
)
_UNESCAPED = re.compile(r"""(?P<known>\\[\n\\'"abfnrtvxNuU0-3])|\\|\r|\n""")
_ESCAPED = {"\\": "\\\\", "\r": "\\r", "\n": "\\n"}
_JSON_WORDS = {"true": True, "false": False, "null": None}


def read_python_call(source: Source, name: str) -> Calls:
    """Reads from the opening parenthesis on."""
    if not (yield from source.cursor.peek(_KEYWORDS)):
        return ()
    source.has_arguments = True
    if (text := (yield from read_bracketed(source.cursor))) is None:
        return ()
    arguments = _parse_keywords(text)
    return (UNREADABLE if arguments is None else Call(name, arguments),)


class _JsonWords(ast.NodeTransformer):
    """Models mix up `True` and `true`."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _parse_keywords(text: str) -> Json | None:
    try:
        call = _JsonWords().visit(ast.parse(f"f{_STRING.sub(_escaped, text)}", mode="eval")).body
        arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        if call.args or None in arguments or len(arguments) < len(call.keywords):
            return None
        as_json: Json | None = parse_json(json.dumps(arguments), None)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None  # The last two are how Python's parser refuses deep nesting.
    return as_json


def _escaped(string: re.Match[str]) -> str:
    """Python refuses a line break in a string, and prints a warning for an unknown escape."""
    if string["raw"]:
        return string[0]
    return _UNESCAPED.sub(lambda found: found["known"] or _ESCAPED[found[0]], string[0])


def _read_list(source: Source, opener: re.Match[str]) -> Calls:
    """Its members may be call objects too."""
    cursor = source.cursor
    calls: list[Call] = []
    while (first := (yield from cursor.skip_space())) not in ("]", ""):
        if first == "{":
            member = yield from read_object(source)
        else:
            name = yield from source.read_name()
            member = (yield from read_python_call(source, name)) if name else ()
        if not member or not all(map(source.fits, member)):
            return ()
        calls += member
        if not (yield from cursor.accept(_COMMA)):
            break
    return tuple(calls) if (yield from cursor.accept(_LIST_END)) else ()


def _read_gemini_call(source: Source) -> Calls:
    cursor = source.cursor
    prefix = yield from cursor.accept(_GEMINI_PREFIX)
    name = yield from source.read_name()
    calls = (yield from read_python_call(source, name)) if name else ()
    if prefix and prefix["print"] and not (yield from cursor.accept(_PRINT_END)):
        return ()
    return calls if all(map(source.fits, calls)) else ()


def _read_gemini_line(source: Source, opener: re.Match[str]) -> Calls:
    source.cursor.at = opener.start()
    return _read_gemini_call(source)


def _read_gemini_block(source: Source, opener: re.Match[str]) -> Calls:
    calls: list[Call] = []
    while (yield from source.cursor.skip_space()):
        if (yield from source.cursor.accept(_FENCE_END)):
            return tuple(calls)
        if not (line := (yield from _read_gemini_call(source))):
            break
        calls += line
    return ()


DIALECTS = (
    Dialect(Token(r"\["), _read_list, begins="reply"),
    Dialect(Token(r"```tool_code\s"), _read_gemini_block, begins="line"),
    Dialect(Token(r"print\(default_api\."), _read_gemini_line, begins="line"),
)
