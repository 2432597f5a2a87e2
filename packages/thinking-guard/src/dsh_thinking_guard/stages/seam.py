"""Guesses, from a mechanical break, that a thought runs on in the text."""

import re

from dsh_core import NEW, Chunk, Hold, Output, ReasoningDelta, TextDelta, ToolCallDelta
from dsh_thinking_guard.stages.holding import as_reasoning, says_something, text_of, without_text
from dsh_thinking_guard.step import Step

_TAIL = 400
_HEAD = 60
_MAX_THOUGHT = 4000
_BRACKETS = ("()", "[]", "{}", "（）", "「」", "【】", "“”")
_BREAKS_OFF = re.compile(
    r"(?:[,;:，；：、—–]|\s-|\b(?:and|or|but|because|so|if|then|that|which|while|when|since|to|of"
    r"|with|for|the)|而且|并且|但是|因为|所以|或者|然后|如果|以及|[和与或但]) *\Z"
)
_FRESH_START = re.compile(
    r"\s*(?:#|[-*+>] |\d+[.)、]|\||```|\*\*|(?:Here|Yes|No|Sure|Done|In short|The answer|Answer"
    r"|Summary)\b|好的|是的|以下|下面是|答案|结论|总结|已)"
)


def runs_on(reasoning: str, text: str) -> bool:
    """Whether `text` reads as the rest of a sentence that `reasoning` left unfinished."""
    line, head = reasoning[-_TAIL:].rpartition("\n")[2], text[:_HEAD]
    if not line or not head.strip() or _FRESH_START.match(head):
        return False
    closes_span = line.count("`") % 2 == 1 and "`" in head
    closes_bracket = any(
        line.count(opener) > line.count(closer) and closer in head.partition(opener)[0]
        for opener, closer in map(tuple, _BRACKETS)
    )
    splits_word = re.fullmatch("[A-Za-z][a-z]", line[-1] + head[0])
    return bool(closes_span or closes_bracket or splits_word or _BREAKS_OFF.search(line))


class SeamStage:
    """With no closer to go by, it folds text only when a call follows: else that is the answer."""

    order = 500

    def __init__(self, step: Step) -> None:
        self._step = step
        self._hold = Hold()
        self._tail = ""
        self._block = NEW
        self._length = 0
        self._decided = False

    @property
    def held(self) -> int:
        return self._hold.size

    def feed(self, chunk: Chunk) -> Output:
        if self._decided:
            return None
        if isinstance(chunk, ReasoningDelta) and chunk.text and not self._length:
            self._tail, self._block = (self._tail + chunk.text)[-_TAIL:], chunk.index
            return [*self._hold.release(), chunk] if self._hold.chunks else None
        if not self._tail:
            self._decided = says_something(chunk)
            return None
        # The end of the reasoning waits too, so that the thought can stay one block.
        self._hold.add(chunk)
        if isinstance(chunk, TextDelta):
            before, self._length = self._length, self._length + len(chunk.text)
            marked = chunk.index in (self._block, NEW)  # A tag has already placed the boundary.
            whole = before < _HEAD <= self._length and not self._runs_on()
            return self._release() if marked or whole or self._length > _MAX_THOUGHT else ()
        if isinstance(chunk, ToolCallDelta) and self._runs_on():
            return self._fold()
        return self._release() if says_something(chunk) else ()

    def _runs_on(self) -> bool:
        return runs_on(self._tail, text_of(self._hold.chunks))

    def _release(self) -> list[Chunk]:
        self._decided = True
        return self._hold.release()

    def _fold(self) -> list[Chunk]:
        self._step.report("seam")
        chunks = self._release()
        # If a block that was rewritten turns out signed, what was added to it cannot be told apart.
        if self._step.signed or self._step.settings.letme_rewrite:
            return as_reasoning(chunks)
        return [ReasoningDelta(self._block, text_of(chunks)), *without_text(chunks)]
