"""Relays chat completions."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import Step
from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_encoder import OpenAIEncoder, completion_with
from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.formats.sse import ServerEvent, write_event
from dsh_core.frontends.gateway.protocols.relay import Relay, summed, usage_to_report
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.model.chunks import Chunk, Finish, TextDelta
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.messages import Block, Message, Reasoning, Text

_OUTPUT_KEYS = ("completion_tokens", "completion_tokens_details", "cost", "cost_details")
_DONE = b"[DONE]"


class OpenAIRelay(Relay):
    keep_alive = b": keep-alive\n\n"

    def __init__(self, request: ClientRequest) -> None:
        super().__init__(request)
        self._decoder = OpenAIDecoder()
        self._encoder = OpenAIEncoder(self._decoder)
        self._earlier_usage: Json = {}
        self._earlier_signed: dict[str, list[Any]] = {}
        self._is_done = False
        self._opened = False
        self._continues = False
        """An earlier reply has opened the client's stream, under `_id`."""
        self._id: Any = None
        self._needs_gap = False
        self._ending: list[tuple[Json | None, bytes]] = []
        """The finishing chunk and all after it, kept until the plugins have had their say."""

    def begin(self, step: Step) -> None:
        super().begin(step)
        self._earlier_usage = summed(self._earlier_usage, self._decoder.usage)
        for name, blocks in self._decoder.signed.items():
            self._earlier_signed.setdefault(name, []).extend(blocks)
        self._decoder = self._encoder.decoder = OpenAIDecoder()
        self._ending = []
        self._is_done = False
        self._continues = self._opened
        self._needs_gap = any(map(_has_text, step.shown_rounds))

    def feed(self, event: ServerEvent) -> None:
        data = event.data.rstrip()
        if not data or self.unreadable or data == _DONE:
            self.ended = self._is_done = data == _DONE
            self._pass(None, event.raw)
            return
        raw = load_json(data)
        if type(raw) is not dict or not raw.get("choices"):
            self._other(raw, event)
            return
        try:
            decoded = self._decoder.feed(raw)
        except InputError:
            self.give_up_reading()
            self._pass(None, event.raw)
            return
        out = self.through(decoded)
        chunk = raw
        if self._continues:
            chunk = self._continuing(raw)
            out = self._after_gap(out)
        else:
            self._id = raw.get("id")
            self._opened = True
        if self._ending and not decoded:
            self._ending.append((chunk, event.raw if chunk is raw else _frame(chunk)))
            return
        for sent in self._encoder.relay(chunk, decoded, out):
            self.out.append(event.raw if sent is raw else _frame(sent))
        if self._decoder.finish_reason and not self._ending:
            self._ending.append((chunk, event.raw if chunk is raw else _frame(chunk)))

    def closing(self) -> list[Chunk]:
        if self.unreadable:
            return []
        if self._is_done and not self._decoder.finish_reason:
            self._decoder.imply_finish()
        return self._decoder.close()

    def send(self, chunks: Sequence[Chunk]) -> None:
        self.out += map(_frame, self._encoder.encode(self._after_gap(chunks)))

    def end(self, finish: Finish) -> None:
        if not self._decoder.finish_reason:  # The gateway ends it, and not the provider.
            self.out += [_frame(self._encoder.finish(finish)), write_event(_DONE)]
            return
        for raw, frame in self._ending:
            sent = raw
            if raw and raw.get("choices") and raw["choices"][0].get("finish_reason"):
                sent = self._encoder.finish(finish, raw)
            if sent and sent.get("usage") and self._earlier_usage:
                sent = sent | {"usage": self._usage(sent["usage"])}
            self.out.append(frame if sent is raw or not sent else _frame(sent))

    def fail(self, error: Json) -> None:
        self.out += [frame for _, frame in self._ending]
        if not self.ended:
            self.out.append(_frame(error))

    def read_whole(self, raw: Any) -> list[Chunk]:
        return self._decoder.feed_whole(raw)

    def write_whole(self, raw: Json, rounds: Sequence[Sequence[Block]], finish: Finish) -> Json:
        blocks: list[Block] = []
        for later in rounds:
            needs_gap = _has_text(blocks) and _has_text(later)
            blocks += [Text("\n\n"), *later] if needs_gap else later
        whole = completion_with(raw, blocks, finish)
        if self._earlier_signed:
            choice = whole["choices"][0]
            last = self._decoder.signed
            signed = {k: items + last.get(k, []) for k, items in self._earlier_signed.items()}
            whole = whole | {"choices": [choice | {"message": choice["message"] | signed}]}
        if self._earlier_usage:
            whole = whole | {"usage": self._usage(self._decoder.usage or {})}
        return whole

    def opening(self) -> Json:
        message = {"role": "assistant", "content": ""}
        return {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self.request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        }

    def take_over(self) -> None:
        self._decoder.finish_reason = None
        self._ending = []
        self.ended = False
        if not self._opened:
            choice = {"index": 0, "delta": {"role": "assistant"}, "finish_reason": None}
            head = other_fields(self.opening(), "usage") or {}
            chunk = head | {"object": "chat.completion.chunk", "choices": [choice]}
            self.out += map(_frame, self._encoder.relay(chunk, [], []))

    def for_history(self, reply: Message) -> Message:
        """A server that sent no reasoning field may well refuse one."""
        fields = self._decoder.reasoning_fields
        extra = None if fields == ["reasoning_content"] else {"fields": fields}
        blocks = (replace(b, extra=extra) if isinstance(b, Reasoning) else b for b in reply.content)
        return self._decoder.for_history(replace(reply, content=tuple(blocks)))

    def _usage(self, last: Json) -> Json:
        usage = usage_to_report(self._earlier_usage, last, _OUTPUT_KEYS)
        earlier_output = self._earlier_usage.get("completion_tokens")
        if "total_tokens" in last:
            usage["total_tokens"] = summed(earlier_output, last["total_tokens"])
        return usage

    def _other(self, raw: Any, event: ServerEvent) -> None:
        """Usage, an error, or an event that we do not know."""
        if not isinstance(raw, dict):
            self._pass(None, event.raw)
        elif raw.get("error"):
            self._decoder.finish_reason = None
            self.ended = True
            self.error = raw
            self._ending.append((None, event.raw))
        else:
            self._decoder.feed(raw)
            chunk = raw | {"id": self._id} if self._continues and "id" in raw else raw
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
                out[at] = replace(chunk, text="\n\n" + chunk.text)
                self._needs_gap = False
        return out


def _has_text(blocks: Sequence[Block]) -> bool:
    return any(isinstance(block, Text) for block in blocks)


def _frame(chunk: Json) -> bytes:
    return write_event(dump_json(chunk))
