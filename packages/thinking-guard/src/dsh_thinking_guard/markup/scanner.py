"""Splits one channel into prose, think tags and runs of tool calls."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from dsh_core import Json, Markdown
from dsh_thinking_guard.dialects.dialect import Source
from dsh_thinking_guard.markup.cursor import Cursor, Reading, Token
from dsh_thinking_guard.markup.runs import (
    MARKED_OPENER,
    RUN_START,
    RUN_START_OF_LINE,
    Run,
    may_start_call,
    read_run,
)
from dsh_thinking_guard.markup.tags import AFTER_TAG, SHOWN, TAG, Fit, Tag, read_tag

TRIGGERS = frozenset("<[]◁\n")
"""Text without these characters holds no marker, unless it starts a line."""
_TRIGGER = re.compile(f"[{re.escape(''.join(sorted(TRIGGERS)))}]")
_MARKER = Token(f"{TAG.pattern}|{RUN_START}")
_LINE_MARKER = Token(RUN_START_OF_LINE)
_NOT_SPACE = re.compile(r"\S")
_NOT_IN_NAME = re.compile(r"[^\w.-]")


class Span(NamedTuple):
    text: str
    tag: Tag | None = None
    run: Run | None = None


class Scanner:
    """Hands over each span as soon as it is known, so the receiver can `restart` after it."""

    def __init__(self, tools: Mapping[str, Json], receive: Callable[[Span], None]) -> None:
        # reasoning-summary's note may be left open in front of a call.
        self.markdown = Markdown(ignore=("summary",))
        self.pending = 0
        """Characters that were pushed and have not come back."""
        self.starts_line = False
        self._tools = tools
        self._receive = receive
        self._cursor = Cursor()
        self._reading: Reading[None] | None = None
        self.restart()

    def restart(self) -> None:
        """What follows is a new text, such as the answer after a thought."""
        self.markdown.reset()
        self.is_blank = True
        self._has_call = False
        self._opener: Tag | None = None
        """One that was left as content, so that the next closer may be its partner."""

    def skip(self, text: str) -> bool:
        """In place of `push` while nothing is pending: takes the text if it is only prose."""
        if self.is_blank or self._find_marker(text, 0) is not None:
            return False
        self.markdown.add(text)
        self.starts_line = text.endswith("\n") if text else self.starts_line
        return True

    def push(self, text: str) -> None:
        self.pending += len(text)
        self._cursor.push(text)
        self._resume()

    def flush(self) -> None:
        """No marker goes on past this point."""
        self._cursor.ended = True
        self._resume()
        self._cursor.ended = False

    def _resume(self) -> None:
        self._reading = self._reading or self._scan()
        if next(self._reading, True):
            self._reading = None

    def _scan(self) -> Reading[None]:
        cursor = self._cursor
        while (start := self._find_marker(cursor.text, cursor.at)) is not None:
            cursor.at = start
            yield from self._read_marker()
            self.starts_line = False
        cursor.at = len(cursor.text)
        if prose := cursor.take():
            self.starts_line = prose.endswith("\n")
            self._prose(prose)

    def _find_marker(self, text: str, at: int) -> int | None:
        """Where one may start."""
        first = _NOT_SPACE.search(text, at) if self.is_blank else None
        if first and self._may_open_reply(text, first.start()):
            return first.start()
        if self.starts_line and self._may_open_line(text, at):
            return at
        while trigger := _TRIGGER.search(text, at):
            at = trigger.end()
            if trigger[0] == "\n":
                if self._may_open_line(text, at):
                    return at
            elif _starts(_MARKER, text, at - 1) and not _ends_link(text, at - 1):
                return at - 1
        return None

    def _may_open_reply(self, text: str, at: int) -> bool:
        return text[at] in "{[" or self._may_name_tool(text, at) or self._may_open_line(text, at)

    def _may_open_line(self, text: str, at: int) -> bool:
        """Of the elements that begin a line, only one named after a tool needs a closer look."""
        if text.startswith("<", at):
            return self._may_name_tool(text, at + 1)
        return _starts(_LINE_MARKER, text, at)

    def _may_name_tool(self, text: str, at: int) -> bool:
        word, *rest = _NOT_IN_NAME.split(text[at : at + 130], maxsplit=1)
        return word in self._tools if rest else any(name.startswith(word) for name in self._tools)

    def _read_marker(self) -> Reading[None]:
        """The cursor is where a marker may start, and moves on by one character at least."""
        cursor = self._cursor
        prose = cursor.take()
        starts_line = prose.endswith("\n") if prose else self.starts_line
        # Prose that comes with a closer may be a thought, so it waits for the closer's verdict.
        if not TAG.whole.match(cursor.text, cursor.at):
            self._prose(prose)
            prose = ""
        is_marker = yield from cursor.peek(_MARKER)
        if is_marker and (tag := TAG.whole.match(cursor.text, cursor.at)):
            cursor.at = tag.end()
            after = yield from cursor.rest_of_line(AFTER_TAG)
            self._prose(prose)
            return self._tag(cursor.take(), after)
        if starts_line and not is_marker:
            is_marker = yield from cursor.peek(_LINE_MARKER)
        if (is_marker or self.is_blank) and (yield from self._read_calls()):
            return None
        self.is_blank = False
        cursor.at += 1
        return None

    def _tag(self, text: str, after: str) -> None:
        cursor = self._cursor
        is_last = cursor.ended and cursor.at == len(cursor.text)
        tag = read_tag(text, self.markdown.place(), after, is_last)
        if tag.opens_thought:
            self._opener = None if after.startswith(tuple("`\"'”")) else tag
        elif self._opener and tag.closes_thought:
            limit = Fit.LIKELY if self._opener.sentence_goes_on else Fit.DOUBTFUL
            tag = tag._replace(fit=min(tag.fit, limit))
            self._opener = None
        self.markdown.add(SHOWN)
        self._deliver(Span(text, tag))

    def _read_calls(self) -> Reading[bool]:
        """Calls that are only mentioned are read too, so that nothing in them is a marker."""
        cursor = self._cursor
        place = self.markdown.place()
        if place.fenced or place.span:
            return False
        start = cursor.position
        source = Source(
            cursor, self._tools, may_start_call(place), not self._has_call, MARKED_OPENER
        )
        if not (run := (yield from read_run(source, place.before))):
            # Wrappers with no call are prose, and are not read again.
            self._prose(cursor.take())
            return cursor.position > start
        self._has_call = True
        broken_call = cursor.take()[len(run.text) :]
        # Fences and quotation marks in the arguments are not the reply's.
        self.markdown.add("…" if run.stands and not run.is_broken else SHOWN)
        self._deliver(Span(run.text, run=run))
        self._deliver_broken(broken_call)
        return True

    def _deliver_broken(self, text: str) -> None:
        """A call that a thought leaves unfinished may have swallowed the thought's closer."""
        done = 0
        for tag in TAG.whole.finditer(text):
            self._deliver(Span(text[done : tag.start()]))
            self._deliver(Span(tag[0], Tag(tag[0], Fit.DOUBTFUL)))
            done = tag.end()
        self._deliver(Span(text[done:]))

    def _prose(self, text: str) -> None:
        self.markdown.add(text)
        self._deliver(Span(text))

    def _deliver(self, span: Span) -> None:
        if span.text or span.run:
            self.pending -= len(span.text)
            self.is_blank = self.is_blank and span.text.isspace()
            self._receive(span)


def _starts(marker: Token, text: str, at: int) -> bool:
    return _may_start(marker, text[at : at + 3]) and bool(marker.begun.match(text, at))


@lru_cache(maxsize=4096)
def _may_start(marker: Token, head: str) -> bool:
    """Trying every dialect is slow, and three characters nearly always rule them all out."""
    return bool(marker.begun.match(head))


def _ends_link(text: str, at: int) -> bool:
    """MiniMax M3's token starts with `]`, but no call follows a word, so `[see]` need not wait."""
    return text[at] == "]" and at > 0 and text[at - 1].isalnum()
