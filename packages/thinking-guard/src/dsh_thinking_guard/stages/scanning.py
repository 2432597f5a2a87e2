"""The base of the two stages that read markup."""

import weakref
from collections import deque
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias, TypeGuard

from dsh_core import (
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    Output,
    ReasoningDelta,
    TextDelta,
    weight,
)
from dsh_thinking_guard.markup.runs import Run
from dsh_thinking_guard.markup.scanner import TRIGGERS, Scanner, Span
from dsh_thinking_guard.markup.tags import Tag
from dsh_thinking_guard.stages.holding import MAX_HELD
from dsh_thinking_guard.step import Step

Channel: TypeAlias = type[TextDelta] | type[ReasoningDelta]
_EDGES = (BlockStart, BlockEnd)
_has_no_trigger = TRIGGERS.isdisjoint


class Piece(NamedTuple):
    """A span of a channel: prose, a think tag, or a run of calls."""

    channel: Channel
    block: int
    text: str
    tag: Tag | None = None
    run: Run | None = None

    @property
    def blank(self) -> bool:
        return not self.run and not self.text.strip()

    def to(self, channel: Channel) -> "Piece":
        return self._replace(channel=channel)


Item: TypeAlias = Piece | Chunk


def is_text(item: Item) -> TypeGuard[Piece]:
    return isinstance(item, Piece) and item.channel is TextDelta


def moved_to(channel: Channel, items: list[Item]) -> list[Item]:
    return [item.to(channel) if isinstance(item, Piece) else item for item in items]


