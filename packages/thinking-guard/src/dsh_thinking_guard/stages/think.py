"""Moves text between the channels where think tags or Harmony's tokens show that it belongs."""

from typing import Literal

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
from dsh_thinking_guard.dialects import CALL_OPENER
from dsh_thinking_guard.markup.tags import CLOSER, Tag
from dsh_thinking_guard.stages.holding import trim_start
from dsh_thinking_guard.stages.scanning import Channel, Item, Piece, ScanningStage
from dsh_thinking_guard.step import Step

_MAX_CUT_THOUGHT = 4000


class ThinkStage(ScanningStage):
    order = 50

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._wraps = step.settings.wrap_thinking is not False
        self._seams = step.settings.seam_repair is not False
        self._guessing = self._wraps and step.omits_opener
        self._thought: list[Piece] | None = None
        """The thought that is open in the text, from its opener on."""
        self._closer_in: Channel | None = None
        """A lone closer is in the queue, and what follows it will decide whether it counts."""
        self._mentioned = False
        """An opener was left as content, so the next closer is its partner."""
        self._reasoned = self._answered = self._shown = self._called = False
        self._closed = self._harmony = self._wrote_call = self._partly_shown = False
        self._thought_end = 0

    def passes_prose(self, channel: Channel) -> bool:
        return self._reasoned if channel is ReasoningDelta else self._answered and not self._thought

    def feed_slowly(self, chunk: Chunk) -> Output:
        self._shown = self._answered and not self.queue
        return super().feed_slowly(chunk)

    def on_piece(self, piece: Piece) -> None:
        if self._closer_in:
            adds_nothing = self._closer_in is ReasoningDelta or (
                piece.tag and piece.tag.role != "open"
            )
            if piece.blank or (piece.channel is self._closer_in and adds_nothing):
                return self.hold(piece)
            self._judge_closer("text")
        if piece.channel is ReasoningDelta:
            return self._in_reasoning(piece)
        if self._thought:
            return self._in_thought(piece, self._thought)
        if not (piece.tag and self._acts_in_text(piece, piece.tag)):
            self._in_text(piece)
        return None

    def on_chunk(self, chunk: Chunk) -> None:
        if isinstance(chunk, (ToolCallDelta, Finish)):
            ending = chunk.kind if isinstance(chunk, Finish) and not self._called else None
            self._called = self._called or isinstance(chunk, ToolCallDelta)
            if self._closer_in:
                self._judge_closer("call" if ending in (None, "max-tokens") else "nothing")
            if self._thought:
                self._leave_unclosed(self._thought, final=ending == "stop")
        elif self._closer_in:
            return self.hold(chunk)
        self._release_space()
        return self.emit(chunk)

    def _in_reasoning(self, piece: Piece) -> None:
        self._release_space()
        if piece.tag and self._seams and not self._answered:
            if piece.tag.role == "open" and not (self._reasoned or self._step.signed):
                return self._step.report("thought")
            if self._is_lone_closer(piece):
                self._closer_in = ReasoningDelta
                return self.hold(piece)
        if not piece.blank:
            self._reasoned, self._guessing = True, False
        return self.emit(piece)

    def _in_text(self, piece: Piece) -> None:
        self._wrote_call = self._wrote_call or bool(piece.parts)
        if self._answered and self.queue:
            self.hold(piece)
            if self.queue_weight > _MAX_CUT_THOUGHT:
                self.emit(*self.release())
        elif self._answered:
            self.emit(piece)
        elif piece.blank:
            self.hold(piece)
        elif self._guessing:
            self._thought = []
            for item in (*self.release(), piece):
                assert isinstance(item, Piece)
                self._in_thought(item, self._thought)
        else:
            text = "".join([item.text for item in self.release() if isinstance(item, Piece)])
            text += piece.text
            self._answered = True
            piece = piece._replace(text=trim_start(text) if self._closed else text)
            (self.hold if self._resumes_thought(text) else self.emit)(piece)

    def _resumes_thought(self, text: str) -> bool:
        """A server that ends a thought at a quoted closer leaves half a code span on each side."""
        possible = self._seams and not self._closed and text.startswith("`")
        return possible and bool(self.scanners[ReasoningDelta].quoting.open_span())

    def _in_thought(self, piece: Piece, thought: list[Piece]) -> None:
        if (tag := piece.tag) and (tag.role != "end" or self._harmony):
            # Once an opener has begun the thought, even a doubtful closer ends it.
            content = tag.role == "open" or (tag.doubtful and (self._mentioned or self._guessing))
            self._mentioned = tag.role == "open"
            if not content:
                return self._close_thought(tag)
        thought.append(piece)
        # An empty pair of tags must not leave a blank block behind.
        if piece.blank and not self._reasoned:
            return self.hold(piece.to(ReasoningDelta))
        self._reasoned = True
        return self.emit(*self.release(), piece.to(ReasoningDelta))

    def _acts_in_text(self, piece: Piece, tag: Tag) -> bool:
        """Acts on a tag in the text, unless it is content."""
        structural = self._harmony and tag.harmony
        at_start = not self._answered and not tag.doubtful
        anywhere = self._step.settings.wrap_thinking is True and not tag.doubtful
        may_close = self._seams if self._reasoned and not self._closed else self._wraps
        if tag.role == "open" and self._wraps and (at_start or anywhere or structural):
            self._release_space(beside_tag=True)
            self._thought, self._guessing = [piece], False
            self._harmony = tag.harmony
            self._step.report("thought")
        elif structural or (tag.role == "close" and at_start and may_close):
            self._close_thought(tag)
        elif self._is_lone_closer(piece) and may_close and not (self._closed or self._called):
            # What came in the same delta has not been shown, and need not be.
            self.emit(*self.release())
            unshown: list[Item] = []
            while self.out and _is_text(self.out[-1]):
                unshown.append(self.out.pop())
            for item in (*reversed(unshown), piece):
                self.hold(item)
            self._closer_in, self._thought_end = TextDelta, len(unshown)
            self._partly_shown = self._shown or any(_is_text(item) for item in self.out)
        else:
            return False
        return True

    def _is_lone_closer(self, piece: Piece) -> bool:
        tag = piece.tag
        if not tag or (tag.harmony and not piece.text.startswith("<|end|>")):
            return False
        paired, self._mentioned = self._mentioned, tag.role == "open"
        return tag.role == "close" and not tag.doubtful and not paired

    def _close_thought(self, tag: Tag) -> None:
        self._release_space(beside_tag=True)
        self._thought, self._closed, self._guessing = None, True, False
        self._harmony = self._harmony or tag.harmony
        self._step.report("thought")

    def _release_space(self, beside_tag: bool = False) -> None:
        """White space before the answer is dropped only beside a tag."""
        items = self.release()
        if not self._thought and (self._answered or not (beside_tag or self._closed)):
            self.emit(*items)

    def _judge_closer(self, follows: Literal["text", "call", "nothing"]) -> None:
        channel, self._closer_in = self._closer_in, None
        if channel is ReasoningDelta:
            self._free_answer(self.release(), has_text=follows == "text")
        else:
            self._fold_text(self.release(), ends_reply=follows == "nothing")

    def _fold_text(self, items: list[Item], ends_reply: bool) -> None:
        """The text before a lone closer was a thought, unless it is all the answer there is."""
        before, (closer, *after) = items[: self._thought_end], items[self._thought_end :]
        if ends_reply and not self._wrote_call:
            return self.emit(*items)
        if self._partly_shown:
            self.emit(*before, Reclassify())
        else:
            self.emit(*[item.to(ReasoningDelta) for item in before if isinstance(item, Piece)])
        self._step.report("seam" if self._reasoned else "thought")
        if not self._reasoned:
            self._step.learn_opener(omitted=True)
        assert isinstance(closer, Piece) and closer.tag
        self._answered, self._closed, self._harmony = False, True, closer.tag.harmony
        for item in after:
            self.handle(item)
        return None

    def _free_answer(self, items: list[Item], has_text: bool) -> None:
        """What follows a closer in the reasoning is the answer, unless the reply has another."""
        closer, *after = items
        assert isinstance(closer, Piece) and closer.tag
        answer = [item for item in after if isinstance(item, Piece)]
        if has_text and not all(piece.blank for piece in answer):
            return self.emit(*items)
        if self._step.signed:
            self.emit(closer, *[piece for piece in answer if piece.channel is ReasoningDelta])
            if all(piece.blank for piece in answer):
                return self.emit(*[item for item in after if not isinstance(item, Piece)])
        self._closed, self._harmony = True, closer.tag.harmony
        self._step.report("answer")
        for item in after:
            self.handle(item.to(TextDelta) if isinstance(item, Piece) else item)
        return None

    def _leave_unclosed(self, thought: list[Piece], final: bool) -> None:
        """No closer came. What was shown as a thought may be the answer, so it is given again."""
        self._thought = None
        self.release()
        text = "".join([piece.text for piece in thought])
        if self._guessing:
            self._guessing = False
            self._step.learn_opener(omitted=False)
        elif not final:
            return
        elif answer := _after_hidden_closer(thought):
            text = answer
        elif any(piece.parts for piece in thought) or self._harmony:
            return
        self._answered = True
        self._step.report("unclosed")
        self.emit(Piece(TextDelta, NEW, text))


def _is_text(item: Item) -> bool:
    return isinstance(item, Piece) and item.channel is TextDelta


def _after_hidden_closer(thought: list[Piece]) -> str:
    """A fence or a call that the thought left open can hide the real closer."""
    *before, answer = CLOSER.whole.split("".join([p.text for p in thought if not p.parts]))
    return answer.strip() if before and not CALL_OPENER.whole.search(answer) else ""
