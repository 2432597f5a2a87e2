"""Moves text between the channels where a thought's markers show that it belongs.

`think_states.py` describes the states. Each has a method here for the next piece of text, and those
that cannot last have a branch in `_end_text`.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from dsh_core import (
    NEW,
    Chunk,
    Finish,
    Output,
    ReasoningDelta,
    Reclassify,
    TextDelta,
    ToolCallDelta,
)
from dsh_thinking_guard.markup.pairs import PAIRS, Pair
from dsh_thinking_guard.markup.tags import Fit, Tag
from dsh_thinking_guard.prompt import asks_for_tag
from dsh_thinking_guard.stages.holding import trim_start
from dsh_thinking_guard.stages.scanning import (
    Channel,
    Item,
    Piece,
    ScanningStage,
    is_text,
    moved_to,
)
from dsh_thinking_guard.stages.think_states import HOLDING, MOVES, Event, State
from dsh_thinking_guard.stages.thought_start import ThoughtStart, Verdict
from dsh_thinking_guard.step import Step

Ending: TypeAlias = Literal["call", "cut", "stop"]
"""What ends the text: a structured call, a limit or failure, or the model with no call."""

_MAX_RESUMED = 4000
_COPY_CONTEXT = 80


class ThinkStage(ScanningStage):
    order = 50

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._state = State.START
        self._pair: Pair = PAIRS[0]
        """Of the thought or the framed answer that is open."""
        self._start: ThoughtStart | None = None
        self._thought: list[str] = []
        """The open thought, from its opener on."""
        self._wrote_call = False
        """The text or the thought so far ends in a call."""
        self._text_length = 0
        self._unshown: list[Piece] = []
        """Text before a lone closer that has not left the stage. It is first in the queue."""
        self._has_reasoning = False
        self._has_call = False

    def passes_prose(self, channel: Channel) -> bool:
        if channel is ReasoningDelta:
            return self._has_reasoning
        return self._state in (State.TEXT, State.FRAMED, State.ANSWER) and not self._wrote_call

    def feed_slowly(self, chunk: Chunk) -> Output:
        """Most of a tagged thought is prose that only has to change its channel."""
        is_thinking = self._state is State.THOUGHT and not self._wrote_call
        if is_thinking and type(chunk) is TextDelta and self.take_if_prose(chunk):
            self._thought.append(chunk.text)
            return [ReasoningDelta(chunk.index, chunk.text)]
        return super().feed_slowly(chunk)

    def on_piece(self, piece: Piece) -> None:
        if piece.channel is TextDelta:
            _IN_TEXT[self._state](self, piece)
        elif self._state in HOLDING:
            self.hold(piece)
        else:
            self._in_reasoning(piece)

    def on_chunk(self, chunk: Chunk) -> None:
        if isinstance(chunk, ToolCallDelta):
            self._has_call = True
            self._end_text("call")
        elif isinstance(chunk, Finish):
            # Not `complete`: doubt about the provider's reason must keep an answer, not hide it.
            has_stopped = chunk.kind in ("stop", "tool-calls")
            self._end_text("call" if self._has_call else "stop" if has_stopped else "cut")
        elif self._state in HOLDING:
            return self.hold(chunk)
        self._release_space()
        return self.emit(chunk)

    def _move(self, event: Event) -> None:
        self._state = MOVES[self._state][event]

    # The next piece of text, by state.

    def _before_text(self, piece: Piece) -> None:
        if piece.blank:
            self.hold(piece)
        elif self._opens_thought(piece, Fit.DOUBTFUL) or self._opens_frame(piece):
            return
        elif self._is_lone_closer(piece):
            self._hold_lone_closer(piece)
        elif self._presumes_thought(piece):
            self._move(Event.PROSE_ON_KNOWN_ROUTE)
            self._thought = []
            self.replay([*self.release(), piece])
        elif self._resumes_code_span(piece):
            self._move(Event.HALF_A_SPAN)
            self.hold(piece)
        else:
            self._move(Event.PROSE)
            self.replay([*self.release(), piece])

    def _in_resumed_text(self, piece: Piece) -> None:
        if self.queue_weight > _MAX_RESUMED or self._is_lone_closer(piece):
            self._move(Event.PROSE)
            self.replay([*self.release(), piece])
        else:
            self.hold(piece)

    def _in_plain_text(self, piece: Piece) -> None:
        if self._is_lone_closer(piece):
            self._hold_lone_closer(piece)
        else:
            self._in_answer(piece)

    def _in_opening(self, piece: Piece) -> None:
        assert self._start
        self.hold(piece)
        self._settle_opening(self._start.read(piece))

    def _in_thought(self, piece: Piece) -> None:
        fit = self._closer_fit(piece)
        if fit >= Fit.LIKELY:
            self._close_thought(piece)
        elif fit is Fit.DOUBTFUL:
            self._move(Event.DOUBTFUL_CLOSER)
            self.hold(piece)
        else:
            self._think(piece)

    def _in_presumed_thought(self, piece: Piece) -> None:
        if self._is_lone_closer(piece):
            self._close_thought(piece)
        else:
            self._think(piece)

    def _after_doubtful_closer(self, piece: Piece) -> None:
        if self._closer_fit(piece) < Fit.LIKELY:
            return self.hold(piece)
        for item in self.release():
            if is_text(item):
                self._think(item)
            else:
                self.emit(item)
        return self._close_thought(piece)

    def _after_closer_in_text(self, piece: Piece) -> None:
        if piece.blank:
            self.hold(piece)
        elif piece.tag and not piece.tag.opens_thought:
            self.restart_after(piece)
            self.hold(piece)
        else:
            self._fold_text()
            self.handle(piece)

    def _after_closer_in_reasoning(self, piece: Piece) -> None:
        if piece.blank:
            self.hold(piece)
        else:
            self._free_answer(has_text=True)
            self.handle(piece)

    def _after_thought(self, piece: Piece) -> None:
        if piece.blank:
            self.hold(piece)
        elif self._opens_thought(piece, Fit.DOUBTFUL) or self._opens_frame(piece):
            return
        elif piece.tag and piece.tag.is_lone_closer:
            self._close_thought(piece)
        else:
            self._move(Event.PROSE)
            space = "".join([item.text for item in self.release() if isinstance(item, Piece)])
            self._show(piece._replace(text=trim_start(space + piece.text)))

    def _in_frame(self, piece: Piece) -> None:
        if self._closer_fit(piece) >= Fit.LIKELY:
            self._move(Event.FRAME_END)
            self.restart_after(piece)
        else:
            self._show(piece)

    def _after_frame(self, piece: Piece) -> None:
        if not (self._opens_thought(piece, Fit.CLEAR) or self._opens_frame(piece)):
            if not piece.blank:
                self._move(Event.PROSE)
            if piece.run:
                self._show(Piece(TextDelta, piece.block, "\n"))  # The marker had set it apart.
            self._show(piece)

    def _in_answer(self, piece: Piece) -> None:
        anywhere = self._step.settings.wrap_thinking is True
        if not (anywhere and self._opens_thought(piece, Fit.CLEAR)):
            self._show(piece)

    def _in_reasoning(self, piece: Piece) -> None:
        self._release_space()
        tag = piece.tag
        if tag and self._state is State.START and self._step.settings.seam_repair is not False:
            is_first = not self._has_reasoning and not self._step.signed
            if is_first and tag.opens_thought and tag.fit is Fit.CLEAR:
                self.restart_after(piece)
                return self._step.report("thought")
            if tag.is_lone_closer and not self._is_content(tag):
                self._move(Event.CLOSER_IN_REASONING)
                self.restart_after(piece)
                return self.hold(piece)
        self._has_reasoning = self._has_reasoning or not piece.blank
        return self.emit(piece)

    def _end_text(self, ending: Ending) -> None:
        """Settles what is undecided. One verdict may lead to another, so each state is asked."""
        while self._state in HOLDING:
            if self._state is State.RESUMED:
                self._move(Event.PROSE)
                self.replay(self.release())
            elif self._state is State.OPENING:
                assert self._start
                is_answer = ending == "stop" and not _ends_in_call(self.queue)
                self._settle_opening(self._start.end(is_answer))
            elif self._state is State.DOUBTED:
                self._accept_doubtful_closer()
            elif self._state is State.CLOSER_IN_REASONING:
                self._free_answer(has_text=False)
            elif ending == "stop" and not self._wrote_call:
                # The text before the closer is all the answer there is.
                self._move(Event.REJECTED)
                self.emit(*self.release())
            else:
                self._fold_text()
        if self._state is State.PRESUMED:
            self._step.learn_opener(omitted=False)
            self._give_as_answer()
        elif ending == "stop" and not self._wrote_call:
            # An element such as `<reasoning>` that is the whole reply may be what was asked for.
            is_plain_element = self._state is State.CLOSED and self._pair.is_plain
            if self._state is State.THOUGHT or is_plain_element:
                self._give_as_answer()
        if Event.END in MOVES[self._state]:
            self._move(Event.END)

    # What a piece is.

    @property
    def _may_close(self) -> bool:
        """A closer after other reasoning mends a seam. Any other marks a thought in the text."""
        settings = self._step.settings
        return bool(settings.seam_repair if self._has_reasoning else settings.wrap_thinking)

    def _closer_fit(self, piece: Piece) -> Fit:
        tag = piece.tag
        if tag and self._pair.is_closed_by(tag.text):
            return tag.fit
        is_other_closer = tag and self._state is not State.FRAMED and tag.is_lone_closer
        return Fit.DOUBTFUL if is_other_closer else Fit.MENTIONED

    def _is_lone_closer(self, piece: Piece) -> bool:
        tag = piece.tag
        may_close = self._may_close or self._state is State.PRESUMED
        return bool(tag and may_close and tag.is_lone_closer and not self._is_content(tag))

    def _is_content(self, closer: Tag) -> bool:
        """The prompt asks for this closer, or it ends words that the model is copying."""
        context = closer.before[-_COPY_CONTEXT:]
        may_be_copy = bool(context.strip()) and self._step.was_shown(closer.text)
        if may_be_copy and self._step.is_copy(context + closer.text):
            return True
        return asks_for_tag(self._step.request, closer.text)

    def _presumes_thought(self, piece: Piece) -> bool:
        is_possible = self._step.settings.wrap_thinking and not self._has_reasoning
        return bool(is_possible) and not piece.run and self._step.omits_opener

    def _resumes_code_span(self, piece: Piece) -> bool:
        """A server that ends a thought at a quoted closer leaves half a code span on each side."""
        if not (self._step.settings.seam_repair and piece.text.startswith("`")):
            return False
        if not self.scanners[ReasoningDelta].markdown.place().span:
            return False
        markdown = self.scanners[TextDelta].markdown
        markdown.reset()
        markdown.add(f"`…{piece.text}")
        return True

    # Moves that need more than a line. The first two say whether they took the piece.

    def _opens_thought(self, piece: Piece, least_fit: Fit) -> bool:
        tag = piece.tag
        if not (tag and tag.opens and tag.opens_thought and tag.fit >= least_fit):
            return False
        if not self._step.settings.wrap_thinking or asks_for_tag(self._step.request, tag.text):
            return False
        self._move(Event.OPENER)
        self._pair = tag.opens
        self._start = ThoughtStart(self._step, tag, tag.opens)
        self.restart_after(piece)
        self.hold(piece)
        return True

    def _opens_frame(self, piece: Piece) -> bool:
        tag = piece.tag
        if not (tag and tag.opens and tag.opens.holds == "answer" and tag.fit > Fit.MENTIONED):
            return False
        if self._state is State.START and (
            tag.opens.is_plain or tag.fit is not Fit.CLEAR or not self._may_close
        ):
            return False
        is_named = tag.opens.is_plain and tag.sentence_goes_on
        if is_named or asks_for_tag(self._step.request, tag.text):
            return False
        self._move(Event.FRAME_START)
        self._pair = tag.opens
        self.restart_after(piece)
        self.release()
        self._step.report("thought")
        return True

    def _settle_opening(self, verdict: Verdict) -> None:
        if verdict is Verdict.UNDECIDED:
            return
        items = self.release()
        if verdict is Verdict.CONTENT:
            self._move(Event.REJECTED)
            self.replay([_without_opener(item) for item in items])
            return
        self._move(Event.CONFIRMED)
        self._step.report("thought")
        start = next(at for at, item in enumerate(items) if isinstance(item, Piece) and item.tag)
        opener, *inside = items[start:]
        assert isinstance(opener, Piece)
        self._thought = [opener.text]
        is_empty = all(item.blank or self._closer_fit(item) for item in inside if is_text(item))
        self.replay([i for i in inside if not (is_empty and is_text(i) and i.blank)])

    def _close_thought(self, closer: Piece) -> None:
        self._step.learn_closer(closer.text)
        self._move(Event.CLOSER)
        self._thought.append(closer.text)
        self.release()
        self.restart_after(closer)
        self._step.report("thought")
        self._opens_frame(closer)

    def _accept_doubtful_closer(self) -> None:
        """The first one, so that no part of the answer can be taken for the thought."""
        closer, *rest = self.release()
        assert isinstance(closer, Piece)
        self._close_thought(closer)
        self.replay([_without_opener(item) for item in rest])

    def _hold_lone_closer(self, closer: Piece) -> None:
        """What came in the same delta has not been shown, and need not be."""
        self.release()
        while self.out and is_text(unshown := self.out[-1]):
            self._unshown.insert(0, unshown)
            self.out.pop()
        for piece in (*self._unshown, closer):
            self.hold(piece)
        self._move(Event.LONE_CLOSER)
        self.restart_after(closer)

    def _fold_text(self) -> None:
        """The text before a lone closer was a thought."""
        closer, *rest = self.release()[len(self._unshown) :]
        assert isinstance(closer, Piece)
        if self._text_length > sum([len(piece.text) for piece in self._unshown]):
            self.emit(*self._unshown, Reclassify())
        else:
            self.emit(*[piece.to(ReasoningDelta) for piece in self._unshown])
        self._step.report("seam" if self._has_reasoning and self._text_length else "thought")
        if self._text_length and not self._has_reasoning:
            self._step.learn_opener(omitted=True)
        self._move(Event.CLOSER)
        self._opens_frame(closer)
        self.replay(rest)

    def _free_answer(self, has_text: bool) -> None:
        """What follows a closer in the reasoning is the answer, unless the reply has another."""
        closer, *rest = items = self.release()
        assert isinstance(closer, Piece)
        pieces = [item for item in rest if isinstance(item, Piece)]
        has_answer = not all(piece.blank for piece in pieces)
        if (has_text and has_answer) or (self._step.signed and not has_answer):
            self._move(Event.REJECTED)
            self._has_reasoning = True
            return self.emit(*items)
        if self._step.signed:
            self.emit(closer, *[piece for piece in pieces if piece.channel is ReasoningDelta])
        self._step.report("answer")
        self._move(Event.CLOSER)
        self._opens_frame(closer.to(TextDelta))
        return self.replay(moved_to(TextDelta, rest))

    def _give_as_answer(self) -> None:
        """What was shown as a thought may be the answer, so it is given again."""
        self._step.report("unclosed")
        self.emit(Piece(TextDelta, NEW, "".join(self._thought)))

    def _think(self, piece: Piece) -> None:
        self._thought.append(piece.text)
        self._wrote_call = self._wrote_call if piece.blank else _is_call(piece)
        self.emit(piece.to(ReasoningDelta))

    def _show(self, piece: Piece) -> None:
        self._text_length += len(piece.text)
        self._wrote_call = self._wrote_call if piece.blank else _is_call(piece)
        self.emit(piece)

    def _release_space(self) -> None:
        """White space after a thought goes, unless it indents the answer."""
        space = self.release()
        if self._state is not State.CLOSED:
            self.emit(*space)


_IN_TEXT: dict[State, Callable[[ThinkStage, Piece], None]] = {
    State.START: ThinkStage._before_text,
    State.TEXT: ThinkStage._in_plain_text,
    State.RESUMED: ThinkStage._in_resumed_text,
    State.OPENING: ThinkStage._in_opening,
    State.THOUGHT: ThinkStage._in_thought,
    State.PRESUMED: ThinkStage._in_presumed_thought,
    State.DOUBTED: ThinkStage._after_doubtful_closer,
    State.CLOSER_IN_TEXT: ThinkStage._after_closer_in_text,
    State.CLOSER_IN_REASONING: ThinkStage._after_closer_in_reasoning,
    State.CLOSED: ThinkStage._after_thought,
    State.FRAMED: ThinkStage._in_frame,
    State.UNFRAMED: ThinkStage._after_frame,
    State.ANSWER: ThinkStage._in_answer,
}


def _ends_in_call(items: Sequence[Item]) -> bool:
    last = next((item for item in reversed(items) if is_text(item) and not item.blank), None)
    return last is not None and _is_call(last)


def _is_call(piece: Piece) -> bool:
    return piece.run is not None and piece.run.stands and not piece.run.is_broken


def _without_opener(item: Item) -> Item:
    """An opener that is read again must not begin the same wait again."""
    if isinstance(item, Piece) and item.tag and item.tag.opens_thought:
        return item._replace(tag=None)
    return item
