"""A query, which is only ever text: no character in it is an operator."""

import re
import unicodedata
from bisect import bisect_right

MAX_CHARS = 500
_MAX_TERMS = 8
_EDGE_PUNCTUATION = "\"'`“”‘’「」()[]<>,;:?!。、*"
_SCRIPT_RUNS = re.compile(r"[^\x00-\u2e7f]+|[\x00-\u2e7f]+")


def fold(text: str) -> str:
    """Without the differences of case and of width."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def unfold(text: str, folded: str, at: int) -> int:
    """The offset in `text` of the offset `at` in `folded`."""
    if len(text) == len(folded):
        return at
    # Folding keeps line breaks, so only one line has to be measured.
    lines = text.split("\n", folded.count("\n", 0, at))
    line = lines[-1].partition("\n")[0]
    column = at - folded.rfind("\n", 0, at) - 1
    fitting = bisect_right(range(len(line) + 1), column, key=lambda size: len(fold(line[:size])))
    return len(text) - len(lines[-1]) + fitting - 1


class Query:
    def __init__(self, text: str) -> None:
        self.text = text.strip()[:MAX_CHARS]
        self.phrase = fold(self.text)[:MAX_CHARS]
        terms = dict.fromkeys(term for word in self.phrase.split() for term in _terms(word))
        self.terms = sorted(terms, key=len, reverse=True)[:_MAX_TERMS]
        """What to look for where the phrase as a whole is not found."""

    def share_in(self, folded: str) -> float:
        """How much of the query `folded` holds, from 0 to 1."""
        if self.phrase in folded:
            return 1
        return sum(term in folded for term in self.terms) / (len(self.terms) + 1)


def _terms(word: str) -> list[str]:
    """Chinese has no spaces, so a long run of it is looked for two characters at a time."""
    terms = []
    for run in _SCRIPT_RUNS.findall(word):
        run = run.strip(_EDGE_PUNCTUATION).rstrip(".")
        if len(run) > 3 and run[0] > "\u2e7f":
            terms += [run[at : at + 2] for at in range(len(run) - 1)]
        elif run:
            terms.append(run)
    return terms or [word]
