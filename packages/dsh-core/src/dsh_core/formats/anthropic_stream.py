"""Anthropic messages, streamed or whole, to and from the model's chunks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.anthropic_messages import (
    MADE_SIGNATURE,
    block_from_anthropic,
    block_to_anthropic,
    call_input,
    content_blocks,
)
from dsh_core.formats.openai_stream import original_reason, provider_finish
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Delta,
    Finish,
    FinishKind,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.text import join_text

ABANDONED = "incomplete"
"""The type of a block that the provider took back. The next block has its index."""
_REASONS = {"tool-calls": "tool_use", "max-tokens": "max_tokens"}
_KINDS: dict[str, FinishKind] = {
    "tool_use": "tool-calls",
    "pause_turn": "tool-calls",  # The provider's own tools are at work, and the turn goes on.
    "max_tokens": "max-tokens",
    "model_context_window_exceeded": "max-tokens",
}
_USAGE_KEYS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadTokens",
    "cache_creation_input_tokens": "cacheWriteTokens",
}
# By block type: the type of its deltas, and their field.
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "tool-call": ("input_json_delta", "partial_json"),
}


@dataclass(slots=True)
class _Incoming:
    start: Json
    block: Block
    parts: list[str] = field(default_factory=list)
    others: list[Json] = field(default_factory=list)
    """Delta events that no stage sees, such as signatures and citations."""
    relayed: int = 0
    """How many of `others` the encoder has sent."""
    ended: bool = False

    def whole(self) -> Block:
        raw = dict(self.start["content_block"])
        pieces: dict[str, list[str]] = {}
        for event in self.others:
            for key, value in event["delta"].items():
                if key == "citation":
                    raw["citations"] = [*(raw.get("citations") or ()), value]
                elif key != "type" and isinstance(value, str):
                    pieces.setdefault(key, []).append(value)
        raw |= {key: join_text(values) for key, values in pieces.items()}
        if arguments := raw.pop("partial_json", None):
            raw["input"] = call_input(arguments)
        block, text = block_from_anthropic(raw), join_text(self.parts)
        if isinstance(block, ToolCall):
            return replace(block, arguments=text or block.arguments)
        return replace(block, text=text) if isinstance(block, Text | Reasoning) else block


class AnthropicDecoder:
    """Feed it each event of a stream, then `close` it."""

    def __init__(self) -> None:
        self.stop_reason: str | None = None
        self.usage: Json = {}
        self.blocks: dict[int, _Incoming] = {}
        self._numbers: dict[int, int] = {}
        """For each index that the provider has in use, the block's key in `blocks`."""
        self.unusual: Json | None = None
        """The latest delta event, if it has fields that we do not know."""

    @property
    def is_thinking(self) -> bool:
        """The newest block is thinking that has not ended."""
        newest = self.blocks.get(len(self.blocks) - 1)
        return newest is not None and isinstance(newest.block, Reasoning) and not newest.ended

    def feed(self, event: Json) -> list[Chunk]:
        """Block starts, deltas and ends. Raises `InputError` for an event of another shape."""
        try:
            kind = event["type"]
            if kind == "content_block_delta":
                return self._delta(event)
            if kind == "content_block_start":
                return self._start(event)
            if kind == "content_block_stop":
                return self._end(self._numbers[event["index"]], event)
            if kind == "message_start" and event["message"].get("content"):
                raise TypeError("a message that begins with content")
            if kind in ("message_start", "message_delta"):
                usage = event.get("message", event).get("usage") or {}
                self.usage |= {key: value for key, value in usage.items() if value is not None}
                self.stop_reason = event.get("delta", {}).get("stop_reason") or self.stop_reason
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"not an event of a message's stream: {error!r}") from None
        return []

    def close(self) -> list[Chunk]:
        """The finish, after the ends of any open blocks; nothing if the stream was cut."""
        if self.stop_reason is None:
            return []
        ends = [end for index in self.blocks for end in self._end(index, None)]
        calls = any(isinstance(incoming.block, ToolCall) for incoming in self.blocks.values())
        kind = _KINDS.get(str(self.stop_reason), "tool-calls" if calls else "stop")
        counts = {ours: self.usage.get(theirs) or 0 for theirs, ours in _USAGE_KEYS.items()}
        usage = [Usage(counts)] if self.usage else []
        return [*ends, *usage, provider_finish(kind, self.stop_reason)]

    def _start(self, event: Json) -> list[Chunk]:
        block = block_from_anthropic(event["content_block"])
        given = event["index"]
        is_taken = (
            given in self._numbers and self.blocks[self._numbers[given]].block.type != ABANDONED
        )
        if type(given) is not int or given < 0 or is_taken:
            raise TypeError(f"the index {given!r}")
        index = self._numbers[given] = len(self.blocks)
        self.blocks[index] = incoming = _Incoming(event, block)
        out: list[Chunk] = [BlockStart(index, block.type, {"upstream": index})]
        if isinstance(block, ToolCall):
            incoming.parts.append("" if block.arguments == "{}" else block.arguments)
            out.append(ToolCallDelta(index, block.id, incoming.parts[0], block.name))
        elif isinstance(block, Text | Reasoning) and block.text:
            incoming.parts.append(block.text)
            out.append(
                (TextDelta if isinstance(block, Text) else ReasoningDelta)(index, block.text)
            )
        return out

    def _delta(self, event: Json) -> list[Chunk]:
        index = self._numbers[event["index"]]
        delta = event["delta"]
        incoming = self.blocks[index]
        block = incoming.block
        kind, key = _DELTAS.get(block.type, ("", ""))
        if delta["type"] != kind:
            incoming.others.append(event)
            return []
        if not isinstance(text := delta[key], str):
            raise TypeError(f"{key} is not text")
        incoming.parts.append(text)
        self.unusual = event if len(event) > 3 or len(delta) > 2 else None
        if isinstance(block, ToolCall):
            return [ToolCallDelta(index, block.id, text)]
        return [(TextDelta if isinstance(block, Text) else ReasoningDelta)(index, text)]

    def _end(self, index: int, event: Json | None) -> list[Chunk]:
        incoming = self.blocks[index]
        if incoming.ended:
            return []
        incoming.ended = True
        if event and event.get(ABANDONED):
            incoming.block = Opaque(ABANDONED)
            return [BlockEnd(index, incoming.block, event)]
        return [BlockEnd(index, incoming.whole(), event)]


