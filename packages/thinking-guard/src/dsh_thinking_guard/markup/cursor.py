"""Reads text that arrives in pieces. A reader is a generator that yields when it needs more."""

import re
from collections.abc import Generator
from functools import cached_property
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
Reading: TypeAlias = Generator[None, None, _T]

GAP = r"\s{0,64}"
"""White space inside a token. Every repeat there is bounded, which keeps the cost linear."""

_SYNTAX = re.compile(
    r"(?P<group>\((?:\?P<\w+>|\?:)?)|[)|?]|\{[\d,]+\}|(?P<atom>\\.|\[(?:\\.|[^]])+\]|[\s\S])"
)
_GROUP_NAME = re.compile(r"\?P<\w+>")
_NOT_SPACE = re.compile(r"\S")


def _or_cut_short(syntax: re.Match[str]) -> str:
    if syntax["group"]:
        return "(?:"
    return rf"(?:{syntax['atom']}|\Z)" if syntax["atom"] else syntax[0]


def any_of(*patterns: str) -> str:
    """A pattern that matches each of `patterns`, without the names of their groups."""
    return f"(?:{_GROUP_NAME.sub('?:', '|'.join(filter(None, dict.fromkeys(patterns))))})"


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
        self._offset = 0
        """The position of `text` in all that was pushed."""
        self._earlier: list[str] = []
        """What was read before `text`, back to the last `take` at least."""
        self._taken = 0

    @property
    def position(self) -> int:
        return self._offset + self.at

    def push(self, text: str) -> None:
        if self.at:
            self._earlier.append(self.text[: self.at])
        self._offset += self.at
        self.text = self.text[self.at :] + text
        self.at = 0

    def since(self, position: int) -> str:
        """The text from `position`, which may not be before the last `take`, up to here."""
        pieces = [self.text[max(position - self._offset, 0) : self.at]]
        missing = self._offset - position
        for piece in reversed(self._earlier):
            if missing <= 0:
                break
            pieces.append(piece[-missing:])
            missing -= len(piece)
        return "".join(reversed(pieces))

    def rewind(self, position: int) -> None:
        pieces = [self.text]
        while position < self._offset:
            pieces.append(self._earlier.pop())
            self._offset -= len(pieces[-1])
        self.text = "".join(reversed(pieces))
        self.at = position - self._offset

    def take(self) -> str:
        """All that was read since the last call, exactly as it came."""
        text = self.since(self._taken)
        self._taken = self.position
        self._earlier.clear()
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

    def find(self, token: Token) -> Reading[re.Match[str] | None]:
        """Moves up to the next `token`, or to the end."""
        while (yield from self.seek(token.begun)):
            if match := (yield from self.peek(token)):
                return match
            self.at += 1
        return None

    def seek(self, pattern: re.Pattern[str]) -> Reading[str]:
        """Moves up to the next match of `pattern` and returns it, or "" at the end."""
        while not (match := pattern.search(self.text, self.at)):
            self.at = len(self.text)
            if self.ended:
                return ""
            yield
        self.at = match.start()
        return match[0]

    def skip_space(self) -> Reading[str]:
        return self.seek(_NOT_SPACE)

    def rest_of_line(self, limit: int) -> Reading[str]:
        """Up to `limit` of the next characters on this line. The cursor does not move."""
        while True:
            line, line_break, _ = self.text[self.at : self.at + limit].partition("\n")
            if line_break or len(line) == limit or self.ended:
                return line
            yield
