"""Finds the text that an ordinary batch would move: what is old, and no longer worked on."""

from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.context_size.rows import Movable
from dsh_longtask_guard.settings import GuardSettings

_READ_BACK_STEPS = 30
"""The model asked for such a text again, so moving it soon would start a loop."""
_KEPT_ANSWERS = 2
_LONGEST_STAY = 2.5
"""A file's reads and edits stay for at most this many times `workingFileSteps`."""


class OldText:
    """What could go from `start` on. Making one looks only at the newest steps."""

    def __init__(self, cache: RequestCache, settings: GuardSettings, start: int = 0) -> None:
        self._cache = cache
        self.stop = max(
            min(len(cache.rows) - settings.keep_recent_messages, cache.first_unseen - 1), 0
        )
        """The position of the first message that is too recent."""
        self.first = min(cache.first_movable(start), self.stop)
        """No message before this position would change."""
        self._in_use = _in_use(cache, range(self.first, self.stop), settings.working_file_steps)
        # What the user last asked for may be a plan or an option that these answers lay out.
        self._in_use |= {
            at for at in cache.answers[-_KEPT_ANSWERS:] if self.first <= at < self.stop
        }
        while self.first in self._in_use:
            self.first = min(cache.first_movable(self.first + 1), self.stop)
        self.saving = self._saving()

    def parts(self) -> list[Movable]:
        rows = self._cache.rows
        moving = (rows[at] for at in range(self.first, self.stop) if at not in self._in_use)
        return [item for row in moving for item in row.movable]

    def _saving(self) -> int:
        cache = self._cache
        saving = cache.totals(self.stop).saving - cache.totals(self.first).saving
        for position in self._in_use:
            if position >= self.first:
                saving -= sum(item.saving for item in cache.rows[position].movable)
        # Lines that refer to a text which goes would come back.
        for position in (*self._in_use, *range(self.stop, len(cache.rows))):
            for target, chars in cache.rows[position].borrowed:
                if self.first <= target < self.stop and target not in self._in_use:
                    saving -= chars
        return max(saving, 0)


def _in_use(cache: RequestCache, span: range, file_steps: int) -> set[int]:
    """The positions in `span` of fresh read-backs, and of files that the model has come back to."""
    now = len(cache.replies)
    last_touched: dict[str, int] = {}
    positions = set()
    for position in reversed(range(span.start, len(cache.rows))):
        row = cache.rows[position]
        age = now - row.step
        if age > max(_LONGEST_STAY * file_steps, _READ_BACK_STEPS):
            break
        if age < file_steps:
            for name in row.files:
                last_touched.setdefault(name, row.step)
        if position not in span or not row.movable:
            continue
        came_back = any(last_touched.get(name, 0) > row.step for name in row.files)
        is_working_file = came_back and age <= _LONGEST_STAY * file_steps
        if is_working_file or (row.is_read_back and age <= _READ_BACK_STEPS):
            positions.add(position)
    return positions
