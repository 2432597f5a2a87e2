"""Turns tool calls that were written as text into real ones.

They wait for the finish: a later closer, a structured copy or the token limit cancels them.
"""

import json
import re
from typing import Any

from dsh_core import (
    Chunk,
    Finish,
    ReasoningDelta,
    Reclassify,
    TextDelta,
    ToolCallDelta,
    join_text,
    new_call,
)
from dsh_thinking_guard.dialects.values import parse_json, unwrapped
from dsh_thinking_guard.markup.scanner import Part
from dsh_thinking_guard.markup.tags import Tag
from dsh_thinking_guard.stages.scanning import Channel, Item, Piece, ScanningStage
from dsh_thinking_guard.step import Step

_MAX_AFTERTHOUGHT = 200
"""With more reasoning than this after it, a call was a draft."""
_SECOND_THOUGHTS = re.compile(
    r"\b(?:no|nope|not|cannot|never|but|however|(?:al)?though|instead|actually|rather|better|too"
    r"|maybe|perhaps|or|would|could|might|unless|wait(?! for)|hm+|oops|hold on|second thought"
    r"|scratch|skip|cancel|wrong|risk[sy]?|dangerous|unsafe|destructive|ask|permission|approval"
    r"|example|draft)\b|n['’]t\b|[?？不但别太]|算了|等等|还是|其实|或者"
    r"|危险|风险|先问|询问|同意|取消|也许|可能|示例|例子|草稿",
    re.IGNORECASE,
)


class CallsStage(ScanningStage):
    order = 100

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self._waiting_in: Channel | None = None
        """The channel of the calls in the queue."""
        self._has_text = self._drafted = self._in_tags = False
        self._afterthought = ""
        self._opener_at = self._call_block = self._restored = 0
        self._structured: dict[int, list[ToolCallDelta]] = {}

    def passes_prose(self, channel: Channel) -> bool:
        return self._has_text or channel is ReasoningDelta

    def on_piece(self, piece: Piece) -> None:
        if piece.parts and not any(map(self._may_run, piece.parts)):
            piece = piece._replace(parts=())
        if piece.channel is ReasoningDelta:
            self._in_reasoning(piece)
        elif piece.blank and not self._has_text:
            self.hold(piece)  # Left alone beside a call, it would be a blank block.
        else:
            self._in_text(piece)

    def on_chunk(self, chunk: Chunk) -> None:
        if isinstance(chunk, Reclassify):
            return self._reclassify(chunk)
        if isinstance(chunk, ToolCallDelta):
            self._structured.setdefault(chunk.index, []).append(chunk)
            self._drop_draft()
        elif isinstance(chunk, Finish):
            self._finish(chunk)
        return self._pass(chunk)

    def _pass(self, item: Item) -> None:
        if self._waiting_in:
            self.hold(item)
        else:
            self.emit(*self.release(), item)

    def _drop_draft(self) -> None:
        if self._waiting_in is ReasoningDelta:
            self._waiting_in = None
            self.queue = [_as_prose(item) for item in self.queue]

    def _in_reasoning(self, piece: Piece) -> None:
        if piece.parts:
            if self._drafted or self._has_text or self._structured or self._waiting_in:
                self._drop_draft()
                piece = piece._replace(parts=())
            else:
                self._waiting_in, self._call_block = ReasoningDelta, piece.block
            self._drafted = True
        elif self._waiting_in is ReasoningDelta:
            self._afterthought += piece.text
            moved_on = piece.block != self._call_block and not piece.blank
            if moved_on or len(self._afterthought) > _MAX_AFTERTHOUGHT:
                self._drop_draft()
        self._pass(piece)

    def _in_text(self, piece: Piece) -> None:
        self._drop_draft()
        if piece.parts:
            self._waiting_in = TextDelta
        else:
            self._has_text = self._has_text or not piece.blank
        if piece.tag:
            self._at_tag(piece.tag)
        self._pass(piece)

    def _at_tag(self, tag: Tag) -> None:
        """Think tags that were left in the text still mark the calls inside them as drafts."""
        if tag.role == "open":
            self._in_tags = self._in_tags or not tag.doubtful
        elif tag.harmony and not self._in_tags:
            return  # These tokens also stand between real calls.
        else:
            self._drop_tagged_calls()
            self._in_tags = self._in_tags and tag.doubtful
        self._opener_at = len(self.queue) if self._waiting_in else 0

    def _drop_tagged_calls(self) -> None:
        self.queue[self._opener_at :] = map(_as_prose, self.queue[self._opener_at :])

    def _reclassify(self, chunk: Reclassify) -> None:
        self.emit(chunk)
        self._waiting_in, self._opener_at = None, 0
        self._has_text = self._in_tags = False
        self.scanners[TextDelta].quoting.reset()
        for item in self.release():
            self.handle(item.to(ReasoningDelta) if isinstance(item, Piece) else item)
        if self.queue:
            self.queue_weight += 1  # The host's copy of what is held ends with this chunk.

    def _may_run(self, part: Part) -> bool:
        declared = bool(part.calls) and all(
            call.name in self._step.restorable_tools for call in part.calls
        )
        return declared and not self._step.was_given(part.text)

    def _finish(self, finish: Finish) -> None:
        if _SECOND_THOUGHTS.search(self._afterthought):
            self._drop_draft()
        said = [item for item in self.queue if isinstance(item, Piece) and not item.blank]
        if self._in_tags and said and not said[-1].parts:
            self._drop_tagged_calls()  # The thought never closed, and it went on after them.
        waiting, self._waiting_in = self._waiting_in, None
        if not waiting or self._step.overflowed or finish.kind not in ("stop", "tool-calls"):
            return
        structured = [_whole_call(deltas) for deltas in self._structured.values()]
        items = self.release()
        if not any(isinstance(item, Piece) and item.parts for item in items):
            self.emit(*items)
            return
        for item in items:
            if not isinstance(item, Piece):
                self.emit(item)
            elif item.parts:
                self._restore(item, structured)
            elif self._has_text or item.channel is ReasoningDelta or not item.blank:
                self.emit(item)
        if self._restored:
            self._step.report("call", self._restored)

    def _restore(self, piece: Piece, structured: list[tuple[str, Any]]) -> None:
        runs = [self._may_run(part) for part in piece.parts]
        left = [part for part, run in zip(piece.parts, runs, strict=True) if not run]
        if piece.channel is ReasoningDelta and self._step.signed:
            self.emit(piece)
        elif any(part.calls for part in left):
            self.emit(piece._replace(text="".join([part.text for part in left])))
        for part, run in zip(piece.parts, runs, strict=True):
            for call in part.calls if run else ():
                schemas = self._step.restorable_tools[call.name]
                arguments = unwrapped(call.arguments(schemas), schemas)
                if (call.name, arguments) in structured:
                    self._step.report("echo")
                else:
                    self._restored += 1
                    self.emit(new_call(call.name, json.dumps(arguments, ensure_ascii=False)))


def _as_prose(item: Item) -> Item:
    return item._replace(parts=()) if isinstance(item, Piece) else item


def _whole_call(deltas: list[ToolCallDelta]) -> tuple[str, Any]:
    name = next((delta.name for delta in deltas if delta.name), "")
    return name, parse_json(join_text(delta.arguments_delta for delta in deltas) or "{}", None)