class AnthropicEncoder:
    """Turns chunks back into events. Clients expect one block at a time, numbered from 0.

    A chunk that nothing changed gives an event equal to the one that it came from.
    """

    def __init__(self, decoder: AnthropicDecoder, shows_made_thinking: bool = True) -> None:
        self._shows_made_thinking = shows_made_thinking
        self.decoder = decoder
        """Replace it to carry on the same stream with another upstream reply."""
        self._position = -1
        self._open: int | None = None
        self._source: _Incoming | None = None
        self._sources: dict[int, _Incoming] = {}
        self._calls: dict[str, int] = {}
        self._made_thinking = False

    def encode(self, chunks: Iterable[Chunk]) -> list[Json]:
        out: list[Json] = []
        for chunk in chunks:
            if isinstance(chunk, Delta):
                self._delta(chunk, out)
            elif isinstance(chunk, BlockStart) and chunk.extra:
                # A block that a stage made waits for its first delta, and so does a call.
                self._sources[chunk.index] = source = self.decoder.blocks[chunk.extra["upstream"]]
                if chunk.block_type != "tool-call":
                    self._start(
                        chunk.index, block_from_anthropic(source.start["content_block"]), out
                    )
            elif isinstance(chunk, BlockEnd) and chunk.index == self._open:
                out += self.end_block(chunk.extra)
        self._relay_others(out)
        return out

    def end_block(self, original: Json | None = None) -> list[Json]:
        if self._open is None:
            return []
        out: list[Json] = []
        self._relay_others(out, ending=True)
        # Thinking that was cut short has no signature yet, and is no more the provider's than ours.
        is_cut = (
            self._source and isinstance(self._source.block, Reasoning) and not self._source.ended
        )
        if self._made_thinking or is_cut:
            out.append(self._event({"type": "signature_delta", "signature": MADE_SIGNATURE}))
        self._open = self._source = None
        out.append((original or {"type": "content_block_stop"}) | {"index": self._position})
        if original and original.get(ABANDONED):
            self._position -= 1
        return out

    def _start(self, index: int, block: Block, out: list[Json]) -> None:
        out += self.end_block()
        self._position += 1
        self._open, self._source = index, self._sources.pop(index, None)
        start = self._source.start if self._source else {"type": "content_block_start"}
        raw = self._source.start["content_block"] if self._source else block_to_anthropic(block)
        self._made_thinking = isinstance(block, Reasoning) and not self._source
        if isinstance(block, ToolCall):
            self._calls[block.id] = self._position
            raw = raw | {"id": block.id, "name": block.name, "input": {}}
        elif isinstance(block, Text | Reasoning):
            raw = raw | {_DELTAS[block.type][1]: ""}
        out.append(start | {"index": self._position, "content_block": raw})
        self._relay_others(out)

    def _delta(self, delta: Delta, out: list[Json]) -> None:
        kind, key = _DELTAS[delta.kind]
        if isinstance(delta, ToolCallDelta):
            text = delta.arguments_delta
            if delta.index != self._open and (delta.name or delta.id not in self._calls):
                self._start(delta.index, ToolCall(delta.id, delta.name or "", ""), out)
                if not text:
                    return
            position = self._calls.get(delta.id, self._position)
        else:
            text = delta.text
            if delta.index != self._open:
                if delta.kind == "reasoning" and not self._shows_made_thinking:
                    return
                empty = Text("") if delta.kind == "text" else Reasoning("", {"signature": ""})
                self._start(delta.index, empty, out)
            position = self._position
        event = self._event({"type": kind, key: text}) | {"index": position}
        if (unusual := self.decoder.unusual) and unusual["delta"]["type"] == kind:
            event = unusual | event | {"delta": unusual["delta"] | event["delta"]}
        out.append(event)

    def _relay_others(self, out: list[Json], ending: bool = False) -> None:
        """A signature waits for the block's end, as a stage may still hold some of the text."""
        source = self._source
        if source and (ending or not isinstance(source.block, Reasoning)):
            out += [event | {"index": self._position} for event in source.others[source.relayed :]]
            source.relayed = len(source.others)

    def _event(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._position, "delta": delta}


def stop_reason(finish: Finish) -> str:
    return original_reason(finish) or _REASONS.get(finish.kind, "end_turn")


def message_to_chunks(raw: Any) -> list[Chunk]:
    """A whole message, as the stream that it would have been."""
    if not isinstance(raw, dict):
        raise InputError("a message must be an object")
    decoder, chunks = AnthropicDecoder(), list[Chunk]()
    for index, block in enumerate(content_blocks(raw.get("content"))):
        start = {"type": "content_block_start", "index": index, "content_block": block}
        chunks += decoder.feed(start) + decoder.feed({"type": "content_block_stop", "index": index})
    decoder.stop_reason = raw.get("stop_reason") or "end_turn"
    decoder.usage = raw["usage"] if isinstance(raw.get("usage"), dict) else {}
    return chunks + decoder.close()


def message_with(raw: Json, blocks: Sequence[Block], finish: Finish) -> Json:
    """The message `raw` with other content."""
    content = [block_to_anthropic(block) for block in blocks]
    return raw | {"content": content, "stop_reason": stop_reason(finish)}
