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
from dsh_thinking_guard.dialects.wrappers import MINIMAX
from dsh_thinking_guard.markup.cursor import GAP, Reading, Token, any_of
from dsh_thinking_guard.tool_names import declared_name

_TAG_START = r'[<\]"]'
_LINE_REACH = 200
"""How much of a line is searched for the quotation marks around a closer."""
_DOCUMENT_KEY = re.compile("content|body|text|patch|new|old", re.IGNORECASE)
_AFTER_WORD = re.compile(r"[^\s>] \Z")
_TAGS = re.compile(rf"{MINIMAX}|<\|close\|>\w+|<[^<>]{{0,200}}>")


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
        self._key = ""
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
            key = self._key = tag["key"]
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
        open_values: list[bool] = []  # For each inner opener, whether it stands in a sentence.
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
                open_values += [self._is_in_sentence()] * self._nests(tag[0])
            elif not open_values:
                verdict = yield from self._judge_closer()
            elif kind == "value_end":
                verdict = yield from self._judge_inner_closer(open_values.pop())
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
        starts_line = self._recent().rstrip(" \t").endswith("\n")
        return bool(self._elements.bare_end) and is_next and starts_line

    def _is_in_sentence(self) -> bool:
        return bool(_AFTER_WORD.search(self._recent()[-2:]))

    def _nests(self, tag: str) -> bool:
        """A tag that closes itself, or that a command only quotes, has no closer to wait for."""
        opener = self._elements.value_tag.whole.match(tag)
        quote = self._open_quote()
        is_quoted = bool(quote) and self._recent().endswith(quote)
        return not (is_quoted or (opener and _is_empty(opener)))

    def _judge_inner_closer(self, opened_in_sentence: bool) -> Reading[_Verdict]:
        """If the call goes on or ends here, the inner opener may have been a stray one."""
        boundary = yield from self._cursor.peek(self._elements.boundary)
        if boundary and boundary["last"]:
            return (yield from self._judge_closer()) if opened_in_sentence else _Verdict.AMBIGUOUS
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
        is_document = bool(_DOCUMENT_KEY.search(self._key)) or "\n" in self._recent().strip()
        self._cursor.at = boundary.end()
        verdict = yield from self._judge_end_of_call(quote, is_document)
        self._cursor.rewind(start)
        return verdict

    def _judge_end_of_call(self, quote: str, is_document: bool) -> Reading[_Verdict]:
        """Reads on, for closers that no opener explains: those may be the real ones."""
        cursor, source = self._cursor, self._source
        if quote and quote in (yield from cursor.rest_of_line(_LINE_REACH)).partition("<")[0]:
            return _Verdict.CONTENT
        if not source.stands or declared_name(self._name, source.tools) not in source.tools:
            return _Verdict.END
        start = cursor.position
        later = yield from cursor.find(self._elements.opener_or_boundary)
        between = cursor.since(start)
        if not later or later["opener"] or source.any_opener.whole.search(between):
            return _Verdict.END
        # The closers might as well end an earlier call, repeat these, or be in a remark on them.
        # Only in a document may they end a line, as the real ones do.
        words = _TAGS.sub("", between)
        is_inside_value = words.strip() if is_document else words.partition("\n")[0].strip()
        return _Verdict.CONTENT if source.is_first and is_inside_value else _Verdict.AMBIGUOUS

    def _is_awaited(self, key: str) -> bool:
        return key not in self._arguments and (key in self._parameters or not self._parameters)

    def _recent(self) -> str:
        return self._cursor.since(max(self._value_start, self._cursor.position - _LINE_REACH))

    def _open_quote(self) -> str:
        """A quotation mark that is open on this line of the value."""
        line = self._recent().rpartition("\n")[2]
        return max((mark for mark in "\"'`" if line.count(mark) % 2), key=line.rfind, default="")


def _is_empty(tag: re.Match[str]) -> bool:
    return bool(tag.groupdict().get("empty"))
