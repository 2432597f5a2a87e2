"""Splits one channel into prose, think tags and runs of tool calls. Quoted markup is prose."""

import re
from typing import NamedTuple

from dsh_thinking_guard.dialects import CALL_OPENER, DIALECTS, WRAPPER, Call
from dsh_thinking_guard.markup.cursor import Cursor, Reading, Token
from dsh_thinking_guard.markup.quoting import Place, Quoting
from dsh_thinking_guard.markup.tags import CLOSER, TAG, Tag, read_tag

MARKER = Token(f"{CALL_OPENER.pattern}|{WRAPPER.pattern}|{TAG.pattern}", first=r"[<\[]")
_QUOTE_REACH = 500
"""How far past markup a closing quotation mark is looked for."""
_ENCLOSURE_REACH = 4000
"""The same for a mark that can only close, such as `”` or `</pre>`, in any later paragraph."""
_AFTER_TAG = 8
_NEXT_FEW = re.compile(rf"[^\n]{{{_AFTER_TAG}}}|\n")


class Part(NamedTuple):
    """One element of a run of calls. A wrapper or white space holds no calls."""

    text: str
    calls: tuple[Call, ...] = ()


class Span(NamedTuple):
    text: str
    tag: Tag | None = None
    parts: tuple[Part, ...] = ()


class Scanner:
    def __init__(self) -> None:
        self.quoting = Quoting()
        self.pending = 0
        """Characters that were pushed and have not come back."""
        self._cursor = Cursor()
        self._reading: Reading[None] | None = None
        self._spans: list[Span] = []
        self._at_closer = False

    def push(self, text: str) -> list[Span]:
        if not self.pending and "<" not in text and "[" not in text:
            self.quoting.add(text)
            return [Span(text)]
        self.pending += len(text)
        self._cursor.push(text)
        return self._resume()

    def flush(self) -> list[Span]:
        """No marker goes on past this point."""
        self._cursor.ended = True
        spans = self._resume()
        self._cursor.ended = False
        return spans

    def _resume(self) -> list[Span]:
        self._reading = self._reading or self._scan()
        if next(self._reading, True):
            self._reading = None
        elif self._at_closer or not self._spans:
            return []  # Prose that came with a closer may be a thought, so it waits with it.
        spans, self._spans = self._spans, []
        self.pending -= sum([len(span.text) for span in spans])
        return spans

    def _scan(self) -> Reading[None]:
        cursor = self._cursor
        while found := MARKER.begun.search(cursor.text, cursor.at):
            cursor.at = found.start()
            self._prose(cursor.take())
            self._at_closer = bool(CLOSER.whole.match(cursor.text, cursor.at))
            marker = yield from cursor.peek(MARKER)
            if not marker or (place := self.quoting.place()).fenced:
                cursor.at += 1
            elif marker.lastgroup in ("open", "close", "end"):
                cursor.at = marker.end()
                yield from self._tag(marker, place)
            else:
                yield from self._calls(place)
        cursor.at = len(cursor.text)
        self._prose(cursor.take())

    def _prose(self, text: str) -> None:
        if text:
            self.quoting.add(text)
            self._spans.append(Span(text))

    def _tag(self, marker: re.Match[str], place: Place) -> Reading[None]:
        cursor = self._cursor
        text = cursor.take()
        if (yield from self._is_quoted(place, "\n")):
            return self._prose(text)
        yield from cursor.look(_NEXT_FEW, _AFTER_TAG)
        after = cursor.text[cursor.at : cursor.at + _AFTER_TAG].partition("\n")[0]
        if (tag := read_tag(marker, place, after)).doubtful:
            self.quoting.add(text)
        else:
            self.quoting.reset()
        self._spans.append(Span(text, tag))
        return None

    def _calls(self, place: Place) -> Reading[None]:
        """Quoted calls are read too, so that nothing inside them is taken for a marker."""
        self._at_closer = False
        parts, rest = yield from self._read_parts()
        text = "".join([part.text for part in parts])
        if not any(part.calls for part in parts):
            return self._prose(text + rest)
        quoted = (
            place.set_off
            or place.under_quote
            or place.disputed
            or (yield from self._is_quoted(place, "\n\n", rest))
            or (yield from self._is_enclosed(place))
        )
        self.quoting.add("…")  # Fences and quotation marks in the arguments are not the reply's.
        self._spans.append(Span(text, parts=() if quoted else tuple(parts)))
        return self._prose(rest)

    def _read_parts(self) -> Reading[tuple[list[Part], str]]:
        """The parts of a run, and what was read past them: white space or a broken call."""
        cursor = self._cursor
        parts: list[Part] = []
        while True:
            yield from cursor.skip_space()
            space = cursor.take()
            calls: tuple[Call, ...] = ()
            if (yield from cursor.peek(CALL_OPENER)):
                if not (calls := (yield from self._read_call())):
                    return parts, space + cursor.take()
            elif not (yield from cursor.accept(WRAPPER)):
                return parts, space
            parts += [Part(space), Part(cursor.take(), calls)]

    def _read_call(self) -> Reading[tuple[Call, ...]]:
        cursor = self._cursor
        dialect, opener = next(
            (dialect, opener)
            for dialect in DIALECTS
            if (opener := dialect.opener.whole.match(cursor.text, cursor.at))
        )
        cursor.at = opener.end()
        return dialect.read(cursor, opener)

    def _is_quoted(self, place: Place, scope_end: str, read: str = "") -> Reading[bool]:
        """An opening mark that nothing closes is a stray one, and quotes nothing."""
        if place.opens_quote:
            return True
        cursor = self._cursor
        if place.mirror and not read and (yield from cursor.look(re.compile(place.mirror), 1)):
            return True
        if not place.closers or scope_end in read:
            return False
        ends = re.compile("|".join([*place.closers, scope_end]))
        return (yield from cursor.look(ends, _QUOTE_REACH)) in place.closers

    def _is_enclosed(self, place: Place) -> Reading[bool]:
        """A straight mark may as well open a quotation, so it counts only right after the call."""
        cursor = self._cursor
        if '"' in place.unclosed and (yield from cursor.look(re.compile('"'), 1)):
            return True
        ends = "|".join(sorted(place.unclosed - {'"'}))
        return bool(ends and (yield from cursor.look(re.compile(ends), _ENCLOSURE_REACH)))
