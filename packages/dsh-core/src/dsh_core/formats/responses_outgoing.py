"""One item on its way to a client that streams.

While the stages give back the text that came, the provider's own events go out. From the first
difference on they are written anew, since every later copy of the text must have the edit too.
"""

from dsh_core.formats.responses_events import EventWriter, ItemEvents, empty_part, first_part
from dsh_core.formats.responses_items import CALL_FIELDS, PART_FIELDS, is_text, parts_of
from dsh_core.formats.responses_output import MADE, part_with_text
from dsh_core.formats.responses_stream import ITEM_ADDED, Event, Incoming, Part
from dsh_core.model.jsonio import Json
from dsh_core.model.text import join_text


class Outgoing:
    """`source` is None for an item that a plugin made. `output` lists what the client has got."""

    def __init__(
        self, writer: EventWriter, output: list["Outgoing"], item: Json, source: Incoming | None
    ) -> None:
        self.item = item
        """Once it is closed, as the client has it."""
        self.source = source
        self.is_edited = source is None
        self.is_continued = False
        """A later reply goes on with its text."""
        self.is_abandoned = False
        """It is never done, and no part of the final response."""
        self.position: int | None = None
        self._writer = writer
        self._output = output
        self._is_added = False
        self._unsent = ""
        """Text that the stages have given, and that fills no whole event of the provider's."""
        self._sent: dict[Part, list[str]] = {}
        self._part: Part | None = None

    @property
    def has_text(self) -> bool:
        return bool(self._sent or self._unsent)

    def take_place(self) -> None:
        """Send the provider's event that adds it."""
        events = self.source.events if self.source else None
        if events and not self._is_added and events[0].data.get("type") == ITEM_ADDED:
            self._forward(events.popleft())

    def forward_all(self) -> None:
        while self.source and self.source.events:
            self._forward(self.source.events.popleft())

    def add(self, text: str) -> None:
        source = self.source
        if source and not self.is_edited:
            events = source.events
            if len(events) == 1 and events[0].text == text and not self._unsent:
                self._forward(events.popleft())  # Most of any stream.
                return
            self._unsent += text
            if self._forward_matching(source):
                return
            self.is_edited = True
        else:
            self._unsent += text
        if self.item["type"] not in CALL_FIELDS:  # An edited call is written at its end.
            self._write_unsent()

    def close(self) -> None:
        """For any item but a call."""
        if self._close_as_it_came():
            return
        source = self.source
        self._write_unsent()
        if source and source.block and source.item.get("encrypted_content"):
            self.item = source.item  # The provider refuses it with any other text.
        else:
            self.item = self._with_sent_text(source.item if source else self.item)
        events = self._events()
        if part := self._part:
            events.part_done(part, self._whole_part(part))
        events.done(self.item)

    def close_call(self, item: Json, is_whole: bool) -> None:
        """Clients run a call when it is done, so half of one never is."""
        if not is_whole and self.position is None:
            return
        if is_whole and self._close_as_it_came():
            return
        self.is_edited = True
        self.item = item if is_whole else item | {"status": "incomplete"}
        part = first_part(item["type"])
        events = self._events()
        text = item[part.channel.field]
        sent = join_text(self._sent.get(part, []))
        if is_whole:
            if text != sent and text.startswith(sent):
                events.delta(part, text[len(sent) :])
            events.part_done(part, item)
            events.done(item)

    def break_off(self) -> None:
        """The reply has failed: send what is left, and end nothing."""
        source = self.source
        if source and not self.is_edited and not self._unsent:
            if all(event.text is None for event in source.events) and not source.block:
                self.forward_all()
        elif self.item["type"] not in CALL_FIELDS:
            self._write_unsent()

    def _close_as_it_came(self) -> bool:
        source = self.source
        if self.is_edited or self.is_continued or not source or not source.block:
            self.is_edited = True
            return False
        self.is_edited = self._unsent != source.rest or any(event.text for event in source.events)
        if not self.is_edited:
            self.item = source.item
            self._position()
            self.forward_all()
        return not self.is_edited

    def _forward_matching(self, source: Incoming) -> bool:
        """Send the events whose text has all come back. False if the text has changed."""
        text = self._unsent
        start = count = 0
        may_match = None
        for at, event in enumerate(source.events, 1):
            if event.text is None:
                continue
            if not text.startswith(event.text, start):
                may_match = event.text.startswith(text[start:])
                break
            start += len(event.text)
            count = at
        for _ in range(count):
            self._forward(source.events.popleft())
        self._unsent = text[start:]
        return source.rest.startswith(self._unsent) if may_match is None else may_match

    def _forward(self, event: Event) -> None:
        data = event.data
        position = self._position() if self.position is None else self.position
        self._is_added = True
        if (part := event.part) and event.text:
            if part is not self._part:
                self._part = part
                self._sent.setdefault(part, [])
            self._sent[part].append(data["delta"])
        is_moved = data.get("output_index", position) != position
        self._writer.forward(event, {"output_index": position} if is_moved else None)

    def _write_unsent(self) -> None:
        if not self._unsent:
            return
        events = self._events()
        if self._part is None:
            coming = self.source.part if self.source else None
            self._part = Part(coming.channel) if coming else first_part(self.item["type"])
            events.part_added(self._part)
        events.delta(self._part, self._unsent)
        self._sent.setdefault(self._part, []).append(self._unsent)
        self._unsent = ""

    def _events(self) -> ItemEvents:
        events = ItemEvents(self._writer, self._position(), self.item)
        if not self._is_added:
            self._is_added = True
            events.added(self.item)
        return events

    def _position(self) -> int:
        if self.position is None:
            self.position = len(self._output)
            self._output.append(self)
        return self.position

    def _with_sent_text(self, item: Json) -> Json:
        edited = dict(item)
        if item.get("status") == "in_progress" or self.is_continued:
            edited["status"] = "completed"
        for name in PART_FIELDS:
            texts = [self._whole_part(part) for part in self._sent if part.channel.field == name]
            if texts or item.get(name):
                edited[name] = texts + [p for p in parts_of(item.get(name)) if not is_text(p)]
        if item["type"] == "reasoning" and self.source and not self.source.block:
            edited["encrypted_content"] = MADE  # It was cut before the provider sealed it.
        return edited

    def _whole_part(self, part: Part) -> Json:
        given = parts_of(self.source.item.get(part.channel.field)) if self.source else []
        original = next(filter(is_text, given[part.number :]), empty_part(part))
        return part_with_text(original, join_text(self._sent[part]))
