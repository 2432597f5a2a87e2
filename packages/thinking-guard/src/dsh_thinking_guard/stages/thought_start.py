"""Decides whether an opener begins a thought, from the first words after it."""

from enum import Enum, auto

from dsh_thinking_guard.markup.pairs import Pair
from dsh_thinking_guard.markup.tags import Fit, Tag, ends_sentence
from dsh_thinking_guard.stages.scanning import Piece
from dsh_thinking_guard.step import Step

_MAX_PLACEHOLDER = 32
"""In "`<think>your steps</think>` is the form", the words between the tags are this short."""
_MAX_SENTENCE = 400
"""The same, after an opener that reads like the first word of a sentence."""
_COPY_SAMPLE = 120
"""A thought that begins like a text that the model was given waits for its closer."""


class Verdict(Enum):
    UNDECIDED = auto()
    THOUGHT = auto()
    CONTENT = auto()


class ThoughtStart:
    def __init__(self, step: Step, opener: Tag, pair: Pair) -> None:
        self._step = step
        self._opener = opener
        self._pair = pair
        self._texts: list[str] = []
        self._length = 0
        self._is_blank = True
        self._has_line_break = False
        self._may_be_copy = step.was_shown(opener.text)
        self._limit = _MAX_PLACEHOLDER if opener.fit is Fit.CLEAR else _MAX_SENTENCE

    def read(self, piece: Piece) -> Verdict:
        tag = piece.tag
        if tag and self._pair.is_closed_by(tag.text):
            is_content = self._is_subject(tag) or self._is_copy(tag.text)
            return Verdict.CONTENT if is_content else Verdict.THOUGHT
        self._texts.append(piece.text)
        self._length += len(piece.text)
        self._is_blank = self._is_blank and piece.blank
        self._has_line_break = self._has_line_break or "\n" in piece.text
        if self._may_be_copy and self._length - len(piece.text) <= _COPY_SAMPLE < self._length:
            # The sample's last word may be half of an escape.
            sample = "".join(self._texts)[:_COPY_SAMPLE].rpartition(" ")[0]
            self._may_be_copy = self._step.is_copy(self._opener.text + sample)
        # An empty pair of tags must not leave a blank block behind.
        is_open = self._is_blank or self._may_be_copy or self._may_be_subject
        return Verdict.UNDECIDED if is_open else Verdict.THOUGHT

    def end(self, is_answer: bool) -> Verdict:
        """No closer came. With `is_answer`, the reply has nothing else to show."""
        is_content = is_answer or self._opener.fit is not Fit.CLEAR or self._is_copy("")
        return Verdict.CONTENT if is_content else Verdict.THOUGHT

    @property
    def _may_be_subject(self) -> bool:
        is_one_line = not self._has_line_break or self._opener.fit is not Fit.CLEAR
        return is_one_line and self._length <= self._limit

    def _is_subject(self, closer: Tag) -> bool:
        inside = "".join(self._texts)
        is_placeholder = not ends_sentence(inside) or not inside.strip(" .…")
        # In "<think>We split on </think> and…", it is only the closer that is named.
        is_one_phrase = inside.startswith(" ") or not inside.endswith(" ")
        may_be_subject = self._may_be_subject or self._is_blank
        return may_be_subject and is_placeholder and is_one_phrase and closer.sentence_goes_on

    def _is_copy(self, closer: str) -> bool:
        # Chat templates hold the empty pair, and so do the replies of models that use them.
        if self._is_blank or not self._may_be_copy:
            return False
        return self._step.is_copy("".join([self._opener.text, *self._texts, closer]))
