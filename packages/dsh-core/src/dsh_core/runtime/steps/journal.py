"""Keeps a copy of what a stage holds, since a stage that raised cannot be asked for it."""

import operator
from collections import deque
from collections.abc import Callable
from typing import TypeGuard

from dsh_core.api.stage import Output, Stage, weight
from dsh_core.model.chunks import (
    NEW,
    BlockEnd,
    BlockStart,
    Chunk,
    Finish,
    ReasoningDelta,
    Reclassify,
    TextDelta,
    ToolCallDelta,
)
from dsh_core.model.jsonio import dump_json
from dsh_core.model.text import join_text
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.runtime.plugins.results import as_list

MAX_HELD = 16_000_000
"""Characters that one stage may hold before it is set aside."""


class RetiredError(Exception):
    """Another stage of the same plugin has failed."""


class JournaledStage:
    def __init__(self, stage: Stage, context: HookContext) -> None:
        if isinstance(stage, type) or not all(hasattr(stage, n) for n in ("feed", "order", "held")):
            raise TypeError(
                "a stage is an instance with `feed(chunk)`, `order` (such as 700) and `held` "
                f"(0 if it keeps nothing back), not {stage!r:.80}"
            )
        self.order = int(stage.order)
        self.context = context
        self.feed: Callable[[Chunk], Output] = stage.feed
        self.journal: deque[Chunk] = deque()
        self.finish: Finish | None = None
        """The finish that the stage gave in place of the one that it was fed."""
        self.may_sleep = hasattr(stage, "wakes_on")
        self.limits_sleep = hasattr(stage, "wakes_after")
        self.stage = stage
        self._journal_weight = 0
        self._bypassed = False
        self._taken: list[Chunk] = []
        self._given: list[Chunk] = []
        self._call_ids: set[str] = set()

    def accept(self, chunk: Chunk, output: Output) -> list[Chunk]:
        """Check what the stage made of `chunk`. If this raises, `bypass` still has everything."""
        if output is None and self.journal and not isinstance(chunk, Finish):
            raise ValueError("a stage passed a chunk on while it still held earlier ones")
        items = as_list(output)
        chunks = [item for item in items if self._is_chunk(item)]
        held = 0 if self._bypassed else operator.index(self.stage.held)
        if not 0 <= held <= MAX_HELD:
            raise ValueError(f"a stage holds {held:,} characters; the limit is {MAX_HELD:,}")
        if isinstance(chunk, Finish):
            if held:
                raise ValueError("a stage still held text at the end of the reply")
            allowed = (chunk.with_calls(True), chunk.with_calls(False)) if chunk.complete else ()
            self.finish = next((item for item in items if item in allowed), None)
        else:
            self._taken.append(chunk)
            self.journal.append(chunk)
            self._journal_weight += weight(chunk)
        self._trim(held)
        self._given += chunks
        return chunks

    def bypass(self) -> list[Chunk]:
        """Give back what the stage held, and pass everything from now on."""
        held, self._bypassed = list(self.journal), True
        self._trim(0)
        self.feed = lambda chunk: None
        return held

    def block(self) -> None:
        """Drop what the stage held, and everything from now on."""
        self.bypass()
        self.feed = lambda chunk: []

    def retire(self) -> None:
        """Bypass the stage at its next chunk, which is when its journal is due."""

        def refuse(chunk: Chunk) -> Output:
            raise RetiredError

        if not self._bypassed:
            self.feed = refuse

    def changed_reply(self) -> bool:
        return _substance(self._taken) != _substance(self._given)

    def _is_chunk(self, item: object) -> TypeGuard[Chunk]:
        """Effects go to the context, and the pipeline adds the finish itself."""
        if isinstance(item, (TextDelta, ReasoningDelta)):
            valid = _is_index(item.index) and isinstance(item.text, str)
        elif isinstance(item, ToolCallDelta):
            valid = self._is_valid_call(item)
        elif isinstance(item, (BlockStart, BlockEnd)):
            valid = _is_index(item.index)
        elif isinstance(item, (Reclassify, Finish)):
            return isinstance(item, Reclassify)
        else:
            self.context.take_effect(item)
            return False
        if not valid:
            raise TypeError(f"a stage emitted the malformed chunk {item!r:.120}")
        if item.extra is not None:
            dump_json({**item.extra})
        return True

    def _is_valid_call(self, delta: ToolCallDelta) -> bool:
        texts = (delta.id, delta.arguments_delta, delta.name or "")
        if not _is_index(delta.index) or not all(isinstance(text, str) for text in texts):
            return False
        if delta.index < 0 and delta.id and delta.name:
            self._call_ids.add(delta.id)
        return delta.index >= 0 or delta.id in self._call_ids

    def _trim(self, held: int) -> None:
        journal, excess = self.journal, self._journal_weight - held
        if not held:
            journal.clear()
        while journal and excess > 0:
            first = journal.popleft()
            if isinstance(first, (TextDelta, ReasoningDelta)) and len(first.text) > excess:
                journal.appendleft(type(first)(first.index, first.text[excess:]))
            excess -= weight(first)
        self._journal_weight = min(self._journal_weight, held)


def _is_index(index: object) -> bool:
    return type(index) is int and NEW <= index < 2**31


def _substance(chunks: list[Chunk]) -> tuple[object, ...]:
    calls = [chunk for chunk in chunks if type(chunk) is ToolCallDelta]
    return (
        join_text(chunk.text for chunk in chunks if type(chunk) is TextDelta),
        join_text(chunk.text for chunk in chunks if type(chunk) is ReasoningDelta),
        join_text(delta.arguments_delta for delta in calls),
        {(delta.index, delta.id, delta.name) for delta in calls if delta.name},
        sum(type(chunk) is Reclassify for chunk in chunks),
    )
