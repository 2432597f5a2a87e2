"""Tunes Python's cycle collector for a command, which has its process to itself."""

import gc


def collect_rarely() -> None:
    """Nearly everything that a replay makes stays alive, so looking for cycles is wasted time."""
    gc.set_threshold(200_000, *gc.get_threshold()[1:])


def collect_for_serving() -> None:
    # A request's JSON is thousands of objects without cycles, and each scan stalls all streams.
    gc.freeze()
    # Finished sessions and connections do have cycles. The old generation is scanned only when
    # it has grown by a quarter of its last count, which must leave out what is frozen.
    gc.collect()
    gc.set_threshold(20_000, 1, 1)
