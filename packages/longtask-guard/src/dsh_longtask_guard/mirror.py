"""The last request and its shrunk form, kept so that a step looks only at what is new."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from dsh_core import Message, Route, shared_prefix
from dsh_longtask_guard.shelf import text_of
from dsh_longtask_guard.signatures import is_signed
from dsh_longtask_guard.stubs import Stub, Stubs, describe, stub_size
from dsh_longtask_guard.texts import READ_TOOL, REASONING_TOOL

# The model asked for these texts again; moving them out would start a loop.
_READ_BACKS = (READ_TOOL, REASONING_TOOL)


class Candidate(NamedTuple):
    """A message worth a stub. The sums run over it and all candidates before it."""

    position: int
    about: str
    saving_sum: int
    weighted_sum: int
    """Of each saving times the number of replies up to its message."""


class Backlog(NamedTuple):
    """Candidates that could be moved out now."""

    span: slice
    saving: int
    carried: int
    """Characters that they have added to requests since they could first have gone."""
    resent: int
    """Characters that would lose their place in the prompt cache."""


_NO_CANDIDATE = Candidate(-1, "", 0, 0)
_position = attrgetter("position")


class Mirror:
    def __init__(self, stubs: Stubs, min_chars: int) -> None:
        self.stubs = stubs
        self.min_chars = min_chars
        self.messages: tuple[Message, ...] = ()
        self.shrunk: list[Message] = []
        self.sizes = [0]
        """Entry N is the size of the first N messages."""
        self.shrunk_sizes = [0]
        self._candidates = [_NO_CANDIDATE]
        self._replies: list[int] = []
        self._signed: dict[Route | None, list[int]] = {}
        self._tools: dict[str | None, str] = {}

    @property
    def seen(self) -> int:
        """How many messages come before the newest reply. The model has seen those."""
        return self._replies[-1] if self._replies else 0

    def follow(self, messages: tuple[Message, ...]) -> tuple[int, int]:
        """How many leading messages are unchanged: as they come, and with their stubs."""
        start = shared_prefix(self.messages, messages)
        if replaced := self.shrunk[start:]:
            del self.shrunk[start:], self.sizes[start + 1 :], self.shrunk_sizes[start + 1 :]
            del self._candidates[bisect_left(self._candidates, start, key=_position) :]
            for positions in (self._replies, *self._signed.values()):
                del positions[bisect_left(positions, start) :]
        self.messages = messages
        for message in messages[start:]:
            self._add(message)
        return start, start + shared_prefix(replaced, self.shrunk[start:])

    def after_signed(self, binds: Callable[[Route | None], bool]) -> int:
        """The first position after all thinking signed by an author that `binds`."""
        signed = self._signed.items()
        return max((at[-1] + 1 for author, at in signed if at and binds(author)), default=0)

    def backlog(self, start: int, stop: int) -> Backlog | None:
        """The candidates among `messages[start:stop]`."""
        low, high = (bisect_left(self._candidates, at, lo=1, key=_position) for at in (start, stop))
        if low >= high:
            return None
        before, last = self._candidates[low - 1], self._candidates[high - 1]
        saving = last.saving_sum - before.saving_sum
        steps = bisect_left(self._replies, stop) + 1
        carried = saving * steps - (last.weighted_sum - before.weighted_sum)
        sizes = self.shrunk_sizes
        resent = sizes[self.seen] - sizes[self._candidates[low].position] - saving
        return Backlog(slice(low, high), saving, carried, resent)

    def candidates(self, backlog: Backlog) -> list[Candidate]:
        return self._candidates[backlog.span]

    def shrink(self, backlog: Backlog, stubs: Sequence[Stub]) -> None:
        """Put a stub in the place of each of the backlog's candidates."""
        batch, sizes = self.candidates(backlog), self.shrunk_sizes
        for candidate, stub in zip(batch, stubs, strict=True):
            at = candidate.position
            self.shrunk[at] = self.messages[at].with_text(stub["text"])
        for at in range(batch[0].position, len(self.shrunk)):
            sizes[at + 1] = sizes[at] + self.shrunk[at].size
        weight = batch[-1].weighted_sum - self._candidates[backlog.span.start - 1].weighted_sum
        self._candidates[backlog.span.start :] = [
            Candidate(position, about, saving_sum - backlog.saving, weighted_sum - weight)
            for position, about, saving_sum, weighted_sum in self._candidates[backlog.span.stop :]
        ]

    def _add(self, message: Message) -> None:
        position, shrunk = len(self.shrunk), self.stubs.apply(message)
        if message.role == "assistant":
            self._replies.append(position)
            self._tools.update((call.id, call.name) for call in message.tool_calls)
            if is_signed(message):
                self._signed.setdefault(message.route, []).append(position)
        if shrunk is message and message.role in ("assistant", "tool") and message.id:
            self._consider(message, position)
        size = message.size
        self.shrunk.append(shrunk)
        self.sizes.append(self.sizes[-1] + size)
        self.shrunk_sizes.append(
            self.shrunk_sizes[-1] + (size if shrunk is message else shrunk.size)
        )

    def _consider(self, message: Message, position: int) -> None:
        text, tool = text_of(message), self._tools.get(message.tool_call_id, "")
        if len(text) < self.min_chars or tool in _READ_BACKS:
            return
        if message.role == "assistant" and text.lstrip().startswith("<think"):
            return  # Reasoning, which some providers want back inside the text.
        about = describe(message, tool, text)
        saving = len(text) - stub_size(about, len(text))
        if saving > 0:
            last = self._candidates[-1]
            weighted = last.weighted_sum + saving * len(self._replies)
            self._candidates.append(Candidate(position, about, last.saving_sum + saving, weighted))
