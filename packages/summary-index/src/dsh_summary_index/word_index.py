"""Narrows a substring search to the passages that can hold it.

Any run of letters and digits in a query lies inside such a run of the text. The distinct runs are
a small part of the text, so scanning them finds parts of words at a fraction of the cost.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice, repeat

_TO_SPACES = bytes(c if c < 128 and chr(c).isalnum() else 32 for c in range(256))
_TOO_COMMON = 8000
"""A run that is part of more words than this is found sooner by reading the text."""
_RUNS_USED = 3
_FEW = 20


def _runs(text: str) -> list[bytes]:
    return text.encode("ascii", "replace").translate(_TO_SPACES).split()


class WordIndex:
    def __init__(self) -> None:
        self.size = 0
        """Passages indexed. They are numbered in the order that they were added."""
        self._passages: defaultdict[bytes, list[int]] = defaultdict(list)
        self._words = bytearray(b" ")

    def add(self, texts: Iterable[str]) -> None:
        known = len(self._passages)
        for text in texts:
            lists = map(self._passages.__getitem__, set(_runs(text)))
            deque(map(list.append, lists, repeat(self.size)), maxlen=0)  # A loop, but in C.
            self.size += 1
        if added := len(self._passages) - known:
            self._words += b" ".join(islice(reversed(self._passages), added)) + b" "

    def candidates(self, text: str) -> tuple[Sequence[int], bool]:
        """Passages that may hold `text`, latest first, and whether all of them do."""
        found: set[int] | None = None
        runs = _runs(f"x{text}x")
        # A run with something else before or after it in the query starts or ends a word there.
        patterns = [(b" " + run + b" ") for run in runs]
        patterns[0] = patterns[0][2:]
        patterns[-1] = patterns[-1][:-2]
        useful = sorted({p for p in patterns if p.strip()}, key=len, reverse=True)
        for pattern in useful[:_RUNS_USED]:
            if (holders := self._holders(pattern)) is not None:
                found = holders if found is None else found & holders
                if len(found) < _FEW:
                    break
        if found is None:
            return range(self.size - 1, -1, -1), False
        return sorted(found, reverse=True), len(runs) == 1

    def _holders(self, pattern: bytes) -> set[int] | None:
        if pattern[0] == pattern[-1] == 32:
            return set(self._passages.get(pattern.strip(), ()))
        words, at, lists = self._words, 0, []
        while (at := words.find(pattern, at)) >= 0:
            inside = at + (pattern[0] == 32)
            at = words.index(32, inside)
            lists.append(self._passages[bytes(words[words.rindex(32, 0, inside) + 1 : at])])
            if len(lists) > _TOO_COMMON:
                return None
        return set().union(*lists)
