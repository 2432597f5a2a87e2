"""Reads calls that are made of elements: one for the call, and one inside it for each value.

Nothing in a value is escaped, so it may hold the very tags that end it. It ends at the closers
that let the whole call end cleanly. Where that leaves two readings, there is no call.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from dsh_core import Json, join_text
from dsh_thinking_guard.dialects.dialect import Call, Calls, Source
from dsh_thinking_guard.dialects.values import typed
from dsh_thinking_guard.markup.cursor import GAP, Reading, Token, any_of

_TAG_START = r'[<\]"]'
_LINE_REACH = 200
"""How much of a line is searched for the quotation marks around a closer."""


def by_schema(tag: re.Match[str], text: str, schema: object) -> Any:
    return typed(text, schema)


@dataclass(frozen=True)
class Elements:
    """The four tags of a dialect, as patterns."""

    call: str
    """Its group `name` is the tool."""
    call_end: str
    value: str
    """Its group `key` is the parameter. A group `empty` matches if the tag closes itself."""
    value_end: str
    decode: Callable[[re.Match[str], str, object], Any] = by_schema
    """Makes an argument of a value's opening tag, its text and its schema."""
    bare_end: str = ""
    """For a model that leaves out `value_end`: how the call's end looks without it."""

    def read(self, source: Source, opener: re.Match[str]) -> Calls:
        return self.read_call(source, opener["name"])

    def read_call(self, source: Source, name: str) -> Calls:
        return _CallReader(self, source, name).read()

    @cached_property
    def value_tag(self) -> Token:
        return Token(self.value)

    @cached_property
    def value_end_tag(self) -> Token:
        return Token(self.value_end)

    @cached_property
    def call_end_tag(self) -> Token:
        return Token(self.call_end)

    @cached_property
    def any_tag(self) -> Token:
        return Token(
            f"(?P<call>{any_of(self.call)}{GAP}{any_of(self.value)})|(?P<value>{any_of(self.value)})"
            f"|(?P<value_end>{self.value_end})|(?P<call_end>{self.call_end})",
            first=_TAG_START,
        )

    @cached_property
    def boundary(self) -> Token:
        """What may end a value: the next value, or the end of the call."""
        ends = any_of(f"{self.value_end}{GAP}{self.call_end}", self.bare_end)
        return Token(f"{self.value_end}{GAP}{self.value}|(?P<last>{ends})")

    @cached_property
    def opener_or_boundary(self) -> Token:
        opener = any_of(self.call, self.value)
        return Token(f"(?P<opener>{opener})|{any_of(self.boundary.pattern)}", first=_TAG_START)


class _Verdict(Enum):
    """What a tag in a value is."""

    CONTENT = auto()
    END = auto()
    AMBIGUOUS = auto()


