"""Keeps a store that fails slowly, such as a locked one, from holding up every step."""

import time
from collections.abc import Callable


class SavePacer:
    """After a failure that took over `slow_seconds`, it skips saves for ten times as long."""

    def __init__(self, slow_seconds: float = 0) -> None:
        self._slow_seconds = slow_seconds
        self._resumes = 0.0

    def attempt(self, save: Callable[[], bool]) -> bool:
        """Whether `save` ran and succeeded."""
        if (began := time.monotonic()) < self._resumes:
            return False
        if save():
            return True
        if (waited := time.monotonic() - began) > self._slow_seconds:
            self._resumes = began + 10 * waited
        return False
