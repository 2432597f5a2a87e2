"""Checks, with no model, that an entry leads back to the history; and asks recall questions."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from dsh_core import Compaction, History
from dsh_summary_index.entries import Anchor, Entry, Probe
from dsh_summary_index.excerpts import excerpt
from dsh_summary_index.query import Query, fold
from dsh_summary_index.texts import message_text

CRITICAL = ("pointer", "index-search", "event-read", "source-range")
_CLUE_CHARS = 80


def run_probes(
    entry: Entry,
    compaction: Compaction,
    history: History,
    limit: int,
    in_history: Callable[[Anchor], bool] | None = None,
) -> list[Probe]:
    """`in_history` searches all that has left the context, which a compaction cannot wait for."""
    sample = _spread(entry["anchors"], limit)
    sources = {event.seq for event in compaction.shadowed}
    indexed = fold("\n".join(anchor["literal"] for anchor in entry["anchors"]))
    read = cache(lambda seq: _text_at(history, seq))
    checks: dict[str, Callable[[Anchor], bool]] = {
        "pointer": lambda anchor: anchor["sourceSeq"] in sources,
        "index-search": in_history or (lambda anchor: Query(anchor["literal"]).phrase in indexed),
        "event-read": lambda anchor: anchor["literal"] in read(anchor["sourceSeq"]),
    }
    probes = [
        _probe(name, len(sample), [a["literal"] for a in sample if not check(a)])
        for name, check in checks.items()
    ]
    seqs = compaction.shadowed_seqs
    stated = compaction.event.data.get("shadowedRange")
    ends = (seqs[0], seqs[-1]) if seqs else None
    span = (stated.get("start"), stated.get("end")) if isinstance(stated, dict) else ends
    whole = span is not None and all(end in seqs for end in span)
    whole = whole and len(compaction.shadowed) == len(seqs)
    replaced = compaction.checkpoint.replaces == span
    for name, holds in (("source-range", whole), ("replacement-pointer", replaced)):
        probes.append(_probe(name, 1, [] if holds else [f"range {span}"]))
    return probes


def describe_probe(probe: Probe) -> str:
    failed = probe["failed"]
    verdict = f"failed for {', '.join(failed)}" if failed else "passed"
    return f"{probe['probe']}: {verdict} ({probe['passed']}/{probe['passed'] + len(failed)})"


def questions(entry: Entry, history: History, limit: int) -> Iterator[str]:
    """For each anchor, its surroundings with a gap to fill."""
    for number, anchor in enumerate(_spread(entry["anchors"], limit), 1):
        literal, seq = anchor["literal"], anchor["sourceSeq"]
        text = _text_at(history, seq)
        at = max(0, text.find(literal))
        clue = excerpt(text, at - _CLUE_CHARS, at + len(literal) + _CLUE_CHARS)
        clue = clue.replace(literal, "____")
        yield (
            f"{number}. Question: which {anchor['kind']} fills the gap in seq {seq}? {clue}\n"
            f"   Expected: {literal}\n"
            "   Pass: the answer holds the expected text exactly."
        )


def _spread(anchors: Sequence[Anchor], count: int) -> list[Anchor]:
    """Evenly from best to worst, so that a sample is not only the easy ones."""
    count = min(count, len(anchors))
    return [anchors[index * len(anchors) // count] for index in range(count)]


def _text_at(history: History, seq: int) -> str:
    event = history.event(seq)
    return message_text(event.message) if event and event.message else ""


def _probe(name: str, tried: int, failed: list[str]) -> Probe:
    return Probe(probe=name, passed=tried - len(failed), failed=failed)
