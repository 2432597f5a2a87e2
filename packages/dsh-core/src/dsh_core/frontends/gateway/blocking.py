"""Runs a session's work off the event loop. The host keeps each plugin to its own deadline."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from dsh_core.engine import in_thread

STUCK_SECONDS = 120.0
"""For all the work of one step, as when the disk no longer answers."""
_T = TypeVar("_T")


class StuckError(Exception):
    """The work was left behind in its thread, so its session must not be used again."""


async def off_the_loop(work: Callable[[], _T]) -> _T:
    """Raises `StuckError`. A cancelled caller still waits, so that it can then clean up."""
    done = asyncio.wrap_future(in_thread(work))
    try:
        await asyncio.wait([done], timeout=STUCK_SECONDS)
    except asyncio.CancelledError:
        await asyncio.wait([done], timeout=STUCK_SECONDS)
        if done.done():
            done.exception()  # Nobody is left to hear of it.
        raise
    if not done.done():
        raise StuckError("the store does not answer")
    return done.result()
