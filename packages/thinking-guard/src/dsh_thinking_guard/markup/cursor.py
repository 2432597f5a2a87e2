"""Reads text that arrives in pieces. A reader is a generator that yields when it needs more."""

import re
from collections.abc import Generator
from functools import cached_property
from typing import TypeAlias, TypeVar

from dsh_core import join_text

_T = TypeVar("_T")
Reading: TypeAlias = Generator[None, None, _T]

GAP = r"\s{0,64}"
"""White space inside a token. Every repeat there is bounded, which keeps the cost linear."""

_SYNTAX = re.compile(
    r"(?P<group>\((?:\?P<\w+>|\?:)?)|[)|?]|\{[\d,]+\}|(?P<atom>\\.|\[(?:\\.|[^]])+\]|[\s\S])"
)
_NOT_SPACE = re.compile(r"\S")


def _or_cut_short(syntax: re.Match[str]) -> str:
    if syntax["group"]:
        return "(?:"
    return rf"(?:{syntax['atom']}|\Z)" if syntax["atom"] else syntax[0]


class Token:
    """A regular expression that also knows its own beginnings. It may not use lookaround."""

    def __init__(self, pattern: str, first: str = r"[\s\S]") -> None:
        self.pattern = pattern
        self._first = first  # Naming the first character makes a search ten times faster.

    @cached_property
    def whole(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def begun(self) -> re.Pattern[str]:
        """Matches the token, or as much of it as fits before the text ends."""
        return re.compile(f"(?={self._first})(?:{_SYNTAX.sub(_or_cut_short, self.pattern)})")


class Cursor:
    """Only unread text stays in `text`, so a long value is never copied or searched twice."""

    def __init__(self) -> None:
        self.text = ""
        self.at = 0
        self.ended = False
        self._read: list[str] = []
        self._kept = 0

    def push(self, text: str) -> None:
        self.mark()
        self.text, self.at, self._kept = self.text[self.at :] + text, 0, 0

    def mark(self) -> int:
        """This place, for `since`. It holds until the next `take`."""
        if self.at > self._kept:
            self._read.append(self.text[self._kept : self.at])
            self._kept = self.at
        return len(self._read)

    def since(self, mark: int) -> str:
        self.mark()
        return join_text(self._read[mark:])

    def take(self) -> str:
        """All that was read since the last call, exactly as it came."""
        self.mark()
        text, self._read = "".join(self._read), []
        return text

    def peek(self, token: Token) -> Reading[re.Match[str] | None]:
        """Waits for as long as more text could change the answer."""
        while not self.ended and (
            self.at == len(self.text) or token.begun.fullmatch(self.text, self.at)
        ):
            yield
        return token.whole.match(self.text, self.at)

    def accept(self, token: Token) -> Reading[re.Match[str] | None]:
        if match := (yield from self.peek(token)):
            self.at = match.end()
        return match

    def seek(self, characters: re.Pattern[str]) -> Reading[str]:
        """Moves up to the next of `characters` and returns it, or "" at the end."""
        while not (match := characters.search(self.text, self.at)):
            self.at = len(self.text)
            if self.ended:
                return ""
            yield
        self.at = match.start()
        return match[0]

    def skip_space(self) -> Reading[str]:
        return self.seek(_NOT_SPACE)

    def look(self, pattern: re.Pattern[str], limit: int) -> Reading[str]:
        """The first match within `limit` characters, or "". The cursor does not move."""
        while not (match := pattern.search(self.text, self.at, self.at + limit)):
            if self.ended or len(self.text) - self.at >= limit:
                return ""
            yield
        return match[0]
