"""The shorter form in which a result is sent: without noise, and without what is shown above.

The form depends only on the text and on what the request shows before it. So it is the same in
every request, and when a target goes, the lines that referred to it come back.
"""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from dsh_longtask_guard.context_size.calls import is_old_text_field, patched_files
from dsh_longtask_guard.context_size.line_numbers import (
    has_padded_number,
    split_numbers,
    under_headings,
    without_number_padding,
)
from dsh_longtask_guard.context_size.noise import copies_in, without_noise
from dsh_longtask_guard.context_size.parts import Part
from dsh_longtask_guard.context_size.repeats import RUN_LINES, ShownLines, Target
from dsh_longtask_guard.context_size.stub_text import label_of
from dsh_longtask_guard.texts import MARKER, READ_TOOL

_LEAST_GAIN = 40
"""A note must save this many characters more than it takes."""
_DIFF_HUNK = re.compile(r"^@@ -\d[\d,]* \+\d[\d,]* @@", re.MULTILINE)


class Borrowed(NamedTuple):
    """A reference to lines that the message at the position `target` shows."""

    target: int
    saved_chars: int


class Trimmed(NamedTuple):
    text: str
    has_notes: bool
    """It has lost more than padding and repeated paths, and says so."""
    borrowed: tuple[Borrowed, ...]


def trim(part: Part, shown: ShownLines, entry_id: str) -> Trimmed:
    original = part.text.split("\n")
    chars_before = [0, *accumulate(map(len, original))]
    is_terminal = _is_terminal_output(part)
    lines = _cleaned(original, entry_id) if is_terminal else original
    has_notes = lines is not original
    numbered = split_numbers(tuple(lines))
    if is_terminal or _has_terminal_line_ends(lines, numbered.numbers):
        lines = [line.removesuffix("\r") for line in lines]
        numbered = numbered._replace(bodies=[body.removesuffix("\r") for body in numbered.bodies])
    kept: list[str | None] = [*without_number_padding(lines, numbered.numbers)]

    def leave_out(span: range, what: str) -> int:
        """Returns the characters saved, or 0 if it is not worth it."""
        nonlocal has_notes
        offset = chars_before[span.start] + span.start  # Each line also has its line break.
        note = f"{MARKER} {what} ({READ_TOOL} id={entry_id} offset={offset})"
        left_out = kept[span.start : span.stop]
        gain = sum(len(line or "") + 1 for line in left_out) - len(note)
        if gain < _LEAST_GAIN or None in left_out:
            return 0
        kept[span.start : span.stop] = [note] + [None] * (len(span) - 1)
        has_notes = True
        return gain

    borrowed = []
    for repeat in shown.repeats_in(numbered):
        span = _between_anchors(repeat.lines, numbered.bodies)
        what = f"{len(span)} lines as in {shown.place_of(repeat.target)}"
        if saved := leave_out(span, what):
            borrowed.append(Borrowed(repeat.target.position, saved))
    for span in copies_in(lines) if is_terminal else ():
        if kept[span.start - 1] == lines[span.start - 1]:
            leave_out(span, f"{len(span)} more of the line above")
    lines = [line for line in kept if line is not None]
    if part.call is not None and part.call.kind == "search":
        lines = under_headings(lines)
    return Trimmed("\n".join(lines), has_notes, tuple(borrowed))


def _is_terminal_output(part: Part) -> bool:
    """A diff holds the lines of files, whichever program printed it."""
    is_command = part.call is not None and part.call.kind == "command"
    return is_command and not _DIFF_HUNK.search(part.text)


def _cleaned(lines: list[str], entry_id: str) -> list[str]:
    """Without noise and with a note of that at the end, or `lines` itself if there is little."""
    cleaned = [*map(without_noise, lines)]
    cleaned.append(f"{MARKER} terminal noise left out ({READ_TOOL} id={entry_id})")
    gain = sum(map(len, lines)) - sum(map(len, cleaned))
    return cleaned if gain >= _LEAST_GAIN else lines


def _has_terminal_line_ends(lines: list[str], numbers: Sequence[int | None]) -> bool:
    """A file's own carriage returns must stay. They are not on the lines around its listing."""
    first = next((index for index, number in enumerate(numbers) if number is not None), 0)
    return first > 0 and has_padded_number(lines[first]) and lines[first - 1].endswith("\r")


def _between_anchors(run: range, bodies: Sequence[str]) -> range:
    """A run keeps a telling line at each end, by which the reader finds it in the target."""
    telling = [index for index in run if len(bodies[index].strip()) > 3] or run
    return range(telling[0] + 1, telling[-1])


def as_target(part: Part, shown_text: str, position: int) -> Target | None:
    """The lines that later results may refer to. A short text has none, but its label counts."""
    if part.call is None:
        return None
    if part.field is not None and is_old_text_field(part.field):
        return None
    lines: Sequence[str] = shown_text.split("\n")
    if len(lines) < RUN_LINES:
        lines = []
    elif part.field is None:
        lines = split_numbers(tuple(lines)).bodies
    elif patched_files(shown_text):
        lines = [line[1:] if line.startswith(("+", " ")) else f"\n{line}" for line in lines]
    return Target(position, label_of(part.call), part.field, lines)
