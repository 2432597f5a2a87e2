"""Guesses that untagged text is a thought, in a reply that has no reasoning."""

import re

from dsh_core import (
    Chunk,
    Hold,
    Output,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
)
from dsh_thinking_guard.stages.holding import as_reasoning, says_something, text_of, without_text
from dsh_thinking_guard.step import Step

_OPENING = 200
_PATIENCE = 1500
"""Text that shows no musing in this many characters is released as the answer."""
_MAX_THOUGHT = 50_000
_HEADING = re.compile(r"\n#{1,6}[ \t]")
_MUSING = re.compile(
    r"\b(?:hm+|wait,|let me (?!know)|let's (?:see|think)"
    r"|I (?:need to|should|think)|the user|they (?:want|ask))"
    r"|嗯|让我|我需要|我应该|我得|我想想|用户(?:说|想|问|要|希望|提到)",
    re.IGNORECASE,
)
_REPORT_SIGNS = (
    (
        3,
        r"\A\W*(?:done|fixed|finished|completed?|summary|results?|status|progress"
        r"|here(?:'s| is| are)"
        r"|(?:I|we)(?:'ve| have) \w+|all \w+ (?:\w+ )?pass\w*)\b"
        r"|\A\W*(?:我?已|完成|搞定|以下|下面是|总结|结论|进度|进展|汇报)",
    ),
    (
        2,
        r"\b(?:fixed|added|updated|completed?|finished|done|passe[sd]|passing)\b|已经?\w|完成|通过|成功",
    ),
    (1, r"(?m)^\s*(?:[-*]|\d+[.)]) |\*\*|[✅✓✔]"),
    (1, r"\bnext[,:]|\bnow\b|接下来|下一步"),
    (-2, _MUSING.pattern),
)


def muses(text: str) -> bool:
    return bool(_MUSING.search(text[:_PATIENCE]))


def _is_report(text: str) -> bool:
    """Whether it opens like a note on progress, which is meant for the reader."""
    opening = text[:_OPENING]
    return sum(n for n, sign in _REPORT_SIGNS if re.search(sign, opening, re.IGNORECASE)) >= 3


class WrapStage:
    order = 400

    def __init__(self, step: Step) -> None:
        self._step = step
        self._hold = Hold()
        self._decided = self._in_code = False
        self._length = 0
        self._tail = ""

    @property
    def held(self) -> int:
        return self._hold.size

    def feed(self, chunk: Chunk) -> Output:
        if self._decided or not (self._hold.chunks or says_something(chunk)):
            return None
        self._hold.add(chunk)
        if isinstance(chunk, TextDelta):
            return self._read(chunk)
        if isinstance(chunk, ToolCallDelta):
            text = text_of(self._hold.chunks)
            return self._decide(fold=bool(text.strip()) and not _is_report(text))
        return self._decide(fold=False) if says_something(chunk) else ()

    def _read(self, delta: TextDelta) -> Output:
        before, window = self._length, self._tail + delta.text
        self._length += len(delta.text)
        if not self._tail and (window := window.lstrip()).startswith("#"):
            return self._decide(fold=False)
        self._tail = window[-8:]
        if not self._in_code and (heading := _HEADING.search(window)):
            text = text_of(self._hold.chunks)
            start = len(text) - len(window) + heading.start() + 1
            # Once there is code, a line that starts with `#` may be a comment.
            self._in_code = "```" in text[:start] or "~~~" in text[:start]
            if not self._in_code:
                return self._split(delta.index, text[:start], text[start:])
        if any(before <= limit < self._length for limit in (_OPENING, _PATIENCE, _MAX_THOUGHT)):
            text = text_of(self._hold.chunks)
            if _is_report(text) or len(text) > (_MAX_THOUGHT if muses(text) else _PATIENCE):
                return self._decide(fold=False)
        return ()

    def _split(self, index: int, lead: str, answer: str) -> list[Chunk]:
        if not muses(lead) or _is_report(lead) or len(lead) > _MAX_THOUGHT:
            return self._decide(fold=False)
        others = without_text(self._decide(fold=True))
        return [*others, ReasoningDelta(index, lead), TextDelta(index, answer)]

    def _decide(self, fold: bool) -> list[Chunk]:
        self._decided = True
        if not fold:
            return self._hold.release()
        self._step.report("wrap")
        return as_reasoning(self._hold.release())
