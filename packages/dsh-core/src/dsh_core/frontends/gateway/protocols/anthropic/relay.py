"""Relays Anthropic messages."""

import secrets
from collections import deque
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import Step
from dsh_core.formats.anthropic_stream import (
    ABANDONED,
    AnthropicDecoder,
    AnthropicEncoder,
    message_to_chunks,
    message_with,
    stop_reason,
)
from dsh_core.formats.sse import ServerEvent, write_event
from dsh_core.frontends.gateway.protocols.relay import Relay, summed, usage_to_report
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Reasoning

_LATE_EVENTS = 16
_BLOCK_EVENTS = ("content_block_delta", "content_block_start", "content_block_stop")
_INPUT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_OUTPUT_KEYS = ("output_tokens", "output_tokens_details", "server_tool_use")


class AnthropicRelay(Relay):
    keep_alive = write_event(b'{"type": "ping"}', "ping")

    def __init__(self, request: ClientRequest) -> None:
        super().__init__(request)
        self._decoder = AnthropicDecoder()
        # Claude refuses a signature that it did not make, so the client must never hold one.
        self._shows_made_thinking = not request.signs_reasoning
        self._encoder = AnthropicEncoder(self._decoder, self._shows_made_thinking)
        self._earlier_usage: Json = {}
        self._container: str | None = None
        self._opened = False
        self._ending: list[tuple[Json | None, bytes]] = []
        """`message_delta` and all after it, kept until the plugins have had their say."""
        self._late: deque[tuple[Json, bytes]] = deque(maxlen=_LATE_EVENTS)
        """The latest events that gave no output yet, such as a signature."""
        self._behind: list[bytes] = []
        """Other events that came after those, and keep their place."""

    def begin(self, step: Step) -> None:
        super().begin(step)
        self._write(self._encoder.end_block())
        self._earlier_usage = summed(self._earlier_usage, self._decoder.usage)
        self._decoder = self._encoder.decoder = AnthropicDecoder()
        self._ending = []
        self._late.clear()
        self._behind = []

    def feed(self, event: ServerEvent) -> None:
        if self.step.stopped and self._decoder.is_thinking:
            return  # The client's copy is cut here, so a signature that follows would not fit it.
        raw = load_json(event.data) if event.data else None
        kind = raw.get("type") if isinstance(raw, dict) else None
        self.ended = kind in ("message_stop", "error")
        try:
            decoded = self._decoder.feed(raw) if raw and kind and not self.unreadable else []
        except InputError:
            self.give_up_reading()
        if self.unreadable:
            self.out.append(event.raw)
        elif raw and kind in _BLOCK_EVENTS:
            self._late.append((raw, event.raw))
            self.send(self.through(decoded))
        elif self._ending or self.ended or kind == "message_delta":
            self._ending.append((raw if kind == "message_delta" else None, event.raw))
            if kind == "error":
                self._decoder.stop_reason = None
                self.error = raw
            elif raw and kind == "message_delta":
                self._note_container(raw.get("delta"))
        elif raw and kind == "message_start":
            self._note_container(raw.get("message"))
            self.out += [] if self._opened else [event.raw]
            self._opened = True
        else:
            (self._behind if self._late else self.out).append(event.raw)

    def closing(self) -> list[Chunk]:
        return [] if self.unreadable else self._decoder.close()

    def send(self, chunks: Sequence[Chunk]) -> None:
        self._write(self._encoder.encode(chunks))

    def end(self, finish: Finish) -> None:
        self._write(self._encoder.end_block())
        self.out += self._behind
        reason = stop_reason(finish)
        if not self._decoder.stop_reason:  # The gateway ends it, and not the provider.
            usage = {"output_tokens": 0} | self._usage()
            delta = {"stop_reason": reason, "stop_sequence": None}
            self.out.append(_frame({"type": "message_delta", "delta": delta, "usage": usage}))
            self.out.append(_frame({"type": "message_stop"}))
            return
        for raw, frame in self._ending:
            sent = raw
            if sent and sent.get("delta", {}).get("stop_reason") not in (None, reason):
                sent = sent | {"delta": sent["delta"] | {"stop_reason": reason}}
            if sent and self._earlier_usage:
                sent = sent | {"usage": self._usage()}
            self.out.append(frame if sent is raw or not sent else _frame(sent))

    def fail(self, error: Json) -> None:
        self.out += self._behind + [frame for _, frame in self._ending]
        if not self.ended:
            self.out.append(_frame(error | {"type": "error"}))

    def read_whole(self, raw: Any) -> list[Chunk]:
        chunks = message_to_chunks(raw)
        self._decoder.usage = raw.get("usage") or {}
        self._note_container(raw)
        return chunks

    def write_whole(self, raw: Json, rounds: Sequence[Sequence[Block]], finish: Finish) -> Json:
        blocks = [block for blocks in rounds for block in blocks if self._is_shown(block)]
        usage = {"usage": self._usage()} if self._earlier_usage else {}
        return message_with(raw, blocks, finish) | usage

    def opening(self) -> Json:
        return {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": self.request.model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def take_over(self) -> None:
        self._decoder.stop_reason = None
        self._ending = []
        self.ended = False
        if not self._opened:
            self.out.append(_frame({"type": "message_start", "message": self.opening()}))

    def for_history(self, reply: Message) -> Message:
        return replace(reply, content=tuple(b for b in reply.content if b.type != ABANDONED))

    def carried_over(self) -> Json:
        """Code that the provider ran in one round left its files in this container."""
        if self._container is None:
            return {}
        given = self.request.body.get("container")
        container = given | {"id": self._container} if isinstance(given, dict) else self._container
        return {"container": container}

    def _note_container(self, holder: Any) -> None:
        container = holder.get("container") if isinstance(holder, dict) else None
        if isinstance(container, dict) and container.get("id"):
            self._container = container["id"]

    def _is_shown(self, block: Block) -> bool:
        is_made = isinstance(block, Reasoning) and block.replay is None
        return self._shows_made_thinking or not is_made

    def _usage(self) -> Json:
        """The client has the first round's input counts, and each of them must be overwritten."""
        earlier = {key: 0 for key in _INPUT_KEYS if key in self._earlier_usage}
        last = earlier | self._decoder.usage
        return usage_to_report(self._earlier_usage, last, _OUTPUT_KEYS)

    def _write(self, events: Sequence[Json]) -> None:
        for event in events:
            frame = next((frame for raw, frame in self._late if raw == event), None)
            self.out += [frame or _frame(event), *self._behind]
            self._behind = []
        if events:
            self._late.clear()


def _frame(event: Json) -> bytes:
    return write_event(dump_json(event), event["type"])
