"""Finds runs of lines that an earlier message of the request already shows."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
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


class _Indexed(NamedTuple):
    target: Target
    starts: dict[int, int]
    """By key, where each of its runs first starts."""
    earlier: dict[int, int]
    """By key, the number of the last text before it that has the same run."""


class ShownLines:
    """An index of every run of `RUN_LINES` lines. Texts are added and removed at its end.

    It has numbers for each line and no objects, which would keep the garbage collector busy.
    """

    def __init__(self) -> None:
        self._texts: list[_Indexed] = []
        self._waiting: list[tuple[int, Callable[[], Target | None]]] = []
        self._newest: dict[int, int] = {}
        """By key, the number of the newest text that has the run."""
        self._namesakes: dict[tuple[str, str | None], list[int]] = {}
        """By label and field, the positions of the targets."""

    def add(self, position: int, target: Callable[[], Target | None]) -> None:
        """It is indexed at the next search, by when a batch may have taken it away."""
        self._waiting.append((position, target))

    def remove_from(self, position: int) -> None:
        while self._waiting and self._waiting[-1][0] >= position:
            self._waiting.pop()
        while self._texts and self._texts[-1].target.position >= position:
            target, starts, earlier = self._texts.pop()
            positions = self._namesakes[target.label, target.field]
            del positions[bisect_left(positions, position) :]
            for key in starts:
                del self._newest[key]
            self._newest.update(earlier)

    def place_of(self, target: Target) -> str:
        """A reader takes a label for the latest text that has it, which may say something else."""
        positions = self._namesakes[target.label, target.field]
        newer = len(positions) - bisect_right(positions, target.position)
        return f"{target.label} above" + (f", {newer} before the latest" if newer else "")

    def repeats_in(self, text: NumberedLines) -> Iterator[Repeat]:
        """The runs that match to the last space, in order, each as long as it can be."""
        if len(text.bodies) >= RUN_LINES:
            self._catch_up()
        done = 0
        for start, key in enumerate(_run_keys(text.bodies)):
            if start < done or key not in self._newest:
                continue
            # Of equal runs the newest wins, since its target will be shown the longest.
            places = islice(self._places(key), _TRIED_TARGETS)
            found = (Repeat(_run(text, start, target, at), target) for target, at in places)
            longest = max(found, key=lambda repeat: len(repeat.lines))
            if len(longest.lines) >= RUN_LINES:
                done = longest.lines.stop
                yield longest

    def _catch_up(self) -> None:
        for _, make in self._waiting:
            if target := make():
                self._index(target)
        self._waiting = []

    def _index(self, target: Target) -> None:
        positions = self._namesakes.setdefault((target.label, target.field), [])
        if target.position not in positions[-1:]:
            positions.append(target.position)
        starts = _first_runs(target.lines) if target.lines else {}
        earlier = {key: self._newest[key] for key in starts.keys() & self._newest.keys()}
        self._newest.update(dict.fromkeys(starts, len(self._texts)))
        self._texts.append(_Indexed(target, starts, earlier))

    def _places(self, key: int) -> Iterator[tuple[Target, int]]:
        """Each target that has the run, and where. The newest comes first."""
        number = self._newest.get(key)
        while number is not None:
            text = self._texts[number]
            yield text.target, text.starts[key]
            number = text.earlier.get(key)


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
