"""The last request and its shrunk form, kept so that a step looks only at what is new."""

from bisect import bisect_left
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from dsh_core import Message, Route, shared_prefix
from dsh_longtask_guard.shelf import text_of
from dsh_longtask_guard.signatures import author_of, is_signed
from dsh_longtask_guard.stubs import Stubs, describe, stub_size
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

    span: range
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
        self.candidates = [_NO_CANDIDATE]
        self._sizes = [0]
        self._shrunk_sizes = [0]
        self._replies: list[int] = []
        self._signed: dict[Route | None, list[int]] = {}
        self._tools: dict[str | None, str] = {}

    @property
    def size(self) -> int:
        """Of the request as it came."""
        return self._sizes[-1]

    @property
    def seen(self) -> int:
        """How many messages come before the newest reply. The model has seen those."""
        return self._replies[-1] if self._replies else 0

    def follow(self, messages: tuple[Message, ...]) -> None:
        start = shared_prefix(self.messages, messages)
        self.messages = messages
        self.read_from(start)

    def read_from(self, start: int) -> None:
        del self.shrunk[start:], self._sizes[start + 1 :], self._shrunk_sizes[start + 1 :]
        del self.candidates[bisect_left(self.candidates, start, key=_position) :]
        for positions in (self._replies, *self._signed.values()):
            del positions[bisect_left(positions, start) :]
        for message in self.messages[start:]:
            self._add(message)

    def after_signed(self, binds: Callable[[Route | None], bool]) -> int:
        """The first position after all thinking signed by an author that `binds`."""
        signed = self._signed.items()
        return max((at[-1] + 1 for author, at in signed if at and binds(author)), default=0)

    def backlog(self, start: int, stop: int) -> Backlog | None:
        """The candidates among `messages[start:stop]`."""
        low, high = (bisect_left(self.candidates, at, lo=1, key=_position) for at in (start, stop))
        if low >= high:
            return None
        before, last = self.candidates[low - 1], self.candidates[high - 1]
        saving = last.saving_sum - before.saving_sum
        steps = bisect_left(self._replies, stop) + 1
        carried = saving * steps - (last.weighted_sum - before.weighted_sum)
        sizes = self._shrunk_sizes
        resent = sizes[self.seen] - sizes[self.candidates[low].position] - saving
        return Backlog(range(low, high), saving, carried, resent)

    def _add(self, message: Message) -> None:
        position, shrunk = len(self.shrunk), message
        if message.role == "assistant":
            self._replies.append(position)
            self._tools.update((call.id, call.name) for call in message.tool_calls)
            if is_signed(message):
                self._signed.setdefault(author_of(message), []).append(position)
        if message.role in ("assistant", "tool") and message.id:
            if stub := self.stubs.find(message):
                shrunk = message.with_text(stub["text"])
            else:
                self._consider(message, position)
        self.shrunk.append(shrunk)
        self._sizes.append(self._sizes[-1] + message.size)
        self._shrunk_sizes.append(self._shrunk_sizes[-1] + shrunk.size)

    def _consider(self, message: Message, position: int) -> None:
        text, tool = text_of(message), self._tools.get(message.tool_call_id, "")
        if len(text) < self.min_chars or tool in _READ_BACKS:
            return
        if message.role == "assistant" and text.lstrip().startswith("<think"):
            return  # Reasoning, which some providers want back inside the text.
        about = describe(message, tool, text)
        saving = len(text) - stub_size(about, len(text))
        if saving > 0:
            last = self.candidates[-1]
            weighted = last.weighted_sum + saving * len(self._replies)
            self.candidates.append(Candidate(position, about, last.saving_sum + saving, weighted))
