"""Works out what a client did to its history. It is pure, and takes about linear time."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TypeAlias

from msgspec import Struct

from dsh_core.engine.entries import Entry, entry_of
from dsh_core.model.messages import PROMPT_ROLES, Message
from dsh_core.model.meter import shared_prefix

_TRIED_ENDS = 8
_MARKER_CHARS = 200
_MARKS_A_GAP = re.compile(r"truncat|omitt|remov|trimm|dropp|省略|截断", re.IGNORECASE)
_SUMMARY = re.compile(r"summar|摘要|总结", re.IGNORECASE)


class _Change(Struct, frozen=True):
    old: range
    """Positions in the known history."""
    new: range
    """The positions of what stands there now, in the history that was sent."""


class Append(_Change, frozen=True):
    """New messages at the end."""


class Prune(_Change, frozen=True):
    """A tool result has other content, and keeps its place."""


class Drop(_Change, frozen=True):
    """Messages are gone with nothing in their place, as with a sliding window or a passing note."""


class Compact(_Change, frozen=True):
    """A summary stands for messages that are gone."""


class Edit(_Change, frozen=True):
    """Messages were reworded, or put in between others."""

    rewinds: bool = False
    """The known history's end is gone too: the conversation goes on from an earlier point."""
    marks_a_gap: bool = False
    """It is a sliding window's line, such as "12 earlier messages were removed"."""


Change: TypeAlias = Append | Prune | Drop | Compact | Edit
"""One difference between two histories."""
_Entries: TypeAlias = Sequence[Entry]


def diff(
    known: Sequence[Message | Entry], sent: Sequence[Message | Entry], summary: int | None = None
) -> list[Change]:
    """The changes, in order, that make `sent` of `known`.

    A history that has lost its end looks the same after a compaction and after an edit. Where it
    is known to hold a summary of `known`, give that message's position as `summary`.
    """
    old = [entry if type(entry) is Entry else entry_of(entry) for entry in known]
    new = [entry if type(entry) is Entry else entry_of(entry) for entry in sent]
    return diff_entries(old, new, summary)


def diff_entries(old: _Entries, new: _Entries, summary: int | None = None) -> list[Change]:
    old_prompt = range(_prompt_length(old))
    new_prompt = range(_prompt_length(new))
    changes: list[Change] = []
    if old and _keys(old[: old_prompt.stop]) != _keys(new[: new_prompt.stop]):
        changes.append(Edit(old_prompt, new_prompt))
    start = (old_prompt.stop, new_prompt.stop) if old else (0, 0)
    return [*changes, *_Comparison(old, new, *start).changes(summary)]


