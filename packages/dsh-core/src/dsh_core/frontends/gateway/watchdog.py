"""Breaks into a stage that promised to be quick, and so runs on the event loop, but hangs."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

STAGE_SECONDS = 2.0


class Watchdog:
    """Set `feeding` to an event while the stages have it, and to None afterwards."""

    def __init__(self) -> None:
        self.feeding: object = None
        self._seen: object = None

    @contextmanager
    def running(self, seconds: float = STAGE_SECONDS) -> Iterator[None]:
        """For the main thread. Windows has no such timer."""
        if sys.platform == "win32":
            yield
            return
        previous = signal.signal(signal.SIGALRM, self._check)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

    def _check(self, *_: object) -> None:
        seen = self._seen
        self._seen = self.feeding
        if seen is not None and seen is self.feeding:
            self._seen = None
            # It surfaces inside the stage, so the pipeline recovers as from any other fault.
            raise TimeoutError("it did not return in time")
