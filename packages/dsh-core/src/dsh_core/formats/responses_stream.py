"""A response of the Responses API, streamed or whole, as the model's chunks."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from dsh_core.formats.openai_stream import provider_finish
from dsh_core.formats.responses_items import (
    CALL_FIELDS,
    CUSTOM_CALL,
    PART_SEPARATORS,
    block_from_item,
    escaped,
    is_for_client,
    is_plain_call,
    next_distance,
    text_of,
)
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    FinishKind,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    Usage,
)
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Opaque, ToolCall
from dsh_core.model.text import join_text

ITEM_ADDED = "response.output_item.added"
ITEM_DONE = "response.output_item.done"
_MALFORMED = (AttributeError, KeyError, TypeError)


class Channel(NamedTuple):
    """One kind of text in a stream, and the names that its events use."""

    item_type: str
    events: str
    field: str
    """Of the item. It holds the text, or a list of parts."""
    part_type: str = ""
    part_events: str = ""


CHANNELS = (
    Channel("message", "response.output_text", "content", "output_text", "response.content_part"),
    Channel(
        "reasoning",
        "response.reasoning_summary_text",
        "summary",
        "summary_text",
        "response.reasoning_summary_part",
    ),
    Channel(
        "reasoning", "response.reasoning_text", "content", "reasoning_text", "response.content_part"
    ),
    Channel("function_call", "response.function_call_arguments", "arguments"),
    Channel(CUSTOM_CALL, "response.custom_tool_call_input", "input"),
)
_BY_DELTA = {f"{channel.events}.delta": channel for channel in CHANNELS}


class Part(NamedTuple):
    """A place in an item that text streams into."""

    channel: Channel
    number: int = 0


class Event(Struct, frozen=True, gc=False):
    """One event, as it came."""

    data: Json
    frame: bytes
    number: int
    """Its place in the provider's stream."""
    text: str | None = None
    """What it adds to its block."""
    part: Part | None = None


@dataclass(slots=True, eq=False)
class Incoming:
    """One of the provider's items."""

    index: int
    type: str
    item: Json
    """As it was added, and once it is done, all of it."""
    distance: int
    """As for `block_from_item`."""
    is_unread: bool
    """No stage reads it, as with a hosted tool's."""
    events: deque[Event] = field(default_factory=deque)
    """Those that the client does not have yet."""
    pieces: list[str] = field(default_factory=list)
    part: Part | None = None
    has_started: bool = False
    block: Block | None = None
    """Set when it is done."""
    rest: str = ""
    """The end of its text, which no delta brought."""