class _Comparison:
    """Matches the start of two histories forwards, and the rest backwards from the known end."""

    def __init__(self, old: _Entries, new: _Entries, old_start: int, new_start: int) -> None:
        self._old = old
        self._new = new
        self._first = old_start
        shared = shared_prefix(_keys(old[old_start:]), _keys(new[new_start:]))
        self._old_start = old_start + shared
        self._new_start = new_start + shared

    def changes(self, summary: int | None) -> Iterator[Change]:
        old_end = len(self._old)
        new_end = self._new_start
        if self._old_start < old_end:
            lost = range(self._old_start, old_end)
            last = self._place_of_known_end()
            if last is not None:
                yield from reversed(list(self._changes_up_to(last)))
                new_end = last + 1
            elif summary is not None:
                new_end = max(summary + 1, self._new_start)
                yield Compact(lost, range(self._new_start, new_end))
            else:
                new_end = len(self._new)
                yield Edit(lost, range(self._new_start, new_end), rewinds=True)
        if new_end < len(self._new):
            yield Append(range(old_end, old_end), range(new_end, len(self._new)))

    def _place_of_known_end(self) -> int | None:
        """A message may recur, and then the place with the longest match before it counts."""
        last = self._old[-1]
        places = [
            at for at in range(self._new_start, len(self._new)) if _is_same(last, self._new[at])
        ]
        return max(reversed(places[-_TRIED_ENDS:]), key=self._matches_before, default=None)

    def _matches_before(self, place: int) -> int:
        pairs = zip(reversed(self._old), reversed(self._new[: place + 1]), strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0].key == pair[1].key, pairs))

    def _changes_up_to(self, last: int) -> Iterator[Change]:
        """From the end backwards. `old` and `new` are where the matched part begins."""
        old_places = _places(self._old, self._old_start)
        new_places = _places(self._new, self._new_start)
        old = len(self._old)
        new = last + 1
        while old > self._old_start and new > self._new_start:
            if _is_same(self._old[old - 1], self._new[new - 1]):
                old -= 1
                new -= 1
                if self._old[old].key != self._new[new].key:
                    yield Prune(range(old, old + 1), range(new, new + 1))
                continue
            gap_old, gap_new = self._gap_start(old, new, old_places, new_places)
            yield from reversed(list(self._gap(range(gap_old, old), range(gap_new, new))))
            old = gap_old
            new = gap_new
        first = self._old_start
        # Where like replies stand on both sides of a window's gap, it is the older one that went.
        while new == self._new_start and self._first < first < old:
            if self._old[first - 1].key != self._old[old - 1].key:
                break
            first -= 1
            old -= 1
        yield from reversed(list(self._gap(range(first, old), range(self._new_start, new))))

    def _gap_start(
        self, old: int, new: int, old_places: dict[str, list[int]], new_places: dict[str, list[int]]
    ) -> tuple[int, int]:
        """Just after the nearest earlier message that both histories have."""
        best = (self._old_start, self._new_start)
        for back in range(1, max(old - self._old_start, new - self._new_start) + 1):
            if back > old + new - sum(best):
                break
            found = []
            if new - back >= self._new_start:
                match = _last_before(old_places.get(self._new[new - back].key), old)
                found += [] if match is None else [(match + 1, new - back + 1)]
            if old - back >= self._old_start:
                match = _last_before(new_places.get(self._old[old - back].key), new)
                found += [] if match is None else [(old - back + 1, match + 1)]
            best = max([best, *found], key=sum)
        return best

    def _gap(self, old: range, new: range) -> Iterator[Change]:
        while old and new and _is_same(self._old[old[0]], self._new[new[0]]):
            if self._old[old[0]].key != self._new[new[0]].key:
                yield Prune(old[:1], new[:1])
            old = old[1:]
            new = new[1:]
        if old and not new:
            yield Drop(old, new)
        elif new:
            yield self._replacement(old, new)

    def _replacement(self, old: range, new: range) -> Compact | Edit:
        if len(new) >= len(old) or all(self._old[at].role != "assistant" for at in old):
            return Edit(old, new)
        messages = [self._new[at].message for at in new]
        if any(message.role == "tool" or message.tool_calls for message in messages):
            return Edit(old, new)
        text = "".join(message.text for message in messages)
        if len(text) < _MARKER_CHARS and _MARKS_A_GAP.search(text) and not _SUMMARY.search(text):
            return Edit(old, new, marks_a_gap=True)
        return Compact(old, new)


def _prompt_length(entries: _Entries) -> int:
    return sum(1 for _ in takewhile(lambda entry: entry.role in PROMPT_ROLES, entries))


def _keys(entries: _Entries) -> list[str]:
    return [entry.key for entry in entries]


def _is_same(old: Entry, new: Entry) -> bool:
    """The same message, or the same call's result."""
    return old.key == new.key or (old.role == new.role == "tool" and old.call_id == new.call_id)


def _places(entries: _Entries, start: int) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for at in range(start, len(entries)):
        places.setdefault(entries[at].key, []).append(at)
    return places


def _last_before(places: list[int] | None, stop: int) -> int | None:
    count = bisect_left(places or [], stop)
    return places[count - 1] if places and count else None
