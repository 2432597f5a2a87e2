"""Work on a list that begins as the last one did, at a cost that follows what is new."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple, TypeVar

_T = TypeVar("_T")


def identical_prefix(old: Sequence[object], new: Sequence[object]) -> int:
    """How many leading items are the very same objects."""
    return next(compress(count(), map(is_not, old, new)), min(len(old), len(new)))


class _Done(NamedTuple):
    columns: Sequence[Sequence[object]]
    given: object
    results: list[Any]
    starts: list[tuple[int, int]]
    """Where each part begins, in the columns and in the results."""


class Incremental:
    """Remembers one piece of work. Threads may share it. Nothing that it saw may be changed."""

    def __init__(self) -> None:
        self._done: _Done | None = None

    def by_parts(
        self,
        columns: Sequence[Sequence[object]],
        begins_part: Callable[[int], bool],
        work: Callable[[slice], Iterable[_T]],
        given: object = None,
    ) -> list[_T]:
        """All that `work` gives for each part of the `columns`, which are lists of one length.

        What it gives must follow from that part's items, the item after them, and `given`.
        """
        done = self._done
        results: list[_T] = []
        starts: list[tuple[int, int]] = []
        start = 0
        if done and done.given == given:
            shared = min(map(identical_prefix, done.columns, columns))
            if starts := done.starts[: bisect_left(done.starts, (shared,))]:
                start, kept = starts.pop()
                results = done.results[:kept]
        length = len(columns[0])
        for stop in [*filter(begins_part, range(start + 1, length)), length] if length else ():
            starts.append((start, len(results)))
            results += work(slice(start, stop))
            start = stop
        self._done = _Done(columns, given, results, starts)
        return results[:]

    def each(self, work: Callable[..., _T], *columns: Sequence[Any]) -> list[_T]:
        """As `map`, for `work` that depends on nothing but its arguments."""
        done = self._done
        shared = min(map(identical_prefix, done.columns, columns)) if done else 0
        results: list[_T] = done.results[:shared] if done else []
        results += map(work, *(column[shared:] for column in columns))
        self._done = _Done(columns, None, results, [])
        return results[:]
