"""Relays responses of the Responses API."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import Step
from dsh_core.formats.responses_encoder import ResponsesEncoder
from dsh_core.formats.responses_events import EventWriter
from dsh_core.formats.responses_items import COMPACTIONS, is_for_client, parts_of
from dsh_core.formats.responses_stream import ITEM_ADDED, Event, Incoming, ResponsesDecoder
from dsh_core.formats.sse import ServerEvent, write_event
from dsh_core.frontends.gateway.protocols.relay import Relay
from dsh_core.frontends.gateway.protocols.responses.envelope import Envelope, with_finish
from dsh_core.frontends.gateway.protocols.responses.replies import (
    stale_item_ids,
    whole_output,
    with_followers,
)
from dsh_core.frontends.gateway.protocols.responses.request import ResponsesRequest
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, load_json
from dsh_core.model.messages import Block, Message

_OPENINGS = frozenset({"response.created", "response.queued", "response.in_progress"})
_ENDINGS = frozenset({"response.completed", "response.incomplete", "response.failed", "error"})
_DONE = b"[DONE]"
_HARMLESS_CALLS = ("tool_search_call", "mcp_approval_request")
_GAPS = {"max-tokens": "", "stop": "\n\n"}
"""By how a reply ended, what stands between its text and that of the round that continues it."""


class ResponsesRelay(Relay):
    keep_alive = b": keep-alive\n\n"
    request: ResponsesRequest

    def __init__(self, request: ResponsesRequest) -> None:
        super().__init__(request)
        if request.is_from_codex:  # Its limit on silence counts events, and no comments.
            self.keep_alive = write_event(b'{"type": "keepalive"}', "keepalive")
        self._writer = EventWriter(self.out)
        # A provider that seals its reasoning refuses any other, so the client must never hold it.
        self._shows_made_reasoning = not request.signs_reasoning
        forms = request.declared.call_forms
        self._encoder = ResponsesEncoder(self._writer, forms, self._shows_made_reasoning)
        self._encoder.holds_reasoning = bool(request.tools) and request.expects_seals
        self._encoder.streams_summaries = request.is_from_codex
        self._envelope = Envelope(request)
        self._count = 0
        self._head: Json | None = None
        """The response with which the client's stream began."""
        self._whole_id: Any = None
        """The id that a client gets if it does not stream."""
        self._continues = False
        """An earlier reply has opened the client's stream."""
        self._gaps: dict[int, str] = {}
        """For each round that continues an answer, counted from 1. See `_GAPS`."""
        self._earlier_items: list[Incoming] = []
        self._done_frame = b""
        self._closing: list[Chunk] = []
        self._ending: list[Event] = []
        """The provider's last events, kept until the plugins have had their say."""

    @property
    def _decoder(self) -> ResponsesDecoder:
        return self._encoder.decoder

    def begin(self, step: Step) -> None:
        super().begin(step)
        self._envelope.begin_round(step, self._decoder.usage)
        self._earlier_items += self._decoder.items
        last = self._closing[-1] if self._closing else None
        if isinstance(last, Finish) and last.kind in _GAPS:
            self._gaps[step.round] = _GAPS[last.kind]
        self._encoder.begin_round(self._gaps.get(step.round))
        self._continues = self._head is not None
        self._closing = []
        self._ending = []

    def feed(self, event: ServerEvent) -> None:
        data: Any = load_json(event.data) if event.data not in (b"", _DONE) else None
        is_object = type(data) is dict
        kind = str(data.get("type") or (data.get("error") and "error")) if is_object else ""
        if self.unreadable or not is_object:
            self.ended = kind in _ENDINGS and kind != "error"
            self.out.append(event.raw)
            return
        number = self._count
        self._count += 1
        try:
            if kind in _OPENINGS or kind in _ENDINGS:
                self._lifecycle(kind, Event(data, event.raw, number))
                return
            decoded = self._decoder.feed(data, event.raw, number)
        except InputError:
            self.give_up_reading()
            self._encoder.forward_rest()
            self._writer.forward_waiting()
            self.out.append(event.raw)
            return
        if decoded is None:
            self._writer.waiting.append(Event(data, event.raw, number))
        elif kind.startswith("response.output_item."):
            self._check_for_required_plugin([data.get("item")])
            if kind == ITEM_ADDED:
                self._encoder.expect_item()
        if decoded:
            self._encoder.encode(self.through(decoded))
        else:
            self._encoder.forward_unread()
        if self._writer.waiting and not self._encoder.is_holding:
            self._writer.forward_waiting()

    def feed_late(self, event: ServerEvent) -> None:
        if event.data == _DONE:  # Some servers add it, as in Chat Completions.
            self._done_frame = event.raw

    def closing(self) -> list[Chunk]:
        return [] if self.unreadable else self._closing

    def send(self, chunks: Sequence[Chunk]) -> None:
        self._encoder.encode(chunks)

    def end(self, finish: Finish) -> None:
        self._encoder.close()
        given = self._ending[-1].data["response"] if self._ending else self._head or {}
        response = self._final(with_finish(given, finish))
        if self._ending and response.get("status") == given.get("status"):
            self._forward(self._ending[-1], response)
        else:  # The gateway ends it, and not the provider.
            kind = f"response.{response.get('status', 'completed')}"
            self._writer.write({"type": kind, "response": response})
        self.out.append(self._done_frame)

    def fail(self, error: Json) -> None:
        if self.unreadable and self.ended:
            return
        self._encoder.break_off()
        if self.error:
            for event in self._ending:
                response = event.data.get("response")
                self._forward(event, self._final(response) if type(response) is dict else response)
            return
        # Some clients read only the first of these events, and Codex only the second.
        given = error["error"] if isinstance(error["error"], dict) else {"message": error["error"]}
        code = given.get("code") or "server_error"  # After this one, Codex asks again.
        said = {"code": str(code), "message": str(given.get("message"))}
        self._open()
        self._writer.write({"type": "error", **said, "param": None, "error": given})
        failed = (self._head or {}) | {"status": "failed", "error": said}
        self._writer.write({"type": "response.failed", "response": self._final(failed)})

    def read_whole(self, raw: Any) -> list[Chunk]:
        if not isinstance(raw, dict) or not isinstance(raw.get("output"), list):
            raise InputError("a response must be an object with an output")
        self._whole_id = raw.get("id")
        if self.request.returns_history:  # Only the summary in it is the model's.
            items = parts_of(raw["output"])
            raw = raw | {"output": [item for item in items if item.get("type") in COMPACTIONS]}
        self._closing = self._decoder.close(raw)
        self._check_for_required_plugin(raw["output"])
        return self._closing

    def is_as_sent(self, raw: Json) -> bool:
        return super().is_as_sent(raw) and self._envelope.with_clients_settings(raw) == raw

    def write_whole(self, raw: Json, rounds: Sequence[Sequence[Block]], finish: Finish) -> Json:
        if self.request.returns_history:
            return raw
        items = [*self._earlier_items, *self._decoder.items]
        forms = self.request.declared.call_forms
        self._whole_id = raw.get("id")
        output = whole_output(rounds, self._gaps, items, forms, self._shows_made_reasoning)
        response = self._envelope.with_clients_settings(with_finish(raw, finish))
        return self._envelope.with_usage(response, self._decoder.usage, False) | {"output": output}

    def opening(self) -> Json:
        return self._envelope.own()

    def take_over(self) -> None:
        self._ending = []
        self.error = None
        self.ended = False
        self._open()

    def for_history(self, reply: Message) -> Message:
        blocks = with_followers(reply.content, self._decoder.items)
        if not self.request.asks_for_compaction:  # It comes back as a message of its own.
            blocks = tuple(block for block in blocks if block.type not in COMPACTIONS)
        return replace(reply, content=blocks)

    def stale_ids(self) -> list[str]:
        request = self.request
        if not request.is_stored or request.asks_for_compaction:
            return []
        response_id = self._head.get("id") if self._head else self._whole_id
        is_own = response_id == self._envelope.own_id or not self._closing
        is_providers = not (is_own or self._continues)
        if is_providers and self.step.is_as_sent and not request.was_changed:
            return []
        rounds = self.step.shown_rounds if self._closing else ()
        originals = [*self._earlier_items, *self._decoder.items]
        return [str(response_id), *stale_item_ids(rounds, originals, request.declared.call_forms)]

    def _lifecycle(self, kind: str, event: Event) -> None:
        response = event.data.get("response")
        if kind in _OPENINGS:
            if not isinstance(response, dict) or response.get("output"):
                raise InputError("a response must begin empty")
            if not self._continues:
                self._head = self._head or response
                self._forward(event, self._envelope.with_clients_settings(response))
            return
        self.ended = kind != "error"  # OpenAI follows an error with `response.failed`.
        if kind in ("error", "response.failed"):
            self.error = self.error or event.data
        elif not self.error and isinstance(response, dict):
            status = {"status": response.get("status") or kind.removeprefix("response.")}
            self._closing = self._decoder.close(response | status)
            self._check_for_required_plugin(response.get("output") or ())
        self._ending.append(event)

    def _forward(self, event: Event, response: Any) -> None:
        is_same = response == event.data.get("response")
        self._writer.forward(event, None if is_same else {"response": response})

    def _open(self) -> None:
        if self._head is None:
            self._head = self.opening() | {"status": "in_progress", "usage": None}
            self._writer.write({"type": "response.created", "response": self._head})

    def _final(self, response: Json) -> Json:
        """With the items that the client has got, under the id that it began with."""
        final = self._envelope.with_clients_settings(response)
        final = self._envelope.with_usage(final, self._decoder.usage, is_own=not self._ending)
        if self._continues and self._head:
            final["id"] = self._head.get("id")
        shown = [outgoing for outgoing in self._encoder.output if not outgoing.is_abandoned]
        is_whole = [outgoing.source for outgoing in shown] == self._decoder.items
        is_edited = any(outgoing.is_edited for outgoing in shown)
        # The provider's list may differ from its events, and plugins have judged only those.
        if not (is_whole and self._ending) or is_edited or self.step.fails_closed:
            final["output"] = [outgoing.item for outgoing in shown]
        return final

    def _check_for_required_plugin(self, items: Sequence[Any]) -> None:
        """No plugin sees a call of a built-in tool, such as `shell`, as a call."""
        for item in items:
            waits = isinstance(item, dict) and is_for_client(item)
            if waits and item.get("type") not in _HARMLESS_CALLS:
                self.check_may_pass_unread()
