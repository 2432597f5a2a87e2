"""The reply's side of one client request: upstream events in, what the client may see out."""

from collections.abc import Sequence
from typing import Any, ClassVar

from dsh_core.formats.sse import ServerEvent
from dsh_core.frontends.gateway.chat import reply_digest
from dsh_core.frontends.gateway.containment import Watchdog
from dsh_core.frontends.gateway.mould import Mould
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
from dsh_core.model.messages import Block, Message, Text, ToolCall
from dsh_core.model.requests import Reply
from dsh_core.model.text import join_text
from dsh_core.runtime.steps.pipeline import Pipeline

_MAX_MISSES = 8
"""In a row. Some servers make every event differ, and then a mould is wasted work."""


class Relay:
    """One response, over any number of upstream replies. Subclasses speak a protocol."""

    keep_alive: ClassVar[bytes]

    def __init__(self, watchdog: Watchdog) -> None:
        self.out: list[bytes] = []
        """What waits to be written to the client."""
        self.rounds = 0
        self.streamed = True
        self.blocks: list[Block] = []
        """What the client gets of all rounds, if the reply is not streamed."""
        self.ended = False
        """The upstream has said its last word, be it the end or an error."""
        self.unreadable = False
        """The stream is of a form unknown to us, and the rest of it passes through."""
        self._watchdog = watchdog
        self._earlier_usage: Json = {}
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[ToolCall] = []

    def begin(self, pipeline: Pipeline, own_tools: frozenset[str], one_text: bool) -> None:
        self.rounds += 1
        self.ended = False
        self._pipeline, self._own_tools = pipeline, own_tools
        self._holding = one_text
        self._held: list[Chunk] = []
        """The round from its first text on, until it is known to be the last."""
        self._ends: dict[int, Block] = {}
        self._unnamed: dict[int, list[Chunk]] = {}
        self._hidden: set[int] = set()
        self._mould: Mould | None = None
        self._flowing: TextDelta | ReasoningDelta | None = None
        self._misses = 0

    def feed(self, event: ServerEvent) -> None:
        """Raises `InputError` for bad JSON."""
        if (mould := self._mould) and (delta := mould.read(event.raw)):
            self._misses = 0
            self._watchdog.feeding = delta
            try:
                out = self._pipeline.feed(delta)
            finally:
                self._watchdog.feeding = None
            if len(out) == 1 and out[0] is delta:
                (self._text if type(delta) is TextDelta else self._reasoning).append(delta.text)
                self.out.append(event.raw)
            else:
                self._mould = None
                self.encode(self.visible(out))
            return
        self._mould = self._flowing = None
        self.interpret(event)
        flowing = self._flowing
        if flowing and self._misses < _MAX_MISSES and self.out and self.out[-1] is event.raw:
            self._mould = Mould.of(event.raw, flowing, self.parts_of(flowing.index))
            self._misses += mould is not None

    def interpret(self, event: ServerEvent) -> None:
        raise NotImplementedError

    def parts_of(self, index: int) -> list[str]:
        """Where the decoder collects the text of an open block."""
        raise NotImplementedError

    def closing(self) -> list[Chunk]:
        """The stream's last chunks, ending in its finish; nothing if it had none."""
        raise NotImplementedError

    def encode(self, chunks: Sequence[Chunk]) -> None:
        """Add frames to `out`."""
        raise NotImplementedError

    def end(self, finish: Finish) -> None:
        """Write the response's last frames."""
        raise NotImplementedError

    def fail(self, error: Json) -> None:
        """End the response with an error body, unless the upstream has ended it."""
        raise NotImplementedError

    def read_whole(self, raw: Any) -> list[Chunk]:
        """The chunks of a reply that was not streamed. Raises `InputError`."""
        raise NotImplementedError

    def write_whole(self, raw: Json, finish: Finish) -> Json:
        raise NotImplementedError

    def between_rounds(self, blocks: Sequence[Block]) -> list[Block]:
        """What parts these blocks from the next round's, in a reply that is not streamed."""
        return []

    def for_history(self, reply: Message) -> Message:
        """The reply, with anything else that the provider wants back."""
        return reply

    def send(self, chunks: Sequence[Chunk]) -> None:
        if self.streamed:
            self.encode(chunks)

    def through(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """What the client may see, once the stages have had `chunks`."""
        watchdog, pipeline = self._watchdog, self._pipeline
        out: list[Chunk] = []
        try:
            for chunk in chunks:
                watchdog.feeding = chunk
                if type(chunk) is Finish:
                    out += pipeline.flush(chunk)
                else:
                    if type(chunk) is BlockEnd:
                        self._ends[chunk.index] = chunk.block
                    out += pipeline.feed(chunk)
        finally:
            watchdog.feeding = None
        if len(chunks) == 1 and out and out[-1] is (only := chunks[0]):
            self._flowing = only if isinstance(only, (TextDelta, ReasoningDelta)) else None
        return self.visible(out)

    def release_held(self) -> None:
        """For a stream that broke off."""
        self._watchdog.feeding = self
        try:
            held = self._pipeline.close("error")
        finally:
            self._watchdog.feeding = None
        self._send_after_held(held)

    def end_round(self, blocks: Sequence[Block], again: bool) -> None:
        """`blocks` are the round's, without the plugins' calls. `again` if another follows."""
        if again and self._holding:
            self._held = [chunk for chunk in self._held if not _is_text(chunk)]
            blocks = [block for block in blocks if not isinstance(block, Text)]
        self.blocks += [*blocks, *(self.between_rounds(blocks) if again else ())]
        self._send_after_held([])

    def visible(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """Without the calls of the plugins' own tools."""
        out: list[Chunk] = []
        for chunk in chunks:
            if self._holding and (self._held or _is_text(chunk)):
                self._held.append(chunk)
            elif type(chunk) is TextDelta:
                self._text.append(chunk.text)
                out.append(chunk)
            elif type(chunk) is ReasoningDelta:
                self._reasoning.append(chunk.text)
                out.append(chunk)
            elif isinstance(chunk, (BlockStart, ToolCallDelta, BlockEnd)):
                out += self._sift(chunk)
        return out

    def upstream_blocks(self) -> tuple[Block, ...]:
        return tuple(self._ends[index] for index in sorted(self._ends))

    def is_as_sent(self, reply: Reply) -> bool:
        """Whether the client has seen all that the model wrote, and nothing else."""
        whole = self.rounds == 1 and not self._hidden and reply.content == self.upstream_blocks()
        return whole and join_text(self._reasoning) == reply.reasoning

    def shown_digest(self, more: str = "") -> str:
        """Of the reply as the client will send it back."""
        whole = (block.text for block in self.blocks if isinstance(block, Text))
        calls = [(call.id, call.name, call.arguments) for call in self._calls]
        return reply_digest(join_text([*(self._text if self.streamed else whole), more]), calls)

    def _send_after_held(self, chunks: Sequence[Chunk]) -> None:
        held, self._held, self._holding = self._held, [], False
        self.send(self.visible([*held, *chunks]))

    def _sift(self, chunk: BlockStart | ToolCallDelta | BlockEnd) -> list[Chunk]:
        index = chunk.index
        out: list[Chunk] = [chunk]
        if isinstance(chunk, BlockStart) and chunk.block_type == "tool-call":
            self._unnamed[index] = []
        if index in self._unnamed:
            self._unnamed[index].append(chunk)
            name = getattr(chunk, "name", None)
            if not name and not isinstance(chunk, BlockEnd):
                return []
            out = self._unnamed.pop(index)
            if name in self._own_tools:
                self._hidden.add(index)
        if index in self._hidden:
            return []
        if isinstance(chunk, BlockEnd) and isinstance(chunk.block, ToolCall):
            self._calls.append(chunk.block)
        return out


def _is_text(chunk: Chunk) -> bool:
    if isinstance(chunk, BlockEnd):
        return isinstance(chunk.block, Text)
    return chunk.block_type == "text" if isinstance(chunk, BlockStart) else type(chunk) is TextDelta


def add_usage(earlier: Any, usage: Any) -> Any:
    """Sum two usage reports, counter by counter and at any depth."""
    if isinstance(earlier, dict) and isinstance(usage, dict):
        return earlier | {key: add_usage(earlier.get(key), value) for key, value in usage.items()}
    if type(earlier) in (int, float) and type(usage) in (int, float):
        return earlier + usage
    return earlier if usage is None else usage


def error_body(message: str) -> Json:
    """In a form that the clients of both protocols read."""
    return {"type": "error", "error": {"type": "api_error", "message": f"dsh-plugins: {message}"}}
