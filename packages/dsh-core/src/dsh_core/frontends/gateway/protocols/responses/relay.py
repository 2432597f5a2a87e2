"""Relays responses of the Responses API."""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import Step
from dsh_core.formats.responses_encoder import ResponsesEncoder
from dsh_core.formats.responses_events import EventWriter
from dsh_core.formats.responses_items import COMPACTIONS, is_for_client, parts_of
from dsh_core.formats.responses_stream import ITEM_ADDED, Event, Incoming, ResponsesDecoder
from dsh_core.formats.responses_tools import without_tools
from dsh_core.formats.sse import ServerEvent
from dsh_core.frontends.gateway.protocols.relay import Relay, summed, usage_to_report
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
_OUTPUT_KEYS = ("output_tokens", "output_tokens_details", "cost", "cost_details")
_HARMLESS_CALLS = ("tool_search_call", "mcp_approval_request")
_NO_USAGE = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}


class ResponsesRelay(Relay):
    keep_alive = b": keep-alive\n\n"
    request: ResponsesRequest

    def __init__(self, request: ResponsesRequest) -> None:
        super().__init__(request)
        self._writer = EventWriter(self.out)
        # A provider that seals its reasoning refuses any other, so the client must never hold it.
        self._shows_made_reasoning = not request.signs_reasoning
        forms = request.declared.call_forms
        self._encoder = ResponsesEncoder(self._writer, forms, self._shows_made_reasoning)
        self._count = 0
        self._added_tools: set[str] = set()
        self._head: Json | None = None
        """The response with which the client's stream began."""
        self._done_frame = b""
        self._own_id = f"resp_{secrets.token_hex(24)}"
        self._whole_id: Any = None
        self._continues = False
        self._earlier_usage: Json = {}
        self._earlier_items: list[Incoming] = []
        self._closing: list[Chunk] = []
        self._ending: list[Event] = []
        """The provider's last events, kept until the plugins have had their say."""

    @property
    def _decoder(self) -> ResponsesDecoder:
        return self._encoder.decoder

    def begin(self, step: Step) -> None:
        super().begin(step)
        offered = {tool.name for tool in step.request.tools}
        self._added_tools |= offered - self.request.declared.schemas.keys()
        self._earlier_usage = summed(self._earlier_usage, self._decoder.usage)
        self._earlier_items += self._decoder.items
        last = self._closing[-1] if self._closing else None
        self._encoder.begin_round(isinstance(last, Finish) and last.kind == "max-tokens")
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
            self._check_for_required_plugin()
            if kind == ITEM_ADDED and len(self._decoder.items) > 1:
                self._encoder.close_answer()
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
        if self._ending:
            self._forward_lifecycle(self._ending[-1])
            self.out.append(self._done_frame)
            return
        response = self._final(self._own_ending(finish))  # The gateway ends it.
        self._writer.write({"type": f"response.{response['status']}", "response": response})

    def fail(self, error: Json) -> None:
        if self.unreadable and self.ended:
            return
        self._encoder.break_off()
        if self.error:
            for event in self._ending:
                self._forward_lifecycle(event)
            return
        # Some clients read only the first of these events, and Codex only the second.
        given = error["error"] if isinstance(error["error"], dict) else {"message": error["error"]}
        code = given.get("code") or "server_error"  # After this one, Codex asks again.
        said = {"code": str(code), "message": str(given.get("message"))}
        self._open()
        self._writer.write({"type": "error", **said, "param": None, "error": given})
        failed = self._own_ending(Finish()) | {"status": "failed", "error": said}
        self._writer.write({"type": "response.failed", "response": self._final(failed)})

    def read_whole(self, raw: Any) -> list[Chunk]:
        if not isinstance(raw, dict) or not isinstance(raw.get("output"), list):
            raise InputError("a response must be an object with an output")
        self._whole_id = raw.get("id")
        if self.request.returns_history:  # Only the summary in it is the model's.
            items = parts_of(raw["output"])
            raw = raw | {"output": [item for item in items if item.get("type") in COMPACTIONS]}
        self._closing = self._decoder.close(raw)
        self._check_for_required_plugin()
        return self._closing

    def is_as_sent(self, raw: Json) -> bool:
        return super().is_as_sent(raw) and not self._own_settings(raw)

    def write_whole(self, raw: Json, rounds: Sequence[Sequence[Block]], finish: Finish) -> Json:
        if self.request.returns_history:
            return raw
        items = [*self._earlier_items, *self._decoder.items]
        forms = self.request.declared.call_forms
        self._whole_id = raw.get("id")
        output = whole_output(rounds, items, forms, self._shows_made_reasoning)
        return raw | {"output": output} | self._own_settings(raw) | self._usage()

    def opening(self) -> Json:
        body = self.request.body
        return {
            "id": self._own_id,
            "object": "response",
            "created_at": int(time.time()),
            "model": self.request.model,
            "status": "completed",
            "output": [],
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "tool_choice": body.get("tool_choice") or "auto",
            "tools": body.get("tools") or [],
            "usage": _NO_USAGE,
        }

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
        is_providers = self._closing and response_id != self._own_id and not self._continues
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
                self._forward_lifecycle(event)
            return
        self.ended = kind != "error"  # OpenAI follows an error with `response.failed`.
        if kind in ("error", "response.failed"):
            self.error = self.error or event.data
        elif not self.error and isinstance(response, dict):
            status = {"status": response.get("status") or kind.removeprefix("response.")}
            self._closing = self._decoder.close(response | status)
            self._check_for_required_plugin()
        self._ending.append(event)

    def _forward_lifecycle(self, event: Event) -> None:
        given = event.data.get("response")
        response = given
        if isinstance(given, dict):
            is_opening = event.data.get("type") in _OPENINGS
            response = given | self._own_settings(given) if is_opening else self._final(given)
        self._writer.forward(event, None if response == given else {"response": response})

    def _open(self) -> None:
        if self._head is None:
            self._head = self.opening() | {"status": "in_progress", "usage": None}
            self._writer.write({"type": "response.created", "response": self._head})

    def _own_ending(self, finish: Finish) -> Json:
        ending = {"status": "completed", "usage": self._decoder.usage or _NO_USAGE}
        if finish.kind == "max-tokens":
            ending |= {
                "status": "incomplete",
                "incomplete_details": {"reason": "max_output_tokens"},
            }
        return (self._head or {}) | ending

    def _final(self, response: Json) -> Json:
        """With the items that the client has got, under the id that it began with."""
        final = response | self._own_settings(response) | self._usage()
        if self._continues and self._head:
            final["id"] = self._head.get("id")
        shown = self._encoder.output
        is_whole = [outgoing.source for outgoing in shown] == self._decoder.items
        if not (is_whole and self._ending) or any(outgoing.is_edited for outgoing in shown):
            final["output"] = [outgoing.item for outgoing in shown]
        return final

    def _own_settings(self, response: Json) -> Json:
        """A response repeats the request's settings, and the client must see its own."""
        body = self.request.body
        own: Json = {}
        if isinstance(tools := response.get("tools"), list):
            kept = without_tools(tools, self._added_tools)
            own |= {"tools": kept} if kept != tools else {}
        if response.get("tool_choice") == "none" != body.get("tool_choice") and self.request.tools:
            own["tool_choice"] = body.get("tool_choice") or "auto"
        return own

    def _usage(self) -> Json:
        earlier = self._earlier_usage
        if not earlier:
            return {}
        usage = usage_to_report(earlier, self._decoder.usage or _NO_USAGE, _OUTPUT_KEYS)
        if "total_tokens" in usage:
            usage["total_tokens"] = summed(earlier.get("output_tokens"), usage["total_tokens"])
        return {"usage": usage}

    def _check_for_required_plugin(self) -> None:
        """No plugin sees a call of a built-in tool, such as `shell`, as a call."""
        for incoming in self._decoder.items:
            if is_for_client(incoming.item) and incoming.type not in _HARMLESS_CALLS:
                self.check_may_pass_unread()
