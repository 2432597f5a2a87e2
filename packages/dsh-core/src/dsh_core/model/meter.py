"""Sizes of successive requests, at a cost that follows what changed rather than the history."""

from collections.abc import Callable, Sequence

from dsh_core.model.messages import Message


def shared_prefix(old: Sequence[object], new: Sequence[object]) -> int:
    """How many leading items are equal. Pass two of one type, such as two tuples."""
    # Comparing slices runs in C and skips identical objects, which is nearly all of them.
    low, high = 0, min(len(old), len(new))
    if old[:high] == new[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        if old[low:middle] == new[low:middle]:
            low = middle
        else:
            high = middle
    return low


class RequestMeter:
    """Measures each request against the one before it, as a provider's prompt cache does."""

    def __init__(self, size_of: Callable[[Message], int] = lambda message: message.size) -> None:
        self._size_of = size_of
        self._messages: tuple[Message, ...] = ()
        self._totals = [0]
        self.broke_cache = False
        """The last request did not extend the one before."""
        self.new_messages = 0
        """How many of its messages came after what the two shared."""

    def measure(self, messages: tuple[Message, ...]) -> tuple[int, int]:
        """The characters sent, and how many of them a cache would have held."""
        shared = shared_prefix(self._messages, messages)
        self.broke_cache = shared < len(self._messages)
        self.new_messages = len(messages) - shared
        totals = self._totals
        del totals[shared + 1 :]
        for message in messages[shared:]:
            totals.append(totals[-1] + self._size_of(message))
        self._messages = messages
        return totals[-1], totals[shared]


def input_cost(sent: float, cached: float, cached_price: float = 0.1) -> float:
    """Cost in uncached characters."""
    return sent - cached + cached * cached_price
