"""What is stored: one entry for each compaction, and how far the plugin has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

from dsh_core import Compaction, Context, dump_json
from dsh_summary_index.settings import IndexSettings

NAME = "summary-index"
SCHEMA = "sumidx.entry/v2"
ID_PREFIX = "sumidx:"
_RECORD = "entry"


@dataclass
class Progress:
    indexed_seq: int = -1
    """The summary event of the newest compaction that was indexed or passed over."""
    carded_seq: int = -1
    """The same for the newest whose card was dealt with."""


IndexContext: TypeAlias = Context[IndexSettings, Progress]


class Anchor(TypedDict):
    literal: str
    """As it is written in the event `sourceSeq`, the first of the compaction to hold it."""
    kind: str
    sourceSeq: int
    mentions: int
    """Messages that hold it."""
    chosen: bool
    """The agent passed it to a tool, or the user wrote it."""
    reasons: list[str]
    """What the guard found wrong with it."""


class Section(TypedDict):
    text: str
    sourceSeqs: list[int]


class Outcome(TypedDict):
    seq: int
    tool: str
    status: str
    code: str
    text: str


class Probe(TypedDict):
    probe: str
    passed: int
    failed: list[str]
    """The literals or ranges that failed."""


class Entry(TypedDict):
    schema: str
    id: str
    time: int
    summarySeq: int
    shadowedSeqs: list[int]
    mode: str
    status: str
    """`admitted` or `quarantined`."""
    degraded: bool
    reasons: list[str]
    """Why it is quarantined."""
    warnings: list[str]
    summary: str
    summaryHash: str
    sections: dict[str, Section]
    root: str
    anchors: list[Anchor]
    """Best first."""
    outcomes: list[Outcome]
    probes: list[Probe]
    card: str


def stored_entries(ctx: IndexContext) -> Sequence[Entry]:
    """Oldest first, without any whose compaction the log no longer has, as after a DSH crash."""
    present = {(c.event.seq, ID_PREFIX + c.id) for c in ctx.session.compactions}
    by_seq = {e["summarySeq"]: e for e in ctx.records.read(_RECORD)}
    return [entry for seq, entry in by_seq.items() if (seq, entry["id"]) in present]


def compaction_of(ctx: IndexContext, entry: Entry) -> Compaction:
    return next(c for c in reversed(ctx.session.compactions) if c.event.seq == entry["summarySeq"])


def store(ctx: IndexContext, entry: Entry) -> None:
    """Halves what can be spared until the entry fits. Its verdict, pointers and card stay."""
    while len(dump_json(entry)) > ctx.settings.max_entry_bytes:
        if not (entry["outcomes"] or entry["summary"] or entry["anchors"]):
            break
        if entry["outcomes"]:
            del entry["outcomes"][: (len(entry["outcomes"]) + 1) // 2]
            continue
        del entry["anchors"][len(entry["anchors"]) // 2 :]
        entry["summary"] = entry["summary"][: len(entry["summary"]) // 2]
        for section in entry["sections"].values():
            section["text"] = section["text"][: len(section["text"]) // 2]
    ctx.records.append(_RECORD, entry)


def describe(entry: Entry) -> str:
    """One line: the verdict, the range and the diagnostics."""
    seqs, anchors = entry["shadowedSeqs"], entry["anchors"]
    kept = sum("not-in-summary" not in anchor["reasons"] for anchor in anchors)
    parts = [
        f"{entry['id']} {entry['status']} ({entry['mode']}{', degraded' * entry['degraded']})",
        f"summary at seq {entry['summarySeq']}",
        f"{len(seqs)} message{'s' * (len(seqs) != 1)}"
        + (f", seq {min(seqs)}-{max(seqs)}" if seqs else ""),
        f"{kept} of {len(anchors)} anchors in the summary",
    ]
    for name, codes in (("reasons", entry["reasons"]), ("warnings", entry["warnings"])):
        if codes:
            parts.append(f"{name}: {', '.join(codes)}")
    return "; ".join(parts)
