"""Estimates which literals the agent will need again.

The estimate is a rate: the messages that held a literal, over the time since it first appeared,
weighted by its kind. It adds up across compactions, so no message is read twice.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

from dsh_core import Event
from dsh_summary_index.entries import Anchor
from dsh_summary_index.literals import kind_of
from dsh_summary_index.paths import Spellings, tails
from dsh_summary_index.scanner import Scanner
from dsh_summary_index.texts import TOOL_PREFIX

SHORTLIST = 3000
"""Literals that are worth classifying, of the tens of thousands that a compaction may hold."""
_HEAD_START = 50
"""Events added to every age, so that one late mention does not look like a high rate."""
_KNOWN_ANYWAY = re.compile(rf"{TOOL_PREFIX}\w+|__[a-z]+__|/dev/(?:null|std\w+)")
# By kind: when only seen, and when the agent or the user chose it. Listings and logs are full of
# paths and ids that nobody returns to.
_WEIGHTS = {
    "symbol": (1.0, 2.0),
    "config": (1.0, 2.0),
    "error": (1.0, 2.0),
    "identifier": (1.0, 2.0),
    "test": (0.5, 1.0),
    "path": (0.3, 3.0),
    "url": (0.2, 3.0),
    "network": (0.5, 2.0),
    "port": (0.5, 2.0),
    "hash": (0.2, 1.0),
    "uuid": (0.2, 2.0),
    "version": (0.2, 0.8),
    "email": (0.2, 1.0),
    "option": (0.1, 0.2),
    "literal": (0.1, 0.2),
    "command": (1.0, 1.0),
}


def _rate(mentions: int, first_seq: int, now: int) -> float:
    return mentions / (max(0, now - first_seq) + _HEAD_START)


def value(anchor: Anchor, now: int) -> float:
    weight = _WEIGHTS[anchor["kind"]][anchor["chosen"]]
    return weight * _rate(anchor["mentions"], anchor["sourceSeq"], now)


def values(anchors: Mapping[str, Anchor], now: int) -> dict[str, float]:
    """By short spelling. A mention of `b.py` counts for `a/b.py` too, shared if several end so."""
    own = {short: value(anchor, now) for short, anchor in anchors.items()}
    longer: dict[str, list[str]] = {}
    for short, anchor in anchors.items():
        if anchor["kind"] == "path":
            for tail in filter(own.__contains__, tails(short)):
                longer.setdefault(tail, []).append(short)
    total = own.copy()
    for tail, paths in longer.items():
        for path in paths:
            total[path] += own[tail] / len(paths)
    return total


def best(anchors: Iterable[Anchor], count: int, now: int) -> list[Anchor]:
    return heapq.nlargest(count, anchors, key=lambda anchor: value(anchor, now))


def collect(events: Sequence[Event], scanner: Scanner, count: int, now: int) -> list[Anchor]:
    """An anchor for each of the `count` most promising literals of `events`, given newest first."""
    mentions: Counter[str] = Counter()
    commands: Counter[str] = Counter()
    first: dict[str, int] = {}
    chosen: set[str] = set()
    for event in events:
        scan = scanner.scan(event)
        literals = {*scan.text, *scan.calls} if scan.calls else scan.text
        mentions.update(literals)
        first.update(zip(literals, repeat(event.seq)))
        if scan.commands:
            commands.update(scan.commands)
            first.update(zip(scan.commands, repeat(event.seq)))
        by_user = event.message is not None and event.message.source_kind == "user"
        chosen.update(literals if by_user else scan.calls)
    rates = {event.seq: _rate(1, event.seq, now) for event in events}
    promise = {literal: n * rates[first[literal]] for literal, n in mentions.items()}
    for literal in chosen:
        promise[literal] *= 4
    # The literal breaks ties, since the order of a set differs from one process to the next.
    floor = min(heapq.nlargest(count, promise.values()), default=0.0)
    above = sorted([literal for literal, score in promise.items() if score > floor])
    tied = [literal for literal, score in promise.items() if score == floor]
    found = [
        (literal, kind_of(literal), mentions[literal], literal in chosen)
        for literal in above + heapq.nsmallest(count - len(above), tied)
    ]
    found += [(command, "command", n, True) for command, n in commands.items() if n > 1]
    return [
        Anchor(literal=text, kind=kind, sourceSeq=first[text], mentions=n, chosen=own, reasons=[])
        for text, kind, n, own in found
        if not _KNOWN_ANYWAY.fullmatch(text) and not scanner.is_secret(text)
    ]


def merge(anchors: Iterable[Anchor], spellings: Spellings) -> dict[str, Anchor]:
    """One anchor for each short spelling. It points to the earliest source."""
    merged: dict[str, Anchor] = {}
    for anchor in anchors:
        short = spellings[anchor["literal"]]
        if other := merged.get(short):
            both = min(other, anchor, key=lambda each: each["sourceSeq"]).copy()
            both["mentions"] = other["mentions"] + anchor["mentions"]
            both["chosen"] = other["chosen"] or anchor["chosen"]
            anchor = both
        merged[short] = anchor
    return merged
