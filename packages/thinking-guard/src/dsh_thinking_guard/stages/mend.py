"""Holds structured calls until they are known to be valid, and mends the others at the finish.

Only the finish says that the reply was not cut, so nothing is mended before it. A long call goes on
while it arrives, a little behind, up to the first sign of a slip.
"""

from collections import deque
from itertools import groupby
from typing import Any

from dsh_core import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    Output,
    ReasoningDelta,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    join_text,
    new_call,
    weight,
)
from dsh_thinking_guard.mending.calls import Mender
from dsh_thinking_guard.mending.incoming import IncomingCall
from dsh_thinking_guard.mending.long_calls import Lookout
from dsh_thinking_guard.stages.holding import MAX_HELD
from dsh_thinking_guard.step import Step

_BEHIND = 500
"""The least number of a long call's newest characters that wait, as its end may need mending."""
_MANY_DELTAS = 50
_PROSE = (TextDelta, ReasoningDelta)


class MendStage:
    order = 75
    wakes_on: frozenset[str] = frozenset()

    def __init__(self, step: Step) -> None:
        self.held = 0
        self._step = step
        self._mender = Mender(step)
        self._calls: dict[int, IncomingCall] = {}
        self._newest: IncomingCall | None = None
        self._queue: deque[Chunk] = deque()
        self._gave_up = False

    def feed(self, chunk: Chunk) -> Output:
        if self._gave_up or (type(chunk) in _PROSE and not self._queue):
            return None
        if type(chunk) is Finish:
            return [*self._finish(chunk), chunk]
        self._note(chunk)
        if not self._queue and type(chunk) is not ToolCallDelta:
            return None
        self._queue.append(chunk)
        self.held += weight(chunk)
        self._gave_up = self.held > MAX_HELD
        return self._release_all() if self._gave_up else self._release_cleared()

    def _note(self, chunk: Chunk) -> None:
        if type(chunk) is ToolCallDelta and chunk.index >= 0:
            if chunk.index not in self._calls:
                self._clear_if_valid(self._newest)
                self._newest = self._calls[chunk.index] = IncomingCall(chunk.index)
            call = self._calls[chunk.index]
            call.add(chunk)
            if call.size > call.read + _BEHIND and call.size > 2 * _BEHIND:
                self._clear_start(call)
        elif type(chunk) is BlockEnd and chunk.index in self._calls:
            self._calls[chunk.index].end(chunk.block)
            self._clear_if_valid(self._calls[chunk.index])
        elif type(chunk) is BlockStart and chunk.block_type != "tool-call":
            self._clear_if_valid(self._newest)
            self._newest = None

    def _clear_if_valid(self, call: IncomingCall | None) -> None:
        if call is None or call.may_send == call.size:
            return
        whole = call.whole()
        if whole is None or self._mender.is_valid(whole, call.index):
            call.may_send = call.size

    def _clear_start(self, call: IncomingCall) -> None:
        if not self._mender.has_valid_head(ToolCall(call.id, call.name, ""), call.index):
            call.read = call.size
            return
        if call.lookout is None:
            call.lookout = Lookout(self._mender.schema(call.name).keys_without_strings())
        if call.lookout.read(call.take_unread()):
            call.may_send = max(call.may_send, call.size - _BEHIND)

    def _release_cleared(self) -> list[Chunk]:
        out: list[Chunk] = []
        while self._queue:
            chunk = self._queue[0]
            if type(chunk) is ToolCallDelta and (call := self._calls.get(chunk.index)):
                if call.sent + len(chunk.arguments_delta) > call.may_send:
                    break
                call.sent += len(chunk.arguments_delta)
                call.is_begun = True
            out.append(self._queue.popleft())
            self.held -= weight(chunk)
        return _joined(out) if len(out) > _MANY_DELTAS else out

    def _release_all(self) -> list[Chunk]:
        chunks = list(self._queue)
        self._queue.clear()
        self.held = 0
        return chunks

    def _finish(self, finish: Finish) -> list[Chunk]:
        chunks = self._release_all()
        if not finish.complete:
            return chunks
        changed = self._mender.mend(list(self._calls.values()))
        return self._with_changes(chunks, changed)

    def _with_changes(self, chunks: list[Chunk], changed: dict[int, list[ToolCall]]) -> list[Chunk]:
        """Each changed call is one delta in its own block, which keeps its signature."""
        indexes = [getattr(chunk, "index", None) for chunk in chunks]
        last_places = {index: at for at, index in enumerate(indexes)}
        written: set[int] = set()
        out: list[Chunk] = []
        for at, (chunk, index) in enumerate(zip(chunks, indexes, strict=True)):
            if index not in changed or type(chunk) is not ToolCallDelta:
                out.append(chunk)
            elif changed[index] and index not in written:
                written.add(index)
                out.append(_rest_of(self._calls[index], changed[index][0]))
            if index in changed and last_places[index] == at:
                out += [new_call(call.name, call.arguments) for call in changed[index][1:]]
        return out


def _joined(chunks: list[Chunk]) -> list[Chunk]:
    """Deltas that go on together become one, which spares every later part the work."""
    out: list[Chunk] = []
    for call, group in groupby(chunks, _continued_call):
        run: list[Any] = list(group)
        out += [ToolCallDelta(*call, join_text(d.arguments_delta for d in run))] if call else run
    return out


def _continued_call(chunk: Chunk) -> tuple[int, str] | None:
    if type(chunk) is not ToolCallDelta or chunk.name or chunk.extra:
        return None
    return chunk.index, chunk.id


def _rest_of(call: IncomingCall, mended: ToolCall) -> ToolCallDelta:
    if call.is_begun:
        return ToolCallDelta(call.index, mended.id, mended.arguments[len(call.sent_text()) :])
    return ToolCallDelta(call.index, mended.id, mended.arguments, mended.name, call.extra or None)
