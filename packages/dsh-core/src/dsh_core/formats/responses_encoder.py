"""Turns chunks back into the events of one response, over any number of the provider's."""

from collections.abc import Sequence

from dsh_core.formats.responses_events import EventWriter
from dsh_core.formats.responses_holds import UnwrittenCalls, shows_an_item, stranded_reasoning
from dsh_core.formats.responses_items import PART_SEPARATORS, call_of
from dsh_core.formats.responses_outgoing import Outgoing
from dsh_core.formats.responses_output import (
    CallForms,
    call_item,
    is_answer,
    item_from_block,
    new_item,
    untied,
)
from dsh_core.formats.responses_stream import Incoming, ResponsesDecoder
from dsh_core.model.chunks import (
    BlockEnd,
    BlockStart,
    Chunk,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
)
from dsh_core.model.messages import Reasoning, Text, ToolCall


class ResponsesEncoder:
    def __init__(self, writer: EventWriter, forms: CallForms, shows_made_reasoning: bool) -> None:
        self.holds_reasoning = False
        """Sealed reasoning is refused without the next item, so it waits until one is shown."""
        self.streams_summaries = False
        """The client keeps only items that are done, so only the end of such reasoning waits."""
        self.decoder = ResponsesDecoder()
        self.output: list[Outgoing] = []
        """What the client has got, in order."""
        self._writer = writer
        self._forms = forms
        self._shows_made_reasoning = shows_made_reasoning
        self._sources: dict[int, Incoming] = {}
        self._open: dict[int, Outgoing] = {}
        self._answer: Outgoing | None = None
        """The last message. Clients take it alone for the answer, so a plugin's text joins it."""
        self._gap: str | None = None
        """Set until it is known whether this round's text joins the last round's answer."""
        self._undecided: list[Chunk] = []
        """The reasoning until then. It cannot stand within a message, so a join leaves it out."""
        self._unfollowed: list[Chunk] = []
        self._unties_calls = False
        """The client did not get the reasoning that this round's calls are tied to."""
        self._unwritten = UnwrittenCalls()

    @property
    def is_holding(self) -> bool:
        """Some of the provider's events may still go out as they came."""
        waiting = [*self._open.values(), *filter(None, [self._answer])]
        newest = self.decoder.items[-1:]
        sources = [one.source for one in waiting if one.source and not one.is_edited]
        return any(source.events for source in [*sources, *newest])

    def begin_round(self, gap: str | None) -> None:
        """With a `gap`, a plugin has had the model go on from its answer."""
        self._unfollowed = []
        for outgoing in self._open.values():
            outgoing.is_abandoned = outgoing.item["type"] == "reasoning"
        self._close_open()
        self._gap = gap if self._answer and is_answer(self._answer.item) else None
        if self._gap is None:
            self.close_answer()
        self._sources = {}
        self._unties_calls = False
        self.decoder = ResponsesDecoder()

    def expect_item(self) -> None:
        """The provider has begun another item, so its last message is not the answer."""
        if self._gap is None:
            self.close_answer()

    def encode(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            if self._gap is not None and self._is_undecided(chunk):
                continue
            if self._unfollowed or (self.holds_reasoning and self._begins_a_hold(chunk)):
                if not shows_an_item(chunk):
                    self._unfollowed.append(chunk)
                    continue
                if type(chunk) is ToolCallDelta:
                    self._drop_stranded_reasoning(chunk)
                self._release_reasoning()
            if type(chunk) is TextDelta or type(chunk) is ReasoningDelta:
                if outgoing := self._open.get(chunk.index) or self._begin_prose(chunk):
                    outgoing.add(chunk.text)
            elif type(chunk) is ToolCallDelta:
                self._call_delta(chunk)
            elif type(chunk) is BlockStart and chunk.extra:
                self._start(chunk, self.decoder.items[chunk.extra["upstream"]])
            elif type(chunk) is BlockEnd:
                for end in self._unwritten.due_with(chunk):
                    self._end(end)

    def forward_unread(self) -> None:
        """Send the events of hosted tools and other items that no stage reads."""
        for outgoing in self._open.values():
            if outgoing.source and outgoing.source.is_unread:
                outgoing.forward_all()

    def close_answer(self) -> None:
        answer = self._answer
        self._answer = None
        if answer:
            answer.close()

    def close(self) -> None:
        self._release_reasoning()
        self._close_open()
        self.close_answer()

    def break_off(self) -> None:
        self.close_answer()
        for outgoing in self._open.values():
            outgoing.break_off()

    def forward_rest(self) -> None:
        """The provider's own events follow, so what they build on must have been sent."""
        self._release_reasoning()
        self.break_off()
        known = {outgoing.source: outgoing for outgoing in self.output}
        for source in self.decoder.items:
            outgoing = known.get(source) or self._new(source)
            if not outgoing.is_edited and (source in known or not source.has_started):
                outgoing.forward_all()

    def _begins_a_hold(self, chunk: Chunk) -> bool:
        if self.streams_summaries:
            return type(chunk) is BlockEnd and isinstance(chunk.block, Reasoning)
        return type(chunk) is BlockStart and chunk.block_type == "reasoning"

    def _drop_stranded_reasoning(self, call: ToolCallDelta) -> None:
        """The session keeps it. In the client's own history the provider would refuse it."""
        held = self._unfollowed
        follower = None if self._unties_calls else call.index
        if stranded := stranded_reasoning(held, follower, self._sources):
            self._unfollowed = [c for c in held if getattr(c, "index", None) not in stranded]
            self._unties_calls = True
        for index in stranded & self._open.keys():
            self._open.pop(index).is_abandoned = True

    def _release_reasoning(self) -> None:
        chunks = self._unfollowed
        self._unfollowed = []
        holds = self.holds_reasoning
        self.holds_reasoning = False
        self.encode(chunks)
        self.holds_reasoning = holds

    def _is_undecided(self, chunk: Chunk) -> bool:
        """Otherwise it decides: text joins the answer, and anything else follows it."""
        if isinstance(chunk, TextDelta) and self._answer:
            answer = self._open[chunk.index] = self._answer
            answer.is_continued = True
            answer.add(self._gap if answer.has_text and self._gap else "")
            self._answer = self._gap = None
            self._undecided = []
            return False
        if isinstance(chunk, BlockEnd) or not shows_an_item(chunk):
            self._undecided.append(chunk)
            return True
        undecided = self._undecided
        self._undecided = []
        self._gap = None
        self.close_answer()
        self.encode(undecided)
        return False

    def _start(self, start: BlockStart, source: Incoming) -> None:
        """Text and calls wait for their first delta."""
        self._sources[start.index] = source
        if start.block_type not in ("text", "tool-call"):
            self.close_answer()
            outgoing = self._open[start.index] = self._new(source)
            outgoing.take_place()

    def _begin_prose(self, delta: TextDelta | ReasoningDelta) -> Outgoing | None:
        source = self._sources.get(delta.index)
        is_text = isinstance(delta, TextDelta)
        if not delta.text or not (is_text or self._shows_made_reasoning):
            return None
        outgoing = self._answer
        if outgoing and is_text and not (source and outgoing.source):
            self._answer = None
        else:
            self.close_answer()
            item = source.item if source else new_item(Text("") if is_text else Reasoning(""))
            outgoing = Outgoing(self._writer, self.output, item, source)
        self._open[delta.index] = outgoing
        return outgoing

    def _call_delta(self, delta: ToolCallDelta) -> None:
        outgoing = self._open.get(delta.index)
        if outgoing is None:
            self.close_answer()
            source = self._sources.get(delta.index)
            call = ToolCall(delta.id, delta.name or "", "")
            item = call_item(call, source.item if source else None, self._forms)
            outgoing = self._open[delta.index] = Outgoing(self._writer, self.output, item, source)
            is_renamed = source and call_of(source.item)[:2] != (call.id, call.name)
            if is_renamed or self._unties_calls or self._unwritten.ends:
                outgoing.is_edited = True
        outgoing.add(delta.arguments_delta)
        if outgoing.is_edited and outgoing.position is None:
            self._unwritten.ends.setdefault(delta.index)

    def _end(self, end: BlockEnd) -> None:
        source = self._sources.pop(end.index, None)
        outgoing = self._open.pop(end.index, None)
        if outgoing is None and source and isinstance(end.block, Text):  # An empty message.
            self.close_answer()
            outgoing = self._new(source)
        if outgoing is None:
            return
        if isinstance(end.block, ToolCall):
            self.close_answer()  # The message that it was written in comes first.
            item = call_item(end.block, source.item if source else None, self._forms)
            if self._unties_calls:
                item = item_from_block(untied(end.block), self._forms)
            # Only a block whose own end got through the stages has a `replay`.
            outgoing.close_call(item, is_whole=not source or end.block.replay is not None)
        elif outgoing.item["type"] == "message" and end.block.type != "message":
            self.close_answer()
            self._answer = outgoing
        elif outgoing.item["type"] in PART_SEPARATORS or (source and source.block):
            outgoing.close()

    def _close_open(self) -> None:
        """Text that the gateway adds has no end of its own."""
        self._undecided = []
        for end in self._unwritten.rest():
            self._end(end)
        for index, outgoing in list(self._open.items()):
            if outgoing.item["type"] == "message":
                self._end(BlockEnd(index, Text("")))
        self._open = {}

    def _new(self, source: Incoming) -> Outgoing:
        return Outgoing(self._writer, self.output, source.item, source)
