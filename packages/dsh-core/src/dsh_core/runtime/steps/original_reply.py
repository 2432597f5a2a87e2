"""The reply as the provider sent it, before any stage."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import replay_entries
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
)
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.text import join_text


@dataclass(slots=True)
class Draft:
    """A block being put together from deltas."""

    kind: str
    parts: list[str] = field(default_factory=list)
    call_id: str = ""
    name: str = ""

    def add_call_delta(self, delta: ToolCallDelta) -> None:
        self.call_id, self.name = self.call_id or delta.id, delta.name or self.name
        self.parts.append(delta.arguments_delta)

    def text(self) -> str:
        self.parts[:] = [text := join_text(self.parts)]
        return text

    def block(self) -> Block:
        if self.kind == "tool-call":
            return ToolCall(self.call_id, self.name, self.text())
        if self.kind in ("text", "reasoning"):
            return Text(self.text()) if self.kind == "text" else Reasoning(self.text())
        return Opaque(self.kind)


@dataclass(slots=True)
class Source:
    """One upstream block."""

    draft: Draft
    start: BlockStart | None = None
    end: BlockEnd | None = None
    replay: Json | None = None

    def block(self) -> Block:
        block = self.end.block if self.end else self.draft.block()
        return replace(block, replay=self.replay) if self.replay else block


class OriginalReply:
    def __init__(self, closes_cut_calls: bool = False) -> None:
        self._closes_cut_calls = closes_cut_calls
        self.unread: list[Chunk] = []
        """The pipeline appends here, and the chunks are sorted into blocks only when needed."""
        self.ended: set[int] = set()
        self._sources: dict[int, Source] = {}

    def source(self, index: int) -> Source | None:
        self._read()
        return self._sources.get(index)

    def blocks(self) -> tuple[Block, ...]:
        self._read()
        return tuple(source.block() for source in self._sources.values())

    def signed(self) -> list[int]:
        """The indexes of signed reasoning, which are known once the reply has finished."""
        blocks = ((i, s.block()) for i, s in self._sources.items() if s.draft.kind == "reasoning")
        return [i for i, block in blocks if isinstance(block, Reasoning) and block.signature]

    def end_block(self, end: BlockEnd) -> list[Chunk]:
        """Note a block's end. Returns a delta for any content that only the end carries."""
        self._read()
        block = end.block
        source = self._source(end.index, block.type)
        if end.index in self.ended:
            return []  # As in DSH, the first end counts.
        self.ended.add(end.index)
        source.end, draft = end, source.draft
        if isinstance(block, Opaque) or block.type != draft.kind:
            return []
        whole, streamed = (
            block.arguments if isinstance(block, ToolCall) else block.text,
            draft.text(),
        )
        rest = whole[len(streamed) :] if whole.startswith(streamed) else ""
        if isinstance(block, ToolCall) and streamed and self._closes_cut_calls:
            rest = ""
        delta: Chunk
        if isinstance(block, ToolCall) and (rest or not draft.name):
            delta = ToolCallDelta(end.index, block.id, rest, None if draft.name else block.name)
        elif rest:
            delta = (TextDelta if isinstance(block, Text) else ReasoningDelta)(end.index, rest)
        else:
            return []
        self.unread.append(delta)
        return [delta]

    def finish(self, finish: Finish) -> None:
        """DSH sends signatures last, in a list that follows the blocks' order."""
        self._read()
        entries = replay_entries(finish.replay_state, len(self._sources))
        for source, entry in zip(self._sources.values(), entries, strict=True):
            source.replay = entry

    def _read(self) -> None:
        index = None
        parts: list[str] = []
        for chunk in self.unread:
            if type(chunk) is TextDelta or type(chunk) is ReasoningDelta:
                if chunk.index != index:
                    index = chunk.index
                    parts = self._source(index, chunk.kind).draft.parts
                parts.append(chunk.text)
            elif isinstance(chunk, ToolCallDelta):
                self._source(chunk.index, chunk.kind).draft.add_call_delta(chunk)
            elif isinstance(chunk, BlockStart):
                source = self._source(chunk.index, chunk.block_type)
                if chunk.block_type == source.draft.kind:
                    source.start = chunk
        self.unread.clear()

    def _source(self, index: int, kind: str) -> Source:
        if index not in self._sources:
            self._sources[index] = Source(Draft(kind))
        return self._sources[index]
