"""Tidies the reasoning a sentence at a time. It never touches the text."""

import re

from dsh_core import Chunk, Output, ReasoningDelta
from dsh_thinking_guard.sentences import intent_of, rewrite_opener, strip_filler
from dsh_thinking_guard.step import Step

_MAX_SENTENCE = 400
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")


class OpenersStage:
    order = 600

    def __init__(self, step: Step) -> None:
        self._step = step
        self._index = 0
        self._unfinished = ""
        self._intent = ""
        """The newest concrete intent of a run, which the next one would replace."""
        self._intent_weight = 0
        self._mid_sentence = self._in_fence = False

    @property
    def held(self) -> int:
        return self._intent_weight + len(self._unfinished)

    def feed(self, chunk: Chunk) -> Output:
        if not isinstance(chunk, ReasoningDelta):
            return [*self._flush(), chunk] if self.held else None
        out = self._flush() if chunk.index != self._index else []
        self._index, text, start = chunk.index, self._unfinished + chunk.text, 0
        edited = []
        while True:
            end = _SENTENCE_END.search(text, start, start + _MAX_SENTENCE)
            stop = end.end() if end else start + _MAX_SENTENCE
            if stop > len(text):
                break
            edited.append(self._edit(text[start:stop]))
            start, self._mid_sentence = stop, not end
        self._unfinished = text[start:]
        return out + self._deltas("".join(edited))

    def _flush(self) -> list[Chunk]:
        text = self._edit(self._unfinished) + self._settle_intents()
        self._unfinished, self._mid_sentence = "", False
        return self._deltas(text)

    def _deltas(self, text: str) -> list[Chunk]:
        return [ReasoningDelta(self._index, text)] if text else []

    def _settle_intents(self) -> str:
        intent, self._intent, self._intent_weight = self._intent, "", 0
        return intent

    def _edit(self, raw: str) -> str:
        settings, sentence = self._step.settings, raw.lstrip()
        indent = raw[: len(raw) - len(sentence)]
        if not sentence and self._intent:
            self._intent += raw
            self._intent_weight += len(raw)
            return ""
        self._in_fence ^= sentence.startswith(("```", "~~~"))
        if self._mid_sentence or self._in_fence or not sentence or len(indent) > 3:
            return self._settle_intents() + raw
        if settings.filler_strip:
            sentence = strip_filler(sentence)
        intent = intent_of(sentence) if settings.intent_prune else None
        edited = "" if intent == "vague" or not sentence else indent + rewrite_opener(sentence)
        if edited != raw or (intent and self._intent):
            self._step.report("openers")
        if not edited:
            self._intent_weight += len(raw) if self._intent else 0
            return ""
        if not intent:
            return self._settle_intents() + edited
        self._intent, self._intent_weight = edited, len(raw)
        return ""
