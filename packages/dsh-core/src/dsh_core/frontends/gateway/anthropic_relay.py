"""Relays Anthropic messages."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from dsh_core.formats.anthropic_stream import (
    AnthropicDecoder,
    AnthropicEncoder,
    message_to_chunks,
    message_with,
    stop_reason,
)
from dsh_core.formats.sse import ServerEvent, write_event
from dsh_core.frontends.gateway.containment import Watchdog
from dsh_core.frontends.gateway.relay import Relay, add_usage
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.runtime.steps.pipeline import Pipeline

_LATE_EVENTS = 16
_BLOCK_EVENTS = ("content_block_delta", "content_block_start", "content_block_stop")


class AnthropicRelay(Relay):
    keep_alive = write_event(b'{"type": "ping"}', "ping")

    def __init__(self, watchdog: Watchdog) -> None:
        super().__init__(watchdog)
        self._decoder = AnthropicDecoder()
        self._encoder = AnthropicEncoder(self._decoder)

    def begin(self, pipeline: Pipeline, own_tools: frozenset[str], one_text: bool) -> None:
        super().begin(pipeline, own_tools, one_text)
        self._write(self._encoder.end_block())
        self._earlier_usage = add_usage(self._earlier_usage, self._decoder.usage)
        self._decoder = self._encoder.decoder = AnthropicDecoder()
        self._ending: list[tuple[Json | None, bytes]] = []
        """`message_delta` and all after it, kept until the plugins have had their say."""
        self._late: deque[tuple[Json, bytes]] = deque(maxlen=_LATE_EVENTS)
        """The latest events that gave no output yet, such as a signature."""
        self._behind: list[bytes] = []
        """Other events that came after those, and keep their place."""

    def interpret(self, event: ServerEvent) -> None:
        raw = load_json(event.data) if event.data else None
        kind = raw.get("type") if isinstance(raw, dict) else None
        self.ended = kind in ("message_stop", "error")
        try:
            decoded = self._decoder.feed(raw) if raw and kind and not self.unreadable else []
        except InputError:
            self.release_held()
            self.unreadable = True
        if self.unreadable:
            self.out.append(event.raw)
        elif raw and kind in _BLOCK_EVENTS:
            self._late.append((raw, event.raw))
            self.send(self.through(decoded))
        elif self._ending or self.ended or kind == "message_delta":
            self._ending.append((raw if kind == "message_delta" else None, event.raw))
            if kind == "error":
                self._decoder.stop_reason = None
        elif kind != "message_start" or self.rounds == 1:
            (self._behind if self._late else self.out).append(event.raw)

    def parts_of(self, index: int) -> list[str]:
        return self._decoder.blocks[index].parts

    def closing(self) -> list[Chunk]:
        return [] if self.unreadable else self._decoder.close()

    def encode(self, chunks: Sequence[Chunk]) -> None:
        self._write(self._encoder.encode(chunks))

    def end(self, finish: Finish) -> None:
        self._write(self._encoder.end_block())
        self.out += self._behind
        reason = stop_reason(finish)
        for raw, frame in self._ending:
            sent = raw
            if sent and sent.get("delta", {}).get("stop_reason") not in (None, reason):
                sent = sent | {"delta": sent["delta"] | {"stop_reason": reason}}
            if sent and self._earlier_usage:
                sent = sent | {"usage": add_usage(self._earlier_usage, self._decoder.usage)}
            self.out.append(frame if sent is raw or not sent else _frame(sent))

    def fail(self, error: Json) -> None:
        self.out += self._behind + [frame for _, frame in self._ending]
        if not self.ended:
            self.out.append(_frame(error | {"type": "error"}))

    def read_whole(self, raw: Any) -> list[Chunk]:
        chunks = message_to_chunks(raw)
        self._decoder.usage = raw.get("usage") or {}
        return chunks

    def write_whole(self, raw: Json, finish: Finish) -> Json:
        usage = {"usage": add_usage(self._earlier_usage, self._decoder.usage)}
        return message_with(raw, self.blocks, finish) | (usage if self._earlier_usage else {})

    def _write(self, events: Sequence[Json]) -> None:
        for event in events:
            frame = next((frame for raw, frame in self._late if raw == event), None)
            self.out += [frame or _frame(event), *self._behind]
            self._behind = []
        if events:
            self._late.clear()


def _frame(event: Json) -> bytes:
    return write_event(dump_json(event), event["type"])
