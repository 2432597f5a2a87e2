"""Ranks the places in the corpus, and the entries, that answer a query."""

import heapq
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dsh_summary_index.corpus import PASSAGE_CHARS, Corpus, Passage
from dsh_summary_index.entries import Entry
from dsh_summary_index.excerpts import excerpt
from dsh_summary_index.query import Query, fold

_AROUND = 100
_PASSAGES_COMPARED, _PLACES_COMPARED = 200, 8
_NEAR = 120
_SLIGHT = 0.5
_WORD_REST = re.compile(r"\w{0,80}", re.ASCII)
_PATH_REST = re.compile(r"[\w./-]{0,80}", re.ASCII)


class Hit(NamedTuple):
    passage: Passage
    start: int
    end: int
    """Offsets in the folded passage."""

    @property
    def is_repeat(self) -> bool:
        """It starts in the overlap, so the next passage has it too."""
        return self.passage.offset(self.start) >= self.passage.start + PASSAGE_CHARS

    def describe(self) -> str:
        passage = self.passage
        start, end = passage.offset(self.start), passage.offset(self.end)
        around = excerpt(passage.whole, start - _AROUND, end + _AROUND)
        return f"seq {passage.seq} ({passage.origin}, offset {start}): {around}"


def places(passage: Passage, text: str) -> Iterator[Hit]:
    at = passage.folded.find(text)
    while at >= 0:
        yield Hit(passage, at, at + len(text))
        at = passage.folded.find(text, at + len(text))


def find_phrase(corpus: Corpus, query: Query, limit: int) -> list[Hit]:
    """One hit for each word that the phrase is part of, closest first; then other messages."""
    by_word: dict[str, list[Hit]] = {}
    rest = _PATH_REST if "/" in query.phrase else _WORD_REST
    for number in islice(corpus.holding(query.phrase), _PASSAGES_COMPARED):
        passage = corpus.passages[number]
        text = passage.text
        text = text if len(text) == len(passage.folded) else passage.folded
        for _, start, end in islice(places(passage, query.phrase), _PLACES_COMPARED):
            start -= _length(rest, text[max(0, start - 80) : start][::-1], 0)
            end += _length(rest, text, end)
            by_word.setdefault(text[start:end], []).append(Hit(passage, start, end))
    words = sorted(by_word, key=lambda word: (query.text not in word, len(word)))[:limit]
    # Take turns, so that one common word does not crowd out the others.
    turns = []
    for rank, word in enumerate(words):
        hits = sorted(by_word[word], key=lambda hit: -hit.passage.seq)
        turns += [(turn, rank, hit) for turn, hit in enumerate(_one_per_message(hits, limit))]
    return [hit for *_, hit in sorted(turns, key=lambda turn: turn[:2])[:limit]]


def find_terms(corpus: Corpus, query: Query, limit: int, known: Sequence[Hit]) -> list[Hit]:
    """Passages with the most and the rarest terms, preferring terms that are close together."""
    weights: dict[str, float] = {}
    scores: dict[int, float] = {}
    for term in query.terms:
        # Terms come longest first. One like "=" or "if" is not worth a pass over the text.
        if weights and term.isascii() and sum(map(str.isalnum, term)) < 3:
            weights[term] = _SLIGHT
        elif numbers := list(corpus.holding(term)):
            weight = weights[term] = math.log(1 + len(corpus.passages) / len(numbers))
            for number in numbers:
                scores[number] = scores.get(number, 0) + weight
    taken = {hit.passage.seq for hit in known}
    ranked = []
    for number in heapq.nlargest(_PASSAGES_COMPARED // 2, scores, key=lambda n: (scores[n], n)):
        passage = corpus.passages[number]
        held = {term: weight for term, weight in weights.items() if term in passage.folded}
        if held and passage.seq not in taken:
            closeness, hit = _densest(passage, held)
            ranked.append((sum(held.values()) + closeness, passage.seq, hit))
    ranked.sort(key=lambda row: row[:2], reverse=True)
    return _one_per_message((hit for *_, hit in ranked), limit)


def _densest(passage: Passage, weights: dict[str, float]) -> tuple[float, Hit]:
    folded = passage.folded
    rarest = max(weights, key=weights.__getitem__)

    def nearby(hit: Hit) -> float:
        start, end = max(0, hit.start - _NEAR), hit.end + _NEAR
        return sum(w for term, w in weights.items() if folded.find(term, start, end) >= 0)

    hit = max(islice(places(passage, rarest), _PLACES_COMPARED), key=nearby)
    return nearby(hit), hit


def _one_per_message(hits: Iterable[Hit], limit: int) -> list[Hit]:
    firsts: dict[int, Hit] = {}
    for hit in hits:
        firsts.setdefault(hit.passage.seq, hit)
    return list(firsts.values())[:limit]


def _length(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return len(match[0]) if match else 0


def entry_fields(entry: Entry) -> list[tuple[int, str]]:
    """What an entry is searched by, folded, each with its weight."""
    outcomes = (f"{o['tool']} {o['status']} {o['code']} {o['text']}" for o in entry["outcomes"])
    fields = [
        (5, "\n".join(anchor["literal"] for anchor in entry["anchors"])),
        (4, entry["id"]),
        (3, "\n".join(outcomes)),
        (2, "\n".join(section["text"] for section in entry["sections"].values())),
        (1, entry["summary"]),
    ]
    return [(weight, fold(text)) for weight, text in fields]
