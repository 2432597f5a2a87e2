"""Relays chat completions."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_encoder import OpenAIEncoder, completion_with
from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.formats.sse import ServerEvent, write_event
from dsh_core.frontends.gateway.containment import Watchdog
from dsh_core.frontends.gateway.relay import Relay, add_usage
from dsh_core.model.chunks import Chunk, Finish, TextDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Reasoning, Text
from dsh_core.runtime.steps.pipeline import Pipeline


class OpenAIRelay(Relay):
    keep_alive = b": keep-alive\n\n"

    def __init__(self, watchdog: Watchdog) -> None:
        super().__init__(watchdog)
        self._decoder = OpenAIDecoder()
        self._encoder = OpenAIEncoder(self._decoder)
        self._id: Any = None
        self._ending: list[tuple[Json | None, bytes]] = []
        """The finishing chunk and all after it, kept until the plugins have had their say."""

    def begin(self, pipeline: Pipeline, own_tools: frozenset[str], one_text: bool) -> None:
        super().begin(pipeline, own_tools, one_text)
        self._earlier_usage = add_usage(self._earlier_usage, self._decoder.usage)
        self._decoder = self._encoder.decoder = OpenAIDecoder()
        self._ending = []
        self._needs_gap = bool(self._text)

    def interpret(self, event: ServerEvent) -> None:
        data = event.data.rstrip()
        if not data or self.unreadable or data == b"[DONE]":
            self.ended = data == b"[DONE]"
            self._pass(None, event.raw)
            return
        raw = load_json(data)
        if type(raw) is not dict or not raw.get("choices"):
            self._other(raw, event)
            return
        try:
            decoded = self._decoder.feed(raw)
        except InputError:
            self.release_held()
            self.unreadable = True
            self._pass(None, event.raw)
            return
        out, chunk = self.through(decoded), raw
        if self.rounds > 1:
            chunk, out = self._continuing(raw), self._after_gap(out)
        else:
            self._id = raw.get("id")
        if self._ending and not decoded:
            self._ending.append((chunk, event.raw if chunk is raw else _frame(chunk)))
            return
        for sent in self._encoder.relay(chunk, decoded, out):
            self.out.append(event.raw if sent is raw else _frame(sent))
        if self._decoder.finish_reason and not self._ending:
            self._ending.append((chunk, event.raw if chunk is raw else _frame(chunk)))

    def parts_of(self, index: int) -> list[str]:
        return self._decoder.prose_parts

    def closing(self) -> list[Chunk]:
        return [] if self.unreadable else self._decoder.close()

    def encode(self, chunks: Sequence[Chunk]) -> None:
        self.out += map(_frame, self._encoder.encode(self._after_gap(chunks)))

    def end(self, finish: Finish) -> None:
        for raw, frame in self._ending:
            sent = raw
            if raw and raw.get("choices") and raw["choices"][0].get("finish_reason"):
                sent = self._encoder.finish(finish, raw)
            if sent and sent.get("usage") and self._earlier_usage:
                sent = sent | {"usage": add_usage(self._earlier_usage, sent["usage"])}
            self.out.append(frame if sent is raw or not sent else _frame(sent))

    def fail(self, error: Json) -> None:
        self.out += [frame for _, frame in self._ending]
        if not self.ended:
            self.out.append(_frame(error))

    def read_whole(self, raw: Any) -> list[Chunk]:
        return self._decoder.feed_whole(raw)

    def write_whole(self, raw: Json, finish: Finish) -> Json:
        whole = completion_with(raw, self.blocks, finish)
        usage = {"usage": add_usage(self._earlier_usage, self._decoder.usage)}
        return whole | usage if self._earlier_usage else whole

    def between_rounds(self, blocks: Sequence[Block]) -> list[Block]:
        return [Text("\n\n")] if any(isinstance(block, Text) for block in blocks) else []

    def for_history(self, reply: Message) -> Message:
        """A server that sent no reasoning field may well refuse one."""
        sent = next((b for b in self.upstream_blocks() if isinstance(b, Reasoning)), None)
        extra = sent.extra if sent else {"fields": []}
        blocks = (replace(b, extra=extra) if isinstance(b, Reasoning) else b for b in reply.content)
        return self._decoder.for_history(replace(reply, content=tuple(blocks)))

    def _other(self, raw: Any, event: ServerEvent) -> None:
        """Usage, an error, or an event that we do not know."""
        if not isinstance(raw, dict):
            self._pass(None, event.raw)
        elif raw.get("error"):
            self._decoder.finish_reason, self.ended = None, True
            self._ending.append((None, event.raw))
        else:
            self._decoder.feed(raw)
            chunk = raw | {"id": self._id} if self.rounds > 1 and "id" in raw else raw
            self._pass(chunk, event.raw if chunk is raw else _frame(chunk))

    def _pass(self, raw: Json | None, frame: bytes) -> None:
        if self._ending or self.ended:
            self._ending.append((raw, frame))
        else:
            self.out.append(frame)

    def _continuing(self, raw: Json) -> Json:
        """A later round's chunk as part of the first: clients would join two roles into one."""
        choice = raw["choices"][0]
        delta = other_fields(choice.get("delta") or {}, "role") or {}
        return raw | {"id": self._id, "choices": [choice | {"delta": delta}]}

    def _after_gap(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """All rounds share one text, so each begins a paragraph."""
        out = list(chunks)
        for at, chunk in enumerate(out):
            if self._needs_gap and isinstance(chunk, TextDelta):
                out[at], self._needs_gap = replace(chunk, text="\n\n" + chunk.text), False
        return out


def _frame(chunk: Json) -> bytes:
    return write_event(dump_json(chunk))
