"""Finds the tool calls that were written as text, and gives them to `restore.py` at the finish.

Markup is a call only where a real one stands: nothing before it sets it off, and nothing but other
calls follows it. So it waits for the finish, or until what follows shows that it is text.
"""

from dsh_core import Chunk, Finish, ReasoningDelta, Reclassify, TextDelta, ToolCallDelta
from dsh_thinking_guard.call_words import leads_to_call
from dsh_thinking_guard.markup.runs import Run
from dsh_thinking_guard.markup.tags import Fit, Tag
from dsh_thinking_guard.prompt import asks_for_json, asks_to_see_call
from dsh_thinking_guard.stages.restore import Restorer
from dsh_thinking_guard.stages.scanning import (
    Channel,
    Item,
    Piece,
    ScanningStage,
    is_text,
    moved_to,
)
from dsh_thinking_guard.stages.tail import Follows, Tail
from dsh_thinking_guard.step import Step


class CallsStage(ScanningStage):
    order = 100

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._restorer = Restorer(step)
        self._candidates: list[Piece] = []
        """The runs in the queue that stand where calls do. They are all in one channel."""
        self._tail: Tail | None = None
        """What has followed the last of them."""
        self._spoilt: set[Channel] = set()
        """Channels where a call stays text. A later call may depend on it, so that stays too."""
        self._has_text = False
        self._has_text_before = False
        """Text came before the first candidate."""
        self._in_tags = False
        """A thought that was left in the text is open."""
        self._spoilt_before_tags = False

    def passes_prose(self, channel: Channel) -> bool:
        return self._has_text or channel is ReasoningDelta

    def on_piece(self, piece: Piece) -> None:
        if piece.channel is TextDelta and not piece.blank:
            self._drop_draft()
        if piece.run and self._is_candidate(piece.channel, piece.run):
            return self._add_candidate(piece, piece.run)
        if self._tail and self._waiting_in is piece.channel:
            self._tail.add(piece.text)
            if self._tail.is_surely_text:
                self._leave_as_text(piece.channel)
        if piece.channel is TextDelta:
            if piece.blank and not self._has_text:
                return self.hold(piece)  # Left alone beside a call, it would be a blank block.
            if piece.tag:
                self._at_tag(piece.tag)
            self._has_text = True
        return self._pass(piece)

    def on_chunk(self, chunk: Chunk) -> None:
        if isinstance(chunk, Reclassify):
            return self._reclassify(chunk)
        if isinstance(chunk, ToolCallDelta):
            self._restorer.note_structured(chunk)
            self._drop_draft()
        elif isinstance(chunk, Finish):
            self._finish(chunk)
        return self._pass(chunk)

    @property
    def _waiting_in(self) -> Channel | None:
        return self._candidates[0].channel if self._candidates else None

    @property
    def _lead(self) -> str:
        """What the person reads before the first candidate."""
        first = self._candidates[0]
        return first.run.before if first.run and first.channel is TextDelta else ""

    def _pass(self, item: Item) -> None:
        if self._candidates:
            self.hold(item)
        else:
            self.emit(*self.release(), item)

    def _is_candidate(self, channel: Channel, run: Run) -> bool:
        if not run.stands or channel in self._spoilt or not leads_to_call(run.before):
            return False
        is_alone = not (self._has_text or self._candidates or self._restorer.has_structured)
        if channel is ReasoningDelta and not is_alone:
            self._drop_draft()
            return False
        follows = self._tail.judge_before_call() if self._tail else Follows.NOTHING
        if run.is_broken or follows is Follows.TEXT:
            self._leave_as_text(channel)
            return False
        is_whole_reply = channel is TextDelta and not self._has_text
        if run.is_bare and (not is_whole_reply or asks_for_json(self._step.request)):
            return False
        return follows is not Follows.RESULT and any(map(self._restorer.may_restore, run.parts))

    def _add_candidate(self, piece: Piece, run: Run) -> None:
        if not self._candidates:
            self._has_text_before = self._has_text
        self._candidates.append(piece)
        self._tail = Tail(run, allows_remark=not self._in_tags)
        self.hold(piece)

    def _leave_as_text(self, channel: Channel) -> None:
        self._forget_candidates()
        self._spoilt.add(channel)

    def _drop_draft(self) -> None:
        """A call in the reasoning runs only if the reply has no text and no other call."""
        if self._waiting_in is ReasoningDelta:
            self._leave_as_text(ReasoningDelta)

    def _forget_candidates(self) -> None:
        self._candidates = []
        self._tail = None

    def _at_tag(self, tag: Tag) -> None:
        """Think tags that were left in the text still make drafts of the calls between them."""
        closes = self._in_tags and tag.closes_thought and tag.fit >= Fit.LIKELY
        if tag.opens_thought and tag.fit > Fit.MENTIONED and not self._in_tags:
            self._in_tags = True
            self._spoilt_before_tags = TextDelta in self._spoilt or not leads_to_call(tag.before)
            if self._has_text:
                self._leave_as_text(TextDelta)
            self.scanners[TextDelta].restart()
        elif tag.is_lone_closer or closes:
            self._forget_candidates()
            if self._in_tags and not self._spoilt_before_tags:
                self._spoilt.discard(TextDelta)
            self._in_tags = False
            self.scanners[TextDelta].restart()

    def _reclassify(self, chunk: Reclassify) -> None:
        """The text so far was reasoning, and is judged again as that."""
        self.emit(chunk)
        self._forget_candidates()
        if TextDelta in self._spoilt:
            self._spoilt = {ReasoningDelta}
        self._has_text = False
        self._in_tags = False
        self.scanners[TextDelta].restart()
        self.replay(moved_to(ReasoningDelta, self.release()))
        if self.queue:
            self.queue_weight += 1  # The host's copy of what is held ends with this chunk.

    def _finish(self, finish: Finish) -> None:
        follows = self._tail.judge() if self._tail else Follows.TEXT
        ends_well = follows not in (Follows.TEXT, Follows.NOTE) and finish.complete
        may_run = ends_well and not self._step.overflowed
        if may_run and not asks_to_see_call(self._step.request, self._lead):
            items = self.release()
            if follows is Follows.RESULT:
                items = self._restorer.without_result(items, self._candidates[-1])
            items = self._restorer.restore(items, self._candidates)
            self.emit(*(items if self._has_text_before else _without_blank_text(items)))
        self._forget_candidates()


def _without_blank_text(items: list[Item]) -> list[Item]:
    has_text = any(is_text(item) and not item.blank for item in items)
    return items if has_text else [item for item in items if not is_text(item)]
