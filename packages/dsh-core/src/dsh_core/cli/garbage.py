"""Tunes how memory is managed for a command, which has its process to itself."""

import gc
import sys

_M_ARENA_MAX = -8


def collect_rarely() -> None:
    """Nearly everything that a replay makes stays alive, so looking for cycles is wasted time."""
    gc.set_threshold(200_000, *gc.get_threshold()[1:])


def collect_for_serving() -> None:
    # A request's JSON is thousands of objects without cycles, and each scan stalls all streams.
    gc.freeze()
    # Finished sessions and connections do have cycles. The old generation is scanned only when
    # it has grown by a quarter of its last count, which must leave out what is frozen.
    gc.collect()
    gc.set_threshold(5_000, 1, 1)
    _share_one_heap()


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own. Python's take turns, so that only wastes memory."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)
