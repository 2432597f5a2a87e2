"""Runs a session's blocking work off the event loop."""

import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Worker:
    """One call at a time, also after a cancellation, which cannot stop the call in progress."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def run(self, function: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Call `function` in a thread, after any earlier call has returned."""
        from asyncio import to_thread  # Slow to import, and a blocking loop never needs it.

        def locked() -> _T:
            with self._lock:
                return function(*args, **kwargs)

        return await to_thread(locked)
