"""Tells a file's lines from the numbers that a tool has put before them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

_NUMBER = re.compile(r" *(?:[\w./@-]{1,200}?[:-])??(?:Line |L)?(\d{1,7})(→|\t|\| ?|[:-])")
_MATCH_IN_FILE = re.compile(r"([\w./@-]{1,300}?\.[A-Za-z]\w{0,9})(?:(:\d+:|-\d+-)|:)")
_FEWEST_MATCHES = 2
_NUMBER_PADDING = re.compile(r"^(?=[ \d]{6}[→\t]) +(?=\d+[→\t])|^(?=\d{5}\| )0+(?=\d)")
"""Only the widths that listing tools use, since a table in a file may have padded numbers too."""


class NumberedLines(NamedTuple):
    bodies: Sequence[str]
    """Each line without its number, and with all of its own white space."""
    numbers: Sequence[int | None]


@lru_cache(maxsize=4)  # A new result is tried, trimmed, and indexed when the next one comes.
def split_numbers(lines: tuple[str, ...]) -> NumberedLines:
    """A number counts only beside the one before or after it. Otherwise it is content."""
    matches = {at: match for at, match in enumerate(map(_NUMBER.match, lines)) if match}
    found = {at: int(match[1]) for at, match in matches.items()}
    # Some tools put a space after the colon, and grep does not.
    after_colons = {m.string[m.end() : m.end() + 1] for m in matches.values() if m[2] == ":"}
    is_spaced = after_colons <= {"", " ", "\r"}
    bodies = list(lines)
    numbers: list[int | None] = [None] * len(lines)
    for at, number in found.items():
        if found.get(at - 1) == number - 1 or found.get(at + 1) == number + 1:
            match = matches[at]
            space = 1 if is_spaced and match[2] == ":" else 0
            bodies[at] = lines[at][match.end() + space :]
            numbers[at] = number
    return NumberedLines(bodies, numbers)


def under_headings(lines: Sequence[str]) -> list[str]:
    """A search's lines, with a path said once above the matches that share it."""
    grouped: list[str] = []
    is_under_heading = False
    for path, same in groupby(lines, key=_path_of):
        matches = list(same)
        if is_under_heading and not path and matches[0].strip() not in ("", "--"):
            grouped.append("")  # Or these lines would seem to be in the file above.
        is_under_heading = bool(path) and len(matches) >= _FEWEST_MATCHES
        if is_under_heading:
            matches = [path, *(line[len(path) + 1 :] for line in matches)]
        grouped += matches
    return grouped


def _path_of(line: str) -> str:
    match = _MATCH_IN_FILE.match(line)
    # Without a line number or a folder it may be code, such as `self.size: int`.
    return match[1] if match and (match[2] or "/" in match[1]) else ""


def has_padded_number(line: str) -> bool:
    return bool(_NUMBER_PADDING.match(line))


def without_number_padding(lines: Sequence[str], numbers: Sequence[int | None]) -> list[str]:
    return [
        _NUMBER_PADDING.sub("", line) if number is not None and line[0] in " 0" else line
        for line, number in zip(lines, numbers, strict=True)
    ]
