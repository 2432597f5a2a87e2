"""Finds runs of lines that an earlier message of the request already shows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dsh_longtask_guard.context_size.line_numbers import NumberedLines

RUN_LINES = 5
"""The shortest run that is looked for."""
_TRIED_TARGETS = 4


class Target(NamedTuple):
    """A text that the request shows, and that a later one may refer to."""

    position: int
    label: str
    field: str | None
    """The argument's name, for a part of a call."""
    lines: Sequence[str]


class Repeat(NamedTuple):
    lines: range
    target: Target


class ShownLines:
    """An index of every run of `RUN_LINES` lines. Texts are added and removed at its end."""

    def __init__(self) -> None:
        self._targets: list[Target] = []
        self._places: dict[int, list[tuple[Target, int]]] = {}
        self._namesakes: dict[tuple[str, str | None], list[int]] = {}
        """By label and field, the positions of the targets."""

    def add(self, target: Target) -> None:
        self._targets.append(target)
        positions = self._namesakes.setdefault((target.label, target.field), [])
        if target.position not in positions[-1:]:
            positions.append(target.position)
        for key, start in _first_runs(target.lines).items() if target.lines else ():
            self._places.setdefault(key, []).append((target, start))

    def remove_from(self, position: int) -> None:
        while self._targets and self._targets[-1].position >= position:
            target = self._targets.pop()
            positions = self._namesakes[target.label, target.field]
            del positions[bisect_left(positions, position) :]
            for key in set(_run_keys(target.lines)) if target.lines else ():
                self._places[key].pop()
                if not self._places[key]:
                    del self._places[key]

    def place_of(self, target: Target) -> str:
        """A reader takes a label for the latest text that has it, which may say something else."""
        positions = self._namesakes[target.label, target.field]
        newer = len(positions) - bisect_right(positions, target.position)
        return f"{target.label} above" + (f", {newer} before the latest" if newer else "")

    def repeats_in(self, text: NumberedLines) -> Iterator[Repeat]:
        """The runs that match to the last space, in order, each as long as it can be."""
        done = 0
        for start, key in enumerate(_run_keys(text.bodies)):
            if start < done or key not in self._places:
                continue
            # Of equal runs the newest wins, since its target will be shown the longest.
            places = reversed(self._places[key][-_TRIED_TARGETS:])
            found = (Repeat(_run(text, start, target, at), target) for target, at in places)
            longest = max(found, key=lambda repeat: len(repeat.lines))
            if len(longest.lines) >= RUN_LINES:
                done = longest.lines.stop
                yield longest


def _run(text: NumberedLines, start: int, target: Target, target_start: int) -> range:
    """It ends where the line numbers jump, since a reader could not work those out."""
    first_number = text.numbers[start]
    most = min(len(text.bodies) - start, len(target.lines) - target_start)
    for count in range(most):
        number = None if first_number is None else first_number + count
        is_same = text.bodies[start + count] == target.lines[target_start + count]
        if not is_same or text.numbers[start + count] != number:
            return range(start, start + count)
    return range(start, start + most)


def _run_keys(lines: Sequence[str]) -> Iterator[int]:
    return map(hash, zip(*[lines[skip:] for skip in range(RUN_LINES)], strict=False))


def _first_runs(lines: Sequence[str]) -> dict[int, int]:
    """By key, where each run first starts."""
    keys = list(_run_keys(lines))
    return dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
