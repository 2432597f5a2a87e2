"""Finds the end of a bracketed value, and reads JSON as loosely as models write it.

A slip is mended only where nothing has to be invented. An open string is never closed.
"""

import json
import math
import re
from typing import Any

from dsh_core import join_text
from dsh_thinking_guard.markup.cursor import Cursor, Reading, Token

MAX_DEPTH = 100
"""Deeper JSON is not read. Python's own limit differs between versions."""
JSON_WORDS = {"True": "true", "False": "false", "None": "null"}

_CLOSING = {"{": "}", "[": "]", "(": ")"}
_STRUCTURE = re.compile(r"""["'{}[\]()<]""")
_QUOTE = Token(r"""<\|"\|>|<escape>|\"\"\"|'''|"|'""")
_STRING_STOPS = {
    '<|"|>': Token(r'<\|"\|>', first="<"),
    "<escape>": Token("<escape>", first="<"),
    **{q: Token(rf"\\[\s\S]|{q}", first=rf"[\\{q[0]}]") for q in ('"""', "'''", '"', "'")},
}
_LOOSE_TOKEN = re.compile(
    r"""(?P<double>"(?:[^"\\]|\\.)*+")|'(?P<single>(?:[^'\\]|\\.)*+)'"""
    r"""|(?P<mark><\|"\|>|<escape>)(?P<raw>.*?)(?P=mark)"""
    r"|(?P<word>[\w$.+-]++)(?P<colon>\s*+[:=：])?|(?P<wide>[：，])"
    r"|(?<![{\[,])(?P<comma>,)(?=\s*+[}\]])"
    r"""|[“”](?P<curly>(?:[^“”"\\]|\\.|"(?!\s*+[,:]))*+)[“”]|(?P<unclosed>["'“”])""",
    re.DOTALL,
)
_CONTROL = re.compile(r"[\x00-\x1f]")
_ESCAPE = re.compile(r"""\\(?:(?P<known>["\\/bfnrt]|u[0-9a-fA-F]{4})|.)""", re.DOTALL)
_ESCAPE_IN_CODE = re.compile(r"\\(?:[dDsSwW](?![a-zA-Z])|[^\w\s]|n)|(?P<other>\\)")


def read_bracketed(cursor: Cursor) -> Reading[str | None]:
    """The text from a bracket to its partner. Strings in it may hold any tag.

    Where a tag comes first, the element has ended, and the brackets that are missing are added.
    """
    if (yield from cursor.skip_space()) not in _CLOSING:
        return None
    start = cursor.position
    expected: list[str] = []
    while found := (yield from cursor.seek(_STRUCTURE)):
        if found in _CLOSING:
            expected.append(_CLOSING[found])
            cursor.at += 1
        elif found in ")]}":
            cursor.at += 1
            if expected.pop() != found:
                return None
            if not expected:
                return join_text([cursor.since(start)])
        elif quote := (yield from cursor.accept(_QUOTE)):
            yield from skip_string(cursor, quote[0])
        else:
            text = join_text([cursor.since(start)]).rstrip()
            return None if text.endswith((",", "{", "[")) else text + "".join(reversed(expected))
    return None


def skip_string(cursor: Cursor, quote: str) -> Reading[bool]:
    """Moves past the closing `quote`. Returns whether there was one."""
    while stop := (yield from cursor.find(_STRING_STOPS[quote])):
        cursor.at = stop.end()
        if stop[0] == quote:
            return True
    return False


def parse_json(text: str, otherwise: Any) -> Any:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return otherwise
    return otherwise if _too_deep(value) else value


def parse_loose_json(text: str) -> Any:
    """Also takes the slips that `strict_json` mends."""
    if (value := parse_json(text, None)) is not None:
        return value
    return parse_json(strict_json(text) or "", None)


def strict_json(text: str) -> str | None:
    """`text` without trailing commas, bare keys, raw line breaks, unknown escapes or odd quotes.

    None if a string is open or can be read in two ways. The result may still be no JSON.
    """
    try:
        return _LOOSE_TOKEN.sub(_as_json, text)
    except ValueError:
        return None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


# Not strict, because models leave raw line breaks in strings.
_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)
read_json_at = _DECODER.raw_decode


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, (dict, list))]
        if not nested:
            return False
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    return True


def _as_json(token: re.Match[str]) -> str:
    if token["double"]:
        return _string(token["double"][1:-1])
    if token.lastgroup in ("single", "curly"):
        return _string(re.sub(r"""\\.|\"""", _swap_quotes, token[0][1:-1], flags=re.DOTALL))
    if token["unclosed"]:
        raise ValueError("a string is open")
    if token["mark"]:
        return json.dumps(token["raw"], ensure_ascii=False)
    if token["wide"]:
        return ":" if token["wide"] == "：" else ","
    if token["colon"]:
        return f'"{token["word"]}":'
    return "" if token["comma"] else JSON_WORDS.get(token["word"], token["word"])


def _string(content: str) -> str:
    escaped = _CONTROL.sub(lambda found: json.dumps(found[0])[1:-1], _with_known_escapes(content))
    return f'"{escaped}"'


def _swap_quotes(found: re.Match[str]) -> str:
    return {"\\'": "'", '"': '\\"'}.get(found[0], found[0])


def _with_known_escapes(content: str) -> str:
    """A backslash that begins no escape is meant literally, as in `\\d+`.

    The string's other escapes may then be meant literally too: `C:\\new\\dir` holds no line break.
    Such a string has two readings, and raises `ValueError`.
    """
    escapes = {escape[0]: bool(escape["known"]) for escape in _ESCAPE.finditer(content)}
    if all(escapes.values()):
        return content
    may_be_literal = escapes.keys() & {"\\b", "\\f", "\\r", "\\t", "\\\\", "\\'", "\\/"}
    # A file with line breaks and regular expressions is common, and `\nu` or `\new` is not one.
    is_code = not any(found["other"] for found in _ESCAPE_IN_CODE.finditer(content))
    if may_be_literal or ("\\n" in escapes and not is_code):
        raise ValueError("the string's backslashes can be read in two ways")
    return _ESCAPE.sub(lambda escape: escape[0] if escape["known"] else f"\\{escape[0]}", content)
