"""Narrows a substring search to the passages that can hold it.

Any run of letters and digits in a query lies inside such a run of the text. The distinct runs are
a small part of the text, so scanning them finds parts of words at a fraction of the cost. Other
scripts are indexed by character, and punctuation is looked for in the text's punctuation alone.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice, repeat
from typing import TypeVar

_ASCII = bytes(range(128))
_TO_SPACES = bytes(c if c < 128 and chr(c).isalnum() else 32 for c in range(256))
_NOT_PUNCTUATION = bytes(c for c in range(256) if not 32 < c < 127 or chr(c).isalnum())
_TOO_COMMON = 8000
"""A run that is part of more words than this is found sooner by reading the text."""
_RUNS_USED, _CHARACTERS_USED = 3, 6
_FEW = 20
_Key = TypeVar("_Key")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _beyond_ascii(data: bytes) -> str:
    return data.translate(None, _ASCII).decode("utf-8", "surrogatepass")


class WordIndex:
    """Passages are numbered in the order that they were added."""

    def __init__(self) -> None:
        self._by_word: defaultdict[bytes, list[int]] = defaultdict(list)
        self._by_character: defaultdict[str, list[int]] = defaultdict(list)
        self._words = bytearray(b" ")
        self._punctuation: list[bytes] = []

    def __len__(self) -> int:
        return len(self._punctuation)

    def add(self, texts: Iterable[str]) -> None:
        known = len(self._by_word)
        for data in map(_encode, texts):
            self._post(self._by_word, data.translate(_TO_SPACES).split())
            if not data.isascii():
                self._post(self._by_character, _beyond_ascii(data))
            self._punctuation.append(data.translate(None, _NOT_PUNCTUATION))
        if added := len(self._by_word) - known:
            self._words += b" ".join(islice(reversed(self._by_word), added)) + b" "

    def candidates(self, text: str) -> tuple[Sequence[int], bool]:
        """Passages that may hold `text`, latest first, and whether all of them do."""
        data = _encode(text)
        found: set[int] | None = None
        for character in _beyond_ascii(data)[:_CHARACTERS_USED]:
            listed = self._by_character.get(character, ())
            found = set(listed) if found is None else found.intersection(listed)
        # A run with something else before or after it in the query starts or ends a word there.
        spaced = data.translate(_TO_SPACES)
        patterns = [b" " + run + b" " for run in spaced.split()]
        if patterns and spaced[0] != 32:
            patterns[0] = patterns[0][1:]
        if patterns and spaced[-1] != 32:
            patterns[-1] = patterns[-1][:-1]
        for pattern in sorted(patterns, key=len, reverse=True)[:_RUNS_USED]:
            if found is not None and (len(found) < _FEW or len(pattern.strip()) < 3):
                break
            if (holders := self._holders(pattern)) is not None:
                found = holders if found is None else found & holders
        certain = found is not None and data.isalnum()
        numbers = range(len(self) - 1, -1, -1) if found is None else sorted(found, reverse=True)
        if len(marks := data.translate(None, _NOT_PUNCTUATION)) > (found is not None):
            return [number for number in numbers if marks in self._punctuation[number]], False
        return numbers, certain

    def _post(self, lists: defaultdict[_Key, list[int]], keys: Iterable[_Key]) -> None:
        # A loop that runs in C.
        deque(map(list.append, map(lists.__getitem__, set(keys)), repeat(len(self))), maxlen=0)

    def _holders(self, pattern: bytes) -> set[int] | None:
        if pattern[0] == pattern[-1] == 32:
            return set(self._by_word.get(pattern.strip(), ()))
        words, at, lists = self._words, 0, []
        while (at := words.find(pattern, at)) >= 0:
            inside = at + (pattern[0] == 32)
            at = words.index(32, inside)
            lists.append(self._by_word[bytes(words[words.rindex(32, 0, inside) + 1 : at])])
            if len(lists) > _TOO_COMMON:
                return None
        return set().union(*lists)
