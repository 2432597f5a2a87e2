"""Reads sessions for the panel in a process of its own, so that the gateway's streams never wait.

A thread would not do: it takes turns with them at the interpreter and at the store's connection.
"""

import asyncio
import gc
import os
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from dsh_core.api.words import Words
from dsh_core.model.processes import begin_as_worker
from dsh_core.panel.api import Api
from dsh_core.panel.calls import Answer, Call, failure
from dsh_core.runtime.host import Host

_NICENESS = 5
"""Where cores are short, the agent comes first."""
_ENDED = Words(
    "The process that reads sessions was ended, perhaps for lack of memory.",
    "读取会话的进程被终止了，可能是内存不足。",
)


class ReaderProcess:
    """It has the installed plugins and the home's settings, and starts when it is first needed."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._pool: ProcessPoolExecutor | None = None

    async def answer(self, call: Call) -> Answer:
        if self._pool is None:
            # Not forked, since SQLite's connections must not cross into another process.
            self._pool = ProcessPoolExecutor(1, get_context("spawn"), _start, gc.get_threshold())
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(_answer, self._home, call))
        except BrokenExecutor:
            if self._pool is pool:
                self._pool = None  # The page asks again, and gets a new one.
            return failure(503, _ENDED.say(call.language))

    async def close(self) -> None:
        if self._pool:
            await asyncio.to_thread(self._pool.shutdown, cancel_futures=True)


def _start(*gc_thresholds: int) -> None:
    begin_as_worker(*gc_thresholds)
    if hasattr(os, "nice"):  # Windows has none.
        os.nice(_NICENESS)


def _answer(home: Path, call: Call) -> Answer:
    return _api(home).answer(call)


@cache
def _api(home: Path) -> Api:
    return Api(Host(home=home))
