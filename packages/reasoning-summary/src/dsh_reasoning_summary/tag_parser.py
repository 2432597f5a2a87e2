"""Finds `<summary>` tags in streaming text. Where the text is cut makes no difference."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from dsh_core import Markdown, join_text
from dsh_reasoning_summary.quoting import follows_parent, is_content, is_mid_sentence

_FLAGS = re.IGNORECASE | re.ASCII
_NAME = r"summary(?:\s[^<>]{0,200}+)?"
_MARK = re.compile(rf"<(/?){_NAME}(?<!/)>", _FLAGS)
_START_OF_MARK = re.compile(rf"</?(?:{_NAME}|summar|summa|summ|sum|su|s|)", _FLAGS)


class Tag(NamedTuple):
    start: int
    end: int
    text: str
    closed: bool = True


@dataclass
class _Open:
    start: int
    mid_sentence: bool
    """It may be only a mention of the tag, and is one unless it closes on its line."""
    pieces: list[str] = field(default_factory=list)
    inner_span: int | None = None
    """Set while a quoted opener in the note waits for its own closer: the code span it is in."""


class TagParser:
    """Offsets count the characters given to `feed`."""

    def __init__(self) -> None:
        self.tags: list[Tag] = []
        """Each is a closer with the nearest opener before it."""
        self.position = 0
        self._open: _Open | None = None
        self._tail = ""
        self._markdown = Markdown(ignore=("summary",))
        self.skip = self._markdown.add
        """In place of `feed`, for text without a `<` while the parser is `idle`."""

    @property
    def idle(self) -> bool:
        return self._open is None and not self._tail

    @property
    def opened_at(self) -> int | None:
        return self._open.start if self._open else None

    @property
    def settled(self) -> int:
        """Where the text ends that can no longer become the start of a mark."""
        return self.position - len(self._tail)

    def feed(self, text: str) -> None:
        base, done = self.settled, 0
        self.position += len(text)
        text = self._tail + text
        for mark in _MARK.finditer(text):
            self._plain(text[done : mark.start()])
            if mark[1]:
                self._closer(mark[0], base + mark.end())
            else:
                self._opener(mark[0], base + mark.start())
            done = mark.end()
        last = text.rfind("<", done)
        stop = last if last >= 0 and _START_OF_MARK.fullmatch(text, last) else len(text)
        self._plain(text[done:stop])
        self._tail = text[stop:]

    def unclosed(self) -> Tag | None:
        """The tag that is open now, as far as it got."""
        if self._open is None or self._open.mid_sentence:
            return None
        rest = "" if self._tail.startswith("</") else self._tail
        text = join_text([*self._open.pieces, rest]).strip()
        return Tag(self._open.start, self.position, text, closed=False)

    def _plain(self, text: str) -> None:
        self._markdown.add(text)
        if self._open:
            self._open.pieces.append(text)
            if self._open.mid_sentence and "\n" in text:
                self._open = None

    def _opener(self, mark: str, start: int) -> None:
        place = self._markdown.place()
        if not is_content(place):
            self._open = _Open(start, is_mid_sentence(place))
            self._markdown.add(mark)
            return
        if self._open and (place.span or follows_parent(place)):
            self._open.inner_span = place.span
        self._plain(mark)

    def _closer(self, mark: str, end: int) -> None:
        place = self._markdown.place()
        tag = self._open
        starts_span = place.span and place.after_opening_mark
        if tag and not (place.fenced or starts_span or tag.inner_span == place.span):
            self.tags.append(Tag(tag.start, end, join_text(tag.pieces).strip()))
            self._open = None
        elif tag:
            tag.inner_span = None
        self._plain(mark)