class ResponsesDecoder:
    """Feed it the events of a stream's items, then `close` it with the final response."""

    def __init__(self) -> None:
        self.items: list[Incoming] = []
        self.usage: Json = {}
        self._by_place: dict[Any, Incoming] = {}
        """By `output_index` and by id, since some servers give only one of them."""

    def feed(self, data: Json, frame: bytes, number: int) -> list[Chunk] | None:
        """None for an event of no item. Raises `InputError` for one of another shape."""
        try:
            kind = data.get("type", "")
            if channel := _BY_DELTA.get(kind):
                return self._delta(channel, data, frame, number)
            if kind in (ITEM_ADDED, ITEM_DONE) and data.get("item"):
                return self._item_event(data, frame, number)
            if (incoming := self._find(data, data.get("item_id"))) is None:
                return None
        except _MALFORMED as error:
            raise InputError(f"not an event of a response's stream: {error!r}") from None
        incoming.events.append(Event(data, frame, number))
        return []

    def close(self, response: Any) -> list[Chunk]:
        """The ends of the open blocks, the usage and the finish. Raises `InputError`."""
        try:
            chunks = self._unfinished_items(response.get("output") or [])
            if usage := response.get("usage"):
                chunks.append(Usage(_usage_from_responses(usage)))
                self.usage = usage
            return [*chunks, self._finish(response)]
        except _MALFORMED as error:
            raise InputError(f"not a response: {error!r}") from None

    def _find(self, data: Json, item_id: Any) -> Incoming | None:
        place = data.get("output_index")
        return self._by_place.get(item_id if place is None else place)

    def _delta(self, channel: Channel, data: Json, frame: bytes, number: int) -> list[Chunk]:
        incoming = self._find(data, data.get("item_id")) or next(reversed(self.items), None)
        text = data["delta"]
        if incoming and incoming.is_unread:
            incoming.events.append(Event(data, frame, number))
            return []
        if not incoming or incoming.type != channel.item_type or incoming.block:
            raise TypeError("a delta of no open item")
        if type(text) is not str:
            raise TypeError("a delta that is not text")
        part = incoming.part
        part_number = data.get("summary_index") or data.get("content_index") or 0
        if text and (part is None or part.number != part_number or part.channel is not channel):
            if type(part_number) is not int:
                raise TypeError("a part's index that is no number")
            text = PART_SEPARATORS.get(incoming.type, "") + text if part else text
            part = incoming.part = Part(channel, part_number)
        if incoming.type == CUSTOM_CALL:
            text = escaped(text)
        incoming.events.append(Event(data, frame, number, text or None, part))
        if not text:
            return []
        incoming.pieces.append(text)
        if incoming.type == "message":
            delta = TextDelta(incoming.index, text)
            return [delta] if incoming.has_started else [*self._start(incoming, "text"), delta]
        if incoming.type == "reasoning":
            return [ReasoningDelta(incoming.index, text)]
        return [ToolCallDelta(incoming.index, str(incoming.item.get("call_id") or ""), text)]

    def _item_event(self, data: Json, frame: bytes, number: int) -> list[Chunk]:
        item = data["item"]
        if data["type"] == ITEM_DONE:
            incoming = self._find(data, item.get("id") or item.get("call_id"))
            if incoming is None or incoming.block or incoming.type != item["type"]:
                incoming = self._add(item, data)
            incoming.events.append(Event(data, frame, number))
            return self._end(incoming, item)
        incoming = self._add(item, data)
        if not is_plain_call(item):
            incoming.events.append(Event(data, frame, number))
            # A message may turn out to be a refusal, so it starts with its first text.
            return [] if incoming.type == "message" else self._start(incoming, incoming.type)
        call = block_from_item(item)
        assert isinstance(call, ToolCall)
        text = '{"input":"' if incoming.type == CUSTOM_CALL else ""
        incoming.pieces.append(text)
        incoming.events.append(Event(data, frame, number, text))
        first = ToolCallDelta(incoming.index, call.id, text, call.name or None)
        return [*self._start(incoming, call.type), first]

    def _add(self, item: Json, data: Json) -> Incoming:
        last = self.items[-1] if self.items else None
        distance = next_distance(last.item, last.distance) if last else 0
        is_unread = not (item["type"] in PART_SEPARATORS or is_plain_call(item))
        incoming = Incoming(len(self.items), item["type"], item, distance, is_unread)
        self.items.append(incoming)
        for place in (data.get("output_index"), item.get("id"), item.get("call_id")):
            if place is not None:
                self._by_place[place] = incoming
        return incoming

    def _start(self, incoming: Incoming, block_type: str) -> list[Chunk]:
        if incoming.has_started:
            return []
        incoming.has_started = True
        return [BlockStart(incoming.index, block_type, {"upstream": incoming.index})]

    def _end(self, incoming: Incoming, item: Json) -> list[Chunk]:
        incoming.item = item
        block = incoming.block = block_from_item(item, incoming.distance)
        if not isinstance(block, Opaque):
            whole = block.arguments if isinstance(block, ToolCall) else block.text
            streamed = join_text(incoming.pieces)
            incoming.rest = whole[len(streamed) :] if whole.startswith(streamed) else ""
        return [*self._start(incoming, block.type), BlockEnd(incoming.index, block)]

    def _unfinished_items(self, output: list[Json]) -> list[Chunk]:
        """Those that only the final response has whole, as in one that was not streamed."""
        chunks: list[Chunk] = []
        for item, incoming in zip(output, self._streamed_as(output), strict=True):
            if incoming is None or (incoming.block and _has_lost_its_text(incoming.item, item)):
                incoming = self._add(item, {})
            if incoming.block is None:
                chunks += self._end(incoming, item)
        return chunks

    def _streamed_as(self, output: list[Json]) -> list[Incoming | None]:
        """Some servers end with more items than they streamed, in another order or with new ids."""
        by_name = {_name_of(incoming.item): incoming for incoming in reversed(self.items)}
        named = [by_name.pop(_name_of(item), None) for item in output]
        taken = set(named)
        left: dict[str, list[Incoming]] = {}
        for incoming in reversed(self.items):
            if incoming not in taken:
                left.setdefault(incoming.type, []).append(incoming)
        return [
            incoming or (left[item["type"]].pop() if left.get(item["type"]) else None)
            for item, incoming in zip(output, named, strict=True)
        ]

    def _finish(self, response: Json) -> Finish:
        status = response.get("status") or "completed"
        if status == "incomplete":
            reason = str((response.get("incomplete_details") or {}).get("reason") or status)
            return provider_finish("max-tokens" if "tokens" in reason else "stop", reason)
        if status != "completed":
            return provider_finish("error", "error")
        if any(_is_cut_call(incoming.item) for incoming in self.items):
            return provider_finish("max-tokens", "incomplete")  # So that nothing mends it.
        waits = any(is_for_client(incoming.item) for incoming in self.items)
        calls = waits or any(incoming.type in CALL_FIELDS for incoming in self.items)
        kind: FinishKind = "tool-calls" if calls else "stop"
        return Finish(kind, {"opaqueCalls": True} if waits else None)


def _name_of(item: Json) -> tuple[Any, Any]:
    return item["type"], item.get("call_id") or item.get("id")


def _has_lost_its_text(streamed: Json, final: Json) -> bool:
    return final["type"] == "message" and not text_of(streamed) and bool(text_of(final))


def _is_cut_call(item: Json) -> bool:
    return is_plain_call(item) and item.get("status") == "incomplete"


def _usage_from_responses(usage: Json) -> Json:
    """DSH counts cached input apart from the rest."""
    details = usage.get("input_tokens_details") or {}
    total, output, read, written = (
        count if type(count) is int else 0
        for count in (
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            details.get("cached_tokens"),
            details.get("cache_write_tokens"),
        )
    )
    return {
        "inputTokens": total - read - written,
        "outputTokens": output,
        "cacheReadTokens": read,
        "cacheWriteTokens": written,
    }
