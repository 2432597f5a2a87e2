"""Lays out text for a terminal. A model wrote much of it, so none of it may steer the terminal."""

import re
import shutil
import sys
import time
import unicodedata
from collections.abc import Iterator, Sequence

import click

# Controls, lone surrogates, line separators, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MIN_WIDTH, _MAX_WIDTH = 60, 100
_QUIET_SECONDS = 1.0
_LOGGED_SECONDS = 5.0


def harmless(text: str) -> str:
    """With control characters spelled out, except for line ends and tabs."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def pad(text: str, width: int) -> str:
    return text + " " * (width - columns(text))


def wrap(text: str, indent: int) -> Iterator[str]:
    """Harmless lines that fit after `indent` columns. `textwrap` takes Chinese to be narrow."""
    screen = shutil.get_terminal_size((_MAX_WIDTH, 0)).columns
    width = max(min(max(screen, _MIN_WIDTH), _MAX_WIDTH) - indent, 20)
    for paragraph in harmless(text).expandtabs(4).split("\n"):
        line, used = "", 0
        for word in re.findall(rf" *(?:[!-~]{{1,{width}}}|.[，。；：、）]?)", paragraph):
            if line and used + columns(word) > width:
                yield line
                line, used, word = "", 0, word.lstrip()
            line, used = line + word, used + columns(word)
        yield line.rstrip()


def table(rows: Sequence[Sequence[str]], numeric_from: int | None = None) -> list[str]:
    """Columns from `numeric_from` on are set to the right."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(columns, column)) for column in zip(*cells, strict=True)]

    def place(index: int, cell: str) -> str:
        if numeric_from is None or index < numeric_from:
            return pad(cell, widths[index])
        return " " * (widths[index] - columns(cell)) + cell

    return ["  ".join(place(*cell) for cell in enumerate(row)).rstrip() for row in cells]


class Progress:
    """Shows the share done on standard error, once a run has proved to be long."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._interactive = sys.stderr.isatty()
        self._next = time.monotonic() + _QUIET_SECONDS
        self._shown = ""

    def __call__(self, share: float) -> None:
        if (now := time.monotonic()) < self._next:
            return
        self._next = now + (0.1 if self._interactive else _LOGGED_SECONDS)
        self._shown = f"{self._label} {min(share, 1):.0%}"
        click.echo(self._shown + ("\r" if self._interactive else "\n"), nl=False, err=True)

    def close(self) -> None:
        if self._shown and self._interactive:
            click.echo(" " * columns(self._shown) + "\r", nl=False, err=True)
