"""Turns what the stages emit into a well-formed stream.

It opens and numbers blocks, and builds each block's end from its deltas. A stream that no stage
changed comes out as the same chunks, so unknown fields and signatures survive.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from dsh_core.api.stage import new_call
from dsh_core.formats.dsh_messages import replay_state_for
from dsh_core.model.chunks import (
    NEW,
    BlockEnd,
    BlockStart,
    Chunk,
    Delta,
    Finish,
    ReasoningDelta,
    Reclassify,
    TextDelta,
    ToolCallDelta,
)
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, ToolCall
from dsh_core.runtime.steps.original_reply import Draft, OriginalReply, Source

_Key = tuple[str, int | str]


@dataclass(slots=True)
class _Frame:
    """One block of the output."""

    index: int
    origin: int
    draft: Draft
    source: Source | None
    """The upstream block that it carries on. None for a block that a stage made or moved."""
    block: Block | None = None
    fields: Json | None = None
    """What the deltas of a call carried beside its id, name and arguments."""


class Framer:
    def __init__(self, upstream: OriginalReply) -> None:
        self._original = upstream
        self._frames: list[_Frame] = []
        self._open: dict[_Key, _Frame] = {}
        self._carried: set[int] = set()
        self._made_by_id: dict[str, bool] = {}
        # The run of deltas in progress, for the pipeline's fast path.
        self.run_type: type | None = None
        self.run_index = 0
        self.run_parts: list[str] = []

    def feed(self, chunk: Chunk) -> Sequence[Chunk]:
        self.run_type = None
        if isinstance(chunk, (TextDelta, ReasoningDelta, ToolCallDelta)):
            return self._delta(chunk)
        if isinstance(chunk, Reclassify):
            return self._reclassify()
        if not isinstance(chunk, (BlockStart, BlockEnd)):
            return (chunk,)
        out: list[Chunk] = []
        if (source := self._original.source(chunk.index)) is None:
            return out
        # Text and calls wait for their first delta, as a stage may take all of it. Reasoning keeps
        # its place in any case: it may turn out to be signed.
        kind, ending = source.draft.kind, isinstance(chunk, BlockEnd)
        empty = ending and kind == "text" and not source.draft.text()
        if chunk.index not in self._carried and (empty or kind not in ("text", "tool-call")):
            self._start((kind, chunk.index), chunk.index, out)
        if ending and source.end:
            for key in (("reasoning", chunk.index), ("text", chunk.index), (kind, chunk.index)):
                if key in self._open and not self._awaits_signature(self._open[key]):
                    self._end(key, out)
        return out

    def close(self, finish: Finish) -> list[Chunk]:
        """End what is open. After a failure, what the provider left open stays so."""
        self.run_type = None
        out: list[Chunk] = []
        for index in self._original.signed():
            if index not in self._carried:  # A stage swallowed it whole.
                self._end(("reasoning", index), out)
                self._start(("reasoning", index), index, out)
        for key, frame in list(self._open.items()):
            if finish.failed and frame.source and not frame.source.end:
                del self._open[key]
            else:
                self._end(key, out)
        return out

    def add_text(self, text: str) -> list[Chunk]:
        out = self._delta(TextDelta(NEW, text))
        self._end(("text", NEW), out)
        return out

    def blocks(self) -> tuple[Block, ...]:
        """The closed stream's content, with signatures, and without any half-sent call."""
        blocks = map(self._stored, self._frames)
        return tuple(
            block
            for block, frame in zip(blocks, self._frames, strict=True)
            if frame.block or not isinstance(block, ToolCall)
        )

    def finish(self, finish: Finish) -> Finish:
        """`finish`, made to agree with the blocks."""
        blocks, original = tuple(map(self._stored, self._frames)), self._original.blocks()
        if blocks == original:
            return finish
        calls, had_calls = (sum(isinstance(b, ToolCall) for b in x) for x in (blocks, original))
        kind = finish.kind
        if kind in ("stop", "tool-calls") and calls != had_calls:
            kind = "tool-calls" if calls else "stop"
        state = finish.replay_state and replay_state_for(finish.replay_state, blocks)
        return replace(finish, kind=kind, replay_state=state)

    def call_indexes(self) -> set[int]:
        return {frame.index for frame in self._frames if frame.draft.kind == "tool-call"}

    def withdraw(self, indexes: set[int]) -> None:
        """Forget ended blocks whose chunks have not been sent on."""
        self._frames = [frame for frame in self._frames if frame.index not in indexes]

    def open_blocks(self) -> list[tuple[int, str, int]]:
        """The upstream index, kind and output index of each block still open."""
        return [(frame.origin, frame.draft.kind, frame.index) for frame in self._open.values()]

    def _delta(self, delta: Delta) -> list[Chunk]:
        out: list[Chunk] = []
        key: _Key = (delta.kind, delta.index)
        changes: dict[str, Any] = {}
        if isinstance(delta, ToolCallDelta):
            source = None if key in self._open else self._original.source(delta.index)
            if key not in self._open and not (source and source.draft.kind == delta.kind):
                key = (delta.kind, delta.id)
            if (frame := self._open.get(key)) is None:
                if not delta.name and not self._unclaimed(delta.index, delta.kind):
                    return out  # Part of no call.
                frame = self._start(key, delta.index, out)
            if not frame.draft.call_id:
                made = frame.source is None or delta.id != frame.source.draft.call_id
                frame.draft.call_id = self._unique_id(delta.id, made)
            frame.draft.add_call_delta(delta)
            frame.fields = frame.fields or delta.extra
            if delta.id and delta.id != frame.draft.call_id:
                changes["id"] = frame.draft.call_id
        elif delta.text or key in self._open:
            frame = self._open.get(key) or self._start(key, delta.index, out)
            frame.draft.parts.append(delta.text)
            if frame.index == delta.index:
                self.run_type, self.run_index = type(delta), delta.index
                self.run_parts = frame.draft.parts
        else:
            return out
        if frame.index != delta.index:
            changes["index"] = frame.index
        out.append(replace(delta, **changes) if changes else delta)
        return out

    def _unique_id(self, call_id: str, made: bool) -> str:
        """Two calls with one id make a DSH session unloadable."""
        clashes = call_id in self._made_by_id and (made or self._made_by_id[call_id])
        if clashes or (made and not call_id):
            call_id = new_call("", "").id
        if call_id:
            self._made_by_id[call_id] = made
        return call_id

    def _start(self, key: _Key, origin: int, out: list[Chunk]) -> _Frame:
        kind = key[0]
        last = self._frames[-1] if self._frames else None
        if last and not (last.source or last.block) and last.draft.kind != "tool-call":
            self._end((last.draft.kind, last.origin), out)
        if source := self._unclaimed(origin, kind):
            self._carried.add(origin)
        index = max(origin, last.index + 1 if last else 0)
        self._open[key] = frame = _Frame(index, origin, Draft(kind), source)
        self._frames.append(frame)
        start = source.start if source and source.start else BlockStart(index, kind)
        out.append(start if start.index == index else replace(start, index=index))
        return frame

    def _unclaimed(self, index: int, kind: str) -> Source | None:
        source = self._original.source(index)
        fits = source and source.draft.kind == kind and index not in self._carried
        return source if fits else None

    def _awaits_signature(self, frame: _Frame) -> bool:
        source = frame.source
        edited = source is not None and frame.draft.text() != source.draft.text()
        return edited and frame.draft.kind == "reasoning"

    def _end(self, key: _Key, out: list[Chunk]) -> None:
        if (frame := self._open.pop(key, None)) is None:
            return  # Opening another block has ended it.
        source, block, added = frame.source, frame.draft.block(), ""
        if source:
            original = source.block()
            sent = source.end.block if source.end else source.draft.block()
            if block == source.draft.block():
                block = sent
            elif isinstance(original, Reasoning) and original.signature:
                # Signed reasoning is stored as it came. What a stage appended follows it.
                edited, block = frame.draft.text(), sent
                added = edited[len(original.text) :] if edited.startswith(original.text) else ""
            elif not isinstance(original, Opaque):
                block = replace(block, replay=sent.replay, extra=original.extra)
        if frame.fields and not block.extra:
            block = replace(block, extra=frame.fields)
        frame.block = block
        end = source.end if source and source.end else BlockEnd(frame.index, block)
        same = end.index == frame.index and end.block is block
        out.append(end if same else replace(end, index=frame.index, block=block))
        if added:
            self._end(("reasoning", NEW), out)
            self._start(("reasoning", NEW), NEW, out).draft.parts.append(added)
            self._end(("reasoning", NEW), out)

    def _reclassify(self) -> list[Chunk]:
        out: list[Chunk] = []
        for key, frame in list(self._open.items()):
            if frame.draft.kind == "text":
                frame.draft.kind, frame.source = "reasoning", None
                self._end(key, out)
        return out

    def _stored(self, frame: _Frame) -> Block:
        block = frame.block or frame.draft.block()
        replay = frame.source.replay if frame.source else None
        return replace(block, replay=replay) if replay else block
