"""Keeps a plugin that hangs from stopping the turn, or other clients.

Hooks run in threads, which can be left behind. Stages run on the event loop, because a thread for
each chunk would double its cost, and a timer signal breaks into one that does not return.
"""

import asyncio
import logging
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.context import HookContext

HOOK_SECONDS = 10.0
STAGE_SECONDS = 2.0
_CHECKS = 6
"""Work outside any plugin, such as on a dead disk, gets this many times as long as a hook."""
_T = TypeVar("_T")
log = logging.getLogger("dsh_core.gateway")


class StuckError(Exception):
    """The work was left behind in its thread, so its session must not be used again."""

    def __init__(self, plugin: str | None) -> None:
        super().__init__(f"{plugin or 'the store'} does not answer")
        self.plugin = plugin


class Workers:
    def __init__(self, host: Host, hook_seconds: float = HOOK_SECONDS) -> None:
        self._host = host
        self._seconds = hook_seconds

    async def run(self, work: Callable[[], _T]) -> _T:
        """Raises `StuckError`. A cancelled caller still waits, so that it can then clean up."""
        loop = asyncio.get_running_loop()
        done: asyncio.Future[_T] = loop.create_future()

        def main() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                try:
                    result = work()
                except BaseException as error:
                    loop.call_soon_threadsafe(done.set_exception, error)
                else:
                    loop.call_soon_threadsafe(done.set_result, result)

        # A pool would wait at exit for a thread that never returns.
        thread = threading.Thread(target=main, daemon=True)
        thread.start()
        try:
            return await self._watch(thread, done)
        except asyncio.CancelledError:
            await self._watch(thread, done)
            raise

    async def _watch(self, thread: threading.Thread, done: "asyncio.Future[_T]") -> _T:
        calls: list[HookContext | None] = []
        for _ in range(2 * _CHECKS):
            if (await asyncio.wait([done], timeout=self._seconds / 2))[0]:
                return done.result()
            calls.append(call := _current_call(thread))
            if call and calls.count(call) > 1:
                self._suspend(call.plugin.name, done)
                raise StuckError(call.plugin.name)
        raise StuckError(None)

    def _suspend(self, plugin: str, done: "asyncio.Future[_T]") -> None:
        reason = f"a call did not return within {self._seconds:g} s; it is off until it does"
        log.warning("%s: %s", plugin, reason)


def _current_call(thread: threading.Thread) -> HookContext | None:
    """The runtime makes a context for each hook call, and it is on the stack while that runs."""
    top = sys._current_frames().get(thread.ident or 0)
    for frame, _ in traceback.walk_stack(top) if top else ():
        if isinstance(context := frame.f_locals.get("context"), HookContext):
            return context
    return None


class Watchdog:
    """Set `feeding` to a chunk while the stages have it, and to None afterwards."""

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
        seen, self._seen = self._seen, self.feeding
        if seen is not None and seen is self.feeding:
            self._seen = None
            # It surfaces inside the stage, so the pipeline recovers as from any other fault.
            raise TimeoutError("it did not return in time")