class _CallReader:
    def __init__(self, elements: Elements, source: Source, name: str) -> None:
        self._elements = elements
        self._source = source
        self._cursor = source.cursor
        self._name = name
        self._parameters = source.parameters(name)
        self._arguments: Json = {}
        self._value_start = 0

    def read(self) -> Calls:
        cursor, elements = self._cursor, self._elements
        while (yield from cursor.skip_space()):
            if (yield from cursor.accept(elements.call_end_tag)):
                return (Call(self._name, self._arguments),)
            tag = yield from cursor.accept(elements.value_tag)
            # A key that comes twice may belong to a call that a value quotes.
            if not tag or tag["key"] in self._arguments:
                break
            key = tag["key"]
            self._source.has_arguments = True
            self._arguments[key] = None
            text = "" if _is_empty(tag) else (yield from self._read_value())
            if text is None:
                break
            self._arguments[key] = elements.decode(tag, text, self._parameters.get(key))
        return ()

    def _read_value(self) -> Reading[str | None]:
        """Whole calls and values inside it are skipped in pairs."""
        cursor = self._cursor
        self._value_start = cursor.position
        open_calls = 0
        open_values = 0
        while tag := (yield from cursor.find(self._elements.any_tag)):
            kind, tag_end = tag.lastgroup, cursor.position + len(tag[0])
            verdict = _Verdict.CONTENT
            if kind == "call":
                open_calls += 1
            elif open_calls:
                open_calls -= kind == "call_end"
            elif kind == "value" and self._lacks_closer(tag[0]) and not open_values:
                verdict = _Verdict.END
            elif kind == "value":
                open_values += self._nests(tag[0])
            elif not open_values:
                verdict = yield from self._judge_closer()
            elif kind == "value_end":
                open_values -= 1
                verdict = yield from self._judge_inner_closer()
            if verdict is _Verdict.AMBIGUOUS:
                return None
            if verdict is _Verdict.END:
                text = join_text([cursor.since(self._value_start)])
                yield from cursor.accept(self._elements.value_end_tag)
                return text
            cursor.at += tag_end - cursor.position
        return None

    def _lacks_closer(self, tag: str) -> bool:
        """Whether the value before this tag has ended without a closer."""
        opener = self._elements.value_tag.whole.match(tag)
        is_next = opener is not None and self._is_awaited(opener["key"])
        return bool(self._elements.bare_end) and is_next and not self._open_quote()

    def _nests(self, tag: str) -> bool:
        """A tag that closes itself, or that a command only quotes, has no closer to wait for."""
        opener = self._elements.value_tag.whole.match(tag)
        quote = self._open_quote()
        is_quoted = bool(quote) and self._cursor.since(self._cursor.position - 1) == quote
        return not (is_quoted or (opener and _is_empty(opener)))

    def _judge_inner_closer(self) -> Reading[_Verdict]:
        """If the call's own next value follows, the inner opener may have been a stray one."""
        boundary = yield from self._cursor.peek(self._elements.boundary)
        key = boundary and boundary["key"]
        is_own = key and key in self._parameters and self._is_awaited(key)
        return _Verdict.AMBIGUOUS if is_own else _Verdict.CONTENT

    def _judge_closer(self) -> Reading[_Verdict]:
        boundary = yield from self._cursor.peek(self._elements.boundary)
        if not boundary:
            return _Verdict.CONTENT
        quote = self._open_quote()
        if not boundary["last"]:
            is_odd = quote and boundary["key"] not in self._parameters and self._parameters
            return _Verdict.AMBIGUOUS if is_odd else _Verdict.END
        start = self._cursor.position
        self._cursor.at = boundary.end()
        verdict = yield from self._judge_end_of_call(quote)
        self._cursor.rewind(start)
        return verdict

    def _judge_end_of_call(self, quote: str) -> Reading[_Verdict]:
        """Reads on, for closers that no opener explains: those would be the real ones."""
        cursor = self._cursor
        if quote and quote in (yield from cursor.rest_of_line(_LINE_REACH)).partition("<")[0]:
            return _Verdict.CONTENT
        if not self._source.may_run:
            return _Verdict.END
        start = cursor.position
        later = yield from cursor.find(self._elements.opener_or_boundary)
        if not later or later["opener"]:
            return _Verdict.END
        # After an earlier call, they may be the real end of that one. With nothing in between,
        # the model may just be repeating itself.
        is_content = self._source.is_first and cursor.since(start).strip()
        return _Verdict.CONTENT if is_content else _Verdict.AMBIGUOUS

    def _is_awaited(self, key: str) -> bool:
        return key not in self._arguments and (key in self._parameters or not self._parameters)

    def _open_quote(self) -> str:
        """A quotation mark that is open on this line of the value."""
        start = max(self._value_start, self._cursor.position - _LINE_REACH)
        line = self._cursor.since(start).rpartition("\n")[2]
        return max((mark for mark in "\"'`" if line.count(mark) % 2), key=line.rfind, default="")


def _is_empty(tag: re.Match[str]) -> bool:
    return bool(tag.groupdict().get("empty"))
