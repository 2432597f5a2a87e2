"""Chooses what must go for a request to fit a limit, beginning with what is missed least."""

from dsh_longtask_guard.context_size.batch import Batch
from dsh_longtask_guard.context_size.measures import Limit, Weight
from dsh_longtask_guard.context_size.old_text import OldText
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.context_size.rows import Movable
from dsh_longtask_guard.context_size.weights import image_weight, text_weight

_GOAL = 0.7
"""The share of the limit to get down to, so that the next batch is some steps away."""
_ENDS_CHARS = 8000
_ENDS_SHARE = 0.05
"""A result that cannot be sent whole keeps this share of the limit, and at most `_ENDS_CHARS`."""


class Fitting:
    """Builds a batch out of the messages from `start` on, and keeps count of what would be left."""

    def __init__(self, cache: RequestCache, limit: Limit, start: int) -> None:
        self.batch = Batch(forced=True)
        self.left = cache.weight
        self._cache = cache
        self._limit = limit
        self._start = start
        self.old = OldText(cache, cache.settings, start)

    @property
    def share(self) -> float:
        """Of the limit, after the batch."""
        return self._limit.share_taken_by(self.left)

    @property
    def relief(self) -> float:
        """The share of the limit that the batch frees."""
        return self._limit.share_taken_by(self._cache.weight - self.left)

    def take_old_text(self) -> None:
        self.batch.parts += self.old.parts()
        self.left -= text_weight(self.old.saving)

    def take_files_in_use(self) -> None:
        self._take_largest(self._parts(0, self.old.stop, answers=False))

    def take_recent_text(self, spared_steps: int) -> None:
        replies = self._cache.replies
        stop = replies[-spared_steps] if len(replies) >= spared_steps else 0
        self._take_largest(self._parts(0, stop, answers=False))

    def take_all_seen_text(self) -> None:
        self._take_largest(self._parts(0, self._cache.first_unseen, answers=True))

    def take_images(self, stop: int) -> None:
        """The oldest first. An image cannot be read back, so none goes that need not."""
        for position, key, size in self._images(stop):
            if self.share > _GOAL:
                self._take_image(position, key, size)

    def take_oversized_images(self) -> None:
        most = self._limit.bytes_per_image
        for position, key, size in self._images(len(self._cache.rows)):
            if most is not None and size > most:
                self._take_image(position, key, size)

    def take_unseen(self, spare: Weight) -> None:
        """Cut what is too large to send even if `spare` more were to go."""
        cache = self._cache
        room = min(filter(None, (self._limit.chars, self._limit.bytes)), default=0)
        ends = min(int(room * _ENDS_SHARE), _ENDS_CHARS)
        unseen = self._parts(cache.first_unseen, len(cache.rows), answers=False)
        for item in sorted(unseen, key=lambda item: -item.saving):
            saving = text_weight(item.saving - ends)
            if self._helps(self.left - spare, saving, _GOAL):
                self.batch.cut.append((item, ends))
                self.left -= saving
        images = self._images(len(cache.rows))
        for position, key, size in sorted(images, key=lambda image: -image[2]):
            is_unseen = position >= cache.first_unseen
            if is_unseen and self._helps(self.left - spare, image_weight(size), 1):
                self._take_image(position, key, size)

    def _take_largest(self, parts: list[Movable]) -> None:
        for item in sorted(parts, key=lambda item: -item.saving):
            if self._helps(self.left, text_weight(item.saving), _GOAL):
                self.batch.parts.append(item)
                self.left -= text_weight(item.saving)

    def _take_image(self, position: int, key: str, size: int) -> None:
        self.batch.images.append((position, key))
        self.left -= image_weight(size)

    def _helps(self, weight: Weight, saving: Weight, goal: float) -> bool:
        share = self._limit.share_taken_by(weight)
        return share > goal and self._limit.share_taken_by(weight - saving) < share

    def _parts(self, start: int, stop: int, answers: bool) -> list[Movable]:
        """Those that the batch does not have yet."""
        taken = {(item.position, item.part.key) for item in self.batch.parts}
        rows = self._cache.rows[max(start, self._start) : stop]
        parts = (item for row in rows if answers or not row.is_answer for item in row.movable)
        return [item for item in parts if (item.position, item.part.key) not in taken]

    def _images(self, stop: int) -> list[tuple[int, str, int]]:
        """The position, key and bytes of those that the batch does not have yet."""
        taken = set(self.batch.images)
        return [
            (position, key, size)
            for position in range(self._start, stop)
            for key, size in self._cache.rows[position].images.items()
            if (position, key) not in taken and self._cache.messages[position].id
        ]
