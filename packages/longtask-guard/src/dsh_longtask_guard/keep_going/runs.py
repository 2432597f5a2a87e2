"""Finds the end of a text that is one piece, over and over."""

import re
from typing import NamedTuple

from dsh_core import Place

LONGEST_UNIT = 3000
MANY_COPIES = 5
SHORTEST_RUN = 400
_ENDLESS_CHARS = 8000
_BLANK_BASE64 = "A/"
"""Bytes that are all 0 or all 255."""

_CLOSING_TAGS = re.compile(r"(?:(?:</[^<>\s]+|<[|｜][^<>\s]+)>\s*)+")
_CALL_TAG = re.compile(r"<(?:tool_call|function|invoke)\b|<[|｜][^<>]{0,20}(?:tool|DSML)")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
_SENTENCE = re.compile(r"(?:[^\W\d_a-z]\S*+(?: \S++){2,}(?<=[.!?:])|\w.{4,}[。！？：]) *")
_WORD = re.compile(r"([^\W\d_])(?!\1)[^\W\d_]|[\u3040-\u9fff\uac00-\ud7af]")
_LITERAL = re.compile(r"(?i)\b(?:null|none|nil|nan|true|false|0x[\da-f]+|[\da-f]{2})\b")
_ENCODED = re.compile(r"[A-Za-z\d+/=_%\\]*[A-Z\d/][A-Za-z\d+/=_%\\]*\n?")
_RECORD = re.compile(r"""\||\S\t|\w[,;]\w.*[,;]\w|["']\s?[:,]\s?["'\d\[{tfn]|[;{}\]],?$""", re.M)


class Run(NamedTuple):
    unit: str
    """The piece, as its first copy has it."""
    size: int
    """Of all its copies."""

    @property
    def copies(self) -> int:
        return self.size // len(self.unit)

    @property
    def is_endless(self) -> bool:
        return self.size >= _ENDLESS_CHARS and self.copies >= MANY_COPIES

    def goes_on_with(self, text: str) -> bool:
        enough = self.unit * (len(text) // len(self.unit) + 2)
        return enough.startswith(text, self.size % len(self.unit))


def run_at_end(text: str) -> Run | None:
    """At least two whole copies, and 400 characters after the first."""
    last = len(text) - SHORTEST_RUN
    if last <= 0:
        return None
    earlier = text.rfind(text[last:], max(last - LONGEST_UNIT, 0), len(text) - 1)
    if earlier < 0:
        return None
    unit = text[earlier - last :]
    start = len(text)
    while text.endswith(unit, 0, start):
        start -= len(unit)
    if len(text) - start < 2 * len(unit):
        return None
    while start and text[start - 1] == text[start - 1 + len(unit)]:
        start -= 1
    return Run(text[start : start + len(unit)], len(text) - start)


def without_run(text: str, was_cut: bool) -> str:
    """`text` with one copy of the piece that it ends in, if that might have gone on for ever."""
    run = run_at_end(text.rstrip())
    if run is None or not (was_cut or run.is_endless):
        return text
    return f"{text.rstrip()[: len(run.unit) - run.size]}…"


def is_data(unit: str, place: Place) -> bool:
    """Whether a piece may well repeat: code, a row of a table or a grid, values or base64."""
    twice = unit * 2  # The piece may begin in the middle of a word or a line.
    if not unit.strip() or _is_closing_tags(unit):
        return False
    if place.in_file or (place.fenced and not _FENCE.search(twice)):
        return True
    if _CALL_TAG.search(twice) or any(map(_is_prose, twice.split("\n")[1:-1])):
        return False
    if len(unit) == 1:
        return unit in _BLANK_BASE64
    is_code = place.in_element or _FENCE.search(twice) or "\n    " in twice
    if is_code or _is_encoded(unit) or _RECORD.search(twice):
        return True
    if _WORD.search(_LITERAL.sub("", twice)):
        return False
    is_row = "\n" in unit and len(unit.strip()) > 3
    return is_row or any(char.isdigit() or char == "," for char in unit)


def _is_prose(line: str) -> bool:
    """A model that goes round in circles may have code between its sentences."""
    return bool(_SENTENCE.fullmatch(line)) and not _RECORD.search(line)


def _is_encoded(unit: str) -> bool:
    """A word such as "Wait" has only letters of base64 too."""
    return len(unit.strip()) > 2 and not unit.istitle() and bool(_ENCODED.fullmatch(unit))


def _is_closing_tags(unit: str) -> bool:
    """Or a model's special tokens. The piece may begin in the middle of one."""
    before, bracket, rest = unit.partition("<")
    return bool(_CLOSING_TAGS.fullmatch(bracket + rest + before))
