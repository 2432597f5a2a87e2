"""Writes the events of a response's stream, each with its place and its number."""

from collections import deque
from collections.abc import Mapping

from dsh_core.formats.responses_items import CALL_FIELDS, PART_FIELDS
from dsh_core.formats.responses_stream import CHANNELS, ITEM_ADDED, ITEM_DONE, Event, Part
from dsh_core.formats.sse import write_event
from dsh_core.model.jsonio import Json, dump_json

_NUMBER = "sequence_number"


class EventWriter:
    """An event that keeps its place in the stream goes out as the bytes that came."""

    def __init__(self, out: list[bytes]) -> None:
        self._out = out
        self._in_step: int | None = 0
        """How many events have gone out, for as long as they are all the provider's, in order."""
        self._next_number = 0
        self.waiting: deque[Event] = deque()
        """Events of no item, which keep their place behind those that the stages hold."""

    def forward(self, event: Event, changes: Json | None = None) -> None:
        while self.waiting and self.waiting[0].number < event.number:
            self.forward(self.waiting.popleft())
        data = event.data
        number = data.get(_NUMBER)
        if event.number == self._in_step:
            self._in_step = event.number + 1
            self._next_number = number if type(number) is int else self._next_number
        else:
            self._in_step = None
            if number not in (None, self._next_number):
                changes = (changes or {}) | {_NUMBER: self._next_number}
        self._out.append(_frame(data | changes) if changes else event.frame)
        self._next_number += 1

    def forward_waiting(self) -> None:
        while self.waiting:
            self.forward(self.waiting.popleft())

    def write(self, data: Json) -> None:
        self.forward_waiting()
        self._out.append(_frame(data | {_NUMBER: self._next_number}))
        self._in_step = None
        self._next_number += 1


class ItemEvents:
    """The events of one item that the provider did not stream as the client is to get it."""

    def __init__(self, writer: EventWriter, position: int, item: Json) -> None:
        self._writer = writer
        self._position = position
        self._id = item.get("id")

    def added(self, item: Json) -> None:
        empty: Json = {name: [] for name in PART_FIELDS if item.get(name)}
        if item["type"] in CALL_FIELDS:
            empty = {CALL_FIELDS[item["type"]]: ""}
        status = {"status": "in_progress"} if "status" in item else {}
        self._write_item(ITEM_ADDED, item | empty | status)

    def done(self, item: Json) -> None:
        self._write_item(ITEM_DONE, item)

    def part_added(self, part: Part) -> None:
        if part.channel.part_events:
            self._write(f"{part.channel.part_events}.added", part, {"part": empty_part(part)})

    def delta(self, part: Part, text: str) -> None:
        self._write(f"{part.channel.events}.delta", part, {"delta": text, **_logprobs(part)})

    def part_done(self, part: Part, whole: Json) -> None:
        """`whole` is the part, or for a call the item."""
        channel = part.channel
        if channel.part_events:
            self._write(f"{channel.events}.done", part, {"text": whole["text"], **_logprobs(part)})
            self._write(f"{channel.part_events}.done", part, {"part": whole})
        else:
            self._write(f"{channel.events}.done", part, {channel.field: whole[channel.field]})

    def _write_item(self, kind: str, item: Json) -> None:
        self._writer.write({"type": kind, "output_index": self._position, "item": item})

    def _write(self, kind: str, part: Part, fields: Mapping[str, object]) -> None:
        data = {"type": kind, "item_id": self._id, "output_index": self._position}
        if part.channel.part_events:
            data[f"{part.channel.field}_index"] = part.number
        self._writer.write({**data, **fields})


def first_part(item_type: str) -> Part:
    return Part(next(channel for channel in CHANNELS if channel.item_type == item_type))


def empty_part(part: Part) -> Json:
    lists: Json = {"annotations": []} if part.channel.item_type == "message" else {}
    return {"type": part.channel.part_type, "text": "", **lists, **_logprobs(part)}


def _logprobs(part: Part) -> Json:
    return {"logprobs": []} if part.channel.item_type == "message" else {}


def _frame(data: Json) -> bytes:
    name = data.get("type")
    is_name = isinstance(name, str) and name.isprintable()
    return write_event(dump_json(data), name if is_name else None)
