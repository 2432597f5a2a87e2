"""Removes from a tool's output what only a terminal has a use for."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

ESCAPE_CODE = r"\x1b\[[0-9;?]*[ -/]*[@-~]"
_ESCAPES = re.compile(rf"{ESCAPE_CODE}|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_RULE = re.compile(r"([=─━═-])\1{23,}")
_RULE_CHARS = 8
_PADDING_CHARS = 8
"""Fewer trailing spaces than this may be what a failing test is about."""
_FEWEST_COPIES = 4


def without_noise(line: str) -> str:
    """The line as a terminal would leave it, without colours, padding and long rules."""
    if "\x1b" in line:
        line = _ESCAPES.sub("", line)
    line = line.removesuffix("\r")
    if "\r" in line:
        line = _last_redraw(line)
    if line.endswith(" " * _PADDING_CHARS):
        line = line.rstrip(" ")
    return _RULE.sub(lambda rule: rule[1] * _RULE_CHARS, line)


def _last_redraw(line: str) -> str:
    """Only a redraw that differs from the next in its numbers and its bar is progress."""
    draws = [draw for draw in line.split("\r") if draw.strip()]
    return "\n".join([*alike][-1] for _, alike in groupby(draws, key=_words))


def _words(draw: str) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}", draw)


def copies_in(lines: Sequence[str]) -> Iterator[range]:
    """Each run of lines that only repeat the line before it."""
    start = 0
    for _, same in groupby(lines):
        count = sum(1 for _ in same)
        if count >= _FEWEST_COPIES:
            yield range(start + 1, start + count)
        start += count