class ScanningStage:
    """Subclasses get pieces and other chunks in order, and `emit` or `hold` each one."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._gave_up = False
        self.out: list[Item] = []
        self.queue: list[Item] = []
        self.queue_weight = 0
        # A cycle would keep each reply and its request in memory until the next collection.
        stage = weakref.proxy(self)
        self.scanners: dict[Channel, Scanner] = {
            channel: Scanner(step.tools, lambda span: stage._receive(span))
            for channel in (TextDelta, ReasoningDelta)
        }
        self._channel: Channel = TextDelta
        self._scanner = self.scanners[TextDelta]
        self._index = 0
        self._reasoning_index: int | None = None
        self._note = self._scanner.markdown.add
        self._flowing: Channel | None = None
        self._newest: Piece | None = None
        self._pushed = 0
        self._passed_over: deque[tuple[int, Chunk]] = deque()
        self._passed_over_weight = 0

    def on_piece(self, piece: Piece) -> None:
        raise NotImplementedError

    def on_chunk(self, chunk: Chunk) -> None:
        raise NotImplementedError

    def passes_prose(self, channel: Channel) -> bool:
        """Whether more prose in `channel` would come out as it is and change no state."""
        raise NotImplementedError

    @property
    def held(self) -> int:
        return self.queue_weight + self._scanner.pending + self._passed_over_weight

    @property
    def wakes_on(self) -> frozenset[str] | None:
        return TRIGGERS if self._flowing and not self._scanner.starts_line else None

    def emit(self, *items: Item) -> None:
        self.out += items

    def hold(self, item: Item) -> None:
        self.queue.append(item)
        self.queue_weight += len(item.text) if isinstance(item, Piece) else weight(item)

    def release(self) -> list[Item]:
        items, self.queue, self.queue_weight = self.queue, [], 0
        return items

    def restart_after(self, piece: Piece) -> None:
        """A new text begins after this marker. For one that was held, the scanner has moved on."""
        if piece is self._newest:
            self._scanner.restart()

    def replay(self, items: list[Item]) -> None:
        for item in items:
            self.handle(item)

    def handle(self, item: Item) -> None:
        if isinstance(item, Piece):
            self.on_piece(item)
        else:
            self.on_chunk(item)

    def feed(self, chunk: Any) -> Output:
        if type(chunk) is self._flowing and chunk.index == self._index:
            text = chunk.text
            if _has_no_trigger(text) and not self._scanner.starts_line:
                self._note(text)
                return None
            if self._scanner.skip(text):
                return None
        elif type(chunk) in _EDGES and not (self.queue or self._scanner.pending):
            return None
        return self.feed_slowly(chunk)

    def take_if_prose(self, delta: TextDelta) -> bool:
        """Whether `delta` goes on with the text and holds no marker. If so, it has been read."""
        goes_on = self._channel is TextDelta and delta.index == self._index and not self.held
        return goes_on and not self._gave_up and self._scanner.skip(delta.text)

    def feed_slowly(self, chunk: Chunk) -> Output:
        if self._gave_up:
            return None
        was_empty = not self.queue and not self._scanner.pending
        if isinstance(chunk, (TextDelta, ReasoningDelta)) and chunk.text:
            if type(chunk) is not self._channel or chunk.index != self._index:
                self._flush()
                self._turn_to(type(chunk), chunk.index)
            self._pushed += len(chunk.text)
            self._scanner.push(chunk.text)
            self._catch_up()
        elif self._scanner.pending and self._is_incidental(chunk):
            self._passed_over.append((self._pushed, chunk))
            self._passed_over_weight += weight(chunk)
        else:
            self._flush()
            self.on_chunk(chunk)
        empty = not self.queue and not self._scanner.pending
        if not empty and self.held > MAX_HELD:
            return self._give_up()
        flows = empty and not self._scanner.is_blank and self.passes_prose(self._channel)
        self._flowing = self._channel if flows else None
        if not self.out:
            return ()
        items, self.out = self.out, []
        return None if was_empty and empty and _is_just(items, chunk) else _chunks(items)

    def _give_up(self) -> list[Chunk]:
        """Releases what is held as if the reply had been cut off here."""
        self._gave_up = self._step.overflowed = True
        self._flush()
        self.on_chunk(Finish("max-tokens"))
        items, self.out = self.out, []
        return _chunks([item for item in items if not isinstance(item, Finish)])

    def _turn_to(self, channel: Channel, index: int) -> None:
        if channel is ReasoningDelta:
            if self._reasoning_index not in (None, index):
                # It may be text that was moved here, and is read as it would have been there.
                self.scanners[channel].restart()
            self._reasoning_index = index
        self._channel = channel
        self._index = index
        self._scanner = self.scanners[channel]
        self._note = self._scanner.markdown.add

    def _is_incidental(self, chunk: Chunk) -> bool:
        """Empty deltas and other blocks' edges may come in the middle of a marker."""
        if isinstance(chunk, BlockEnd):
            return chunk.index != self._index
        return isinstance(chunk, (BlockStart, TextDelta, ReasoningDelta))

    def _flush(self) -> None:
        if self._scanner.pending:
            self._scanner.flush()
            self._catch_up()

    def _receive(self, span: Span) -> None:
        self._newest = Piece(self._channel, self._index, *span)
        self.on_piece(self._newest)

    def _catch_up(self) -> None:
        """Hands over the chunks that came in the middle of text which is no longer pending."""
        while self._passed_over and self._passed_over[0][0] <= self._pushed - self._scanner.pending:
            _, chunk = self._passed_over.popleft()
            self._passed_over_weight -= weight(chunk)
            self.on_chunk(chunk)


def _chunks(items: list[Item]) -> list[Chunk]:
    """Neighbouring pieces of one block become one delta."""
    chunks: list[Any] = []
    for key, group in groupby(items, lambda item: item[:2] if isinstance(item, Piece) else None):
        run: list[Any] = list(group)
        chunks += [key[0](key[1], "".join([piece.text for piece in run]))] if key else run
    return chunks


def _is_just(items: list[Item], chunk: Chunk) -> bool:
    if len(items) == 1 and items[0] is chunk:
        return True
    if not isinstance(chunk, (TextDelta, ReasoningDelta)):
        return False
    block = (type(chunk), chunk.index)
    texts = [item.text for item in items if isinstance(item, Piece) and item[:2] == block]
    return len(texts) == len(items) and "".join(texts) == chunk.text
