"""Reads what a plugin returned, which may be anything."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

MAX_YIELDED = 100_000


def as_list(result: Any) -> Sequence[Any]:
    """One value, a list or a generator as a sequence. A generator that never ends is a fault."""
    if isinstance(result, (list, tuple)):
        return result
    if isinstance(result, str) or not isinstance(result, Iterable):
        return () if result is None else (result,)
    items = list(islice(result, MAX_YIELDED + 1))
    if len(items) > MAX_YIELDED:
        raise ValueError(f"it yielded more than {MAX_YIELDED:,} values")
    return items
