"""Keeps a thought once when it arrives in both channels."""

from typing import Any

from dsh_core import (
    NEW,
    BlockStart,
    Chunk,
    Finish,
    Hold,
    Output,
    ReasoningDelta,
    Reclassify,
    TextDelta,
    ToolCallDelta,
)
from dsh_thinking_guard.stages.holding import MAX_HELD, text_of, trim_start, without_text
from dsh_thinking_guard.step import Step

_MIN_PREFIX = 10
"""A shorter thought, such as "Yes.", may well be how the answer really starts."""


def is_preamble(thought: str, rest: str) -> bool:
    """Whether a copy of `thought` that is followed by `rest` can go, leaving a whole answer."""
    stands_alone = thought[-1:] in ".!?。！？" or "\n" in rest[: len(rest) - len(rest.lstrip())]
    return len(thought) >= _MIN_PREFIX and stands_alone and bool(rest.strip())


class DedupeStage:
    """Text waits only for as long as it matches the reasoning."""

    order = 200
    wakes_on: frozenset[str] = frozenset()
    """Once it has passed a delta on, it only collects the rest of that block."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._hold = Hold()
        self._reasoning: list[str] = []
        self._text: list[str] = []
        """Kept because a lone closer may yet turn it into reasoning."""
        self._own_blocks: set[int] = set()
        self._run: tuple[type, int] | None = None
        self._reasoning_index: int | None = None
        self._text_started = False
        self._original = ""
        """What the run in progress is being compared with."""
        self._matched = 0
        self._rest: list[str] = []

    @property
    def held(self) -> int:
        return self._hold.size

    def feed(self, chunk: Any) -> Output:
        kind = type(chunk)
        if kind is TextDelta:
            if self._text_started:
                self._text.append(chunk.text)
                return None
        elif kind is ReasoningDelta and chunk.index == self._reasoning_index:
            self._reasoning.append(chunk.text)
            return None
        holding = bool(self._hold.chunks)
        out = self._feed(chunk)
        return None if not holding and len(out) == 1 and out[0] is chunk else out

    def _feed(self, chunk: Chunk) -> list[Chunk]:
        if isinstance(chunk, (TextDelta, ReasoningDelta)) and chunk.text:
            out = [] if self._run == (type(chunk), chunk.index) else self._begin_run(chunk)
            return out + self._compare(chunk)
        if isinstance(chunk, BlockStart) and chunk.block_type == "reasoning":
            self._own_blocks.add(chunk.index)
        if isinstance(chunk, (ToolCallDelta, Reclassify, Finish)):
            # Text that nothing follows is the final answer, even if it is a copy.
            run = self._run
            out = self._end_run(may_drop_text=not isinstance(chunk, Finish))
            if isinstance(chunk, Reclassify):
                self._reasoning += self._text
                self._text, self._text_started = [], False
                self._reasoning_index = run[1] if run else None
            return [*out, chunk]
        if not self._hold.chunks:
            return [chunk]
        self._hold.add(chunk)
        return []

    def _begin_run(self, delta: TextDelta | ReasoningDelta) -> list[Chunk]:
        out = self._end_run(may_drop_text=False)
        own = isinstance(delta, ReasoningDelta) and delta.index in self._own_blocks
        self._run, self._reasoning_index = (type(delta), delta.index), None
        self._original = "" if own or delta.index == NEW else "".join(self._reasoning).strip()
        self._matched, self._rest = 0, []
        return out

    def _compare(self, delta: TextDelta | ReasoningDelta) -> list[Chunk]:
        self._hold.add(delta)
        text = delta.text if self._matched else delta.text.lstrip()
        expected = self._original[self._matched : self._matched + len(text)]
        if self._original and text.startswith(expected) and self.held <= MAX_HELD:
            self._matched += len(expected)
            self._rest.append(text[len(expected) :])
            if not self._rest[-1].strip():
                return []
            rest = "".join(self._rest)
            guesses = isinstance(delta, TextDelta) and self._step.settings.dedupe_text is True
            if guesses and is_preamble(self._original, rest):
                self._step.report("repeat")
                self._original, self._text_started = "", True
                return [
                    *without_text(self._hold.release()),
                    TextDelta(delta.index, trim_start(rest)),
                ]
        self._original = ""
        if isinstance(delta, ReasoningDelta):
            self._reasoning_index = delta.index
        else:
            self._text_started = True
        return self._keep()

    def _end_run(self, may_drop_text: bool) -> list[Chunk]:
        copied = self._original and self._matched == len(self._original)
        run, self._run, self._original = self._run, None, ""
        if copied and run and (may_drop_text or run[0] is ReasoningDelta):
            self._step.report("repeat")
            return without_text(self._hold.release())
        return self._keep()

    def _keep(self) -> list[Chunk]:
        chunks = self._hold.release()
        self._reasoning += [chunk.text for chunk in chunks if isinstance(chunk, ReasoningDelta)]
        self._text.append(text_of(chunks))
        return chunks
