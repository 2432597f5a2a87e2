"""Reads a run: calls in a row, with the wrappers and white space around them."""

import re
from typing import NamedTuple

from dsh_core import Place
from dsh_thinking_guard.dialects import DIALECTS
from dsh_thinking_guard.dialects.dialect import Call, Dialect, Source
from dsh_thinking_guard.dialects.wrappers import LINE_WRAPPERS, WRAPPERS
from dsh_thinking_guard.markup.cursor import Reading, Token, any_of
from dsh_thinking_guard.markup.tags import ends_sentence

_MARKED = tuple(dialect for dialect in DIALECTS if dialect.begins == "anywhere")
_UNMARKED = tuple(dialect for dialect in DIALECTS if dialect.begins != "anywhere")
MARKED_OPENER = Token(any_of(*(dialect.opener.pattern for dialect in _MARKED)))
_UNMARKED_OPENER = Token(any_of(*(dialect.opener.pattern for dialect in _UNMARKED)))
_WRAPPER = Token(
    f"(?P<opener>{any_of(*(wrapper.opener for wrapper in (*WRAPPERS, *LINE_WRAPPERS)))})"
    f"|{any_of(*(wrapper.closer for wrapper in (*WRAPPERS, *LINE_WRAPPERS)))}"
)

RUN_START = any_of(MARKED_OPENER.pattern, *(wrapper.opener for wrapper in WRAPPERS))
RUN_START_OF_LINE = any_of(
    *(dialect.opener.pattern for dialect in DIALECTS if dialect.begins == "line"),
    *(wrapper.opener for wrapper in LINE_WRAPPERS),
)

_MAX_FALSE_START = 256
"""Ordinary text that looked like a call is read again, but no more than this, to stay linear."""
_ENDS_LEAD = re.compile(r"(?:[:：]\**|</summary>)\s*\Z", re.IGNORECASE)


class Part(NamedTuple):
    """One element of a run. A wrapper or white space holds no calls."""

    text: str
    calls: tuple[Call, ...] = ()


class Run(NamedTuple):
    parts: tuple[Part, ...]
    stands: bool
    """It starts where a real call does."""
    before: str
    """The end of the text that leads up to it."""
    is_bare: bool
    """Nothing marks it as a call, so it is one only if it is the whole reply."""
    is_broken: bool
    """It breaks off in a call that cannot be read."""

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts])


def may_start_call(place: Place) -> bool:
    """A real call starts a line or follows a finished sentence, in ordinary prose."""
    if place.quoted or place.line_kind != "prose":
        return False
    line = place.line
    return not line.strip() or ends_sentence(line) or bool(_ENDS_LEAD.search(line[-32:]))


def read_run(source: Source, before: str) -> Reading[Run | None]:
    """Leaves the cursor after the run, or after the broken call. Wrappers alone make no run."""
    cursor = source.cursor
    parts: list[Part] = []
    is_bare = False
    while True:
        start = cursor.position
        yield from cursor.skip_space()
        space = cursor.since(start)
        found = yield from _read_part(source, begins_run=not parts)
        if found is None:
            cursor.rewind(start)
            has_calls = any(part.calls for part in parts)
            return Run(tuple(parts), source.stands, before, is_bare, False) if has_calls else None
        dialect, calls = found
        if dialect and not calls:
            return Run(tuple(parts), source.stands, before, is_bare, True)
        if dialect and not parts:
            is_bare = dialect.begins == "reply"
        parts += [Part(space), Part(cursor.since(start + len(space)), calls)]


def _read_part(
    source: Source, begins_run: bool
) -> Reading[tuple[Dialect | None, tuple[Call, ...]] | None]:
    """A dialect and its calls, or no dialect for a wrapper. None ends the run."""
    cursor = source.cursor
    if (yield from cursor.peek(MARKED_OPENER)):
        return (yield from _read_calls(source, _MARKED))
    if wrapper := (yield from cursor.accept(_WRAPPER)):
        source.is_wrapped = bool(wrapper["opener"])
        # No run begins with a closer. The scanner stops at one only when a cut makes it wait.
        return None if begins_run and not source.is_wrapped else (None, ())
    opener = yield from cursor.peek(_UNMARKED_OPENER)
    start = cursor.position
    source.has_arguments = source.is_wrapped and opener is not None and opener[0] in "{["
    dialect, calls = yield from _read_calls(source, _UNMARKED)
    is_call = calls or source.has_arguments or cursor.position - start > _MAX_FALSE_START
    return (dialect, calls) if is_call else None


def _read_calls(
    source: Source, dialects: tuple[Dialect, ...]
) -> Reading[tuple[Dialect, tuple[Call, ...]]]:
    cursor = source.cursor
    dialect, opener = next(
        (dialect, opener)
        for dialect in dialects
        if (opener := dialect.opener.whole.match(cursor.text, cursor.at))
    )
    cursor.at = opener.end()
    calls = yield from dialect.read(source, opener)
    if calls:
        source.is_first = False
        source.is_wrapped = False
    return dialect, calls
