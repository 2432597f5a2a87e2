"""The guard: what is wrong with a summary, and whether that quarantines it."""

from collections.abc import Iterator, Mapping

from dsh_core import Compaction
from dsh_summary_index.entries import Entry
from dsh_summary_index.literals import contains
from dsh_summary_index.paths import Spellings
from dsh_summary_index.probes import CRITICAL
from dsh_summary_index.sections import SECTIONS

_BROKEN = {
    "summary-empty",
    "shadowed-seqs-missing",
    "source-events-missing",
    "anchor-pointer-unresolvable",
    "probe-failed",
}
_LOSSY = _BROKEN | {"source-scan-truncated", "anchor-not-in-summary"}
# `anchor-extraction-truncated` is in none: having more literals than `maxAnchors` is no fault of
# the summary.
_QUARANTINES = {
    "observe": set(),
    "repair": _BROKEN,
    "compat": _LOSSY,
    "enforce": _LOSSY | {"five-section-incomplete", "anchor-not-in-anchors-section"},
}


def judge(
    entry: Entry,
    compaction: Compaction,
    sections: Mapping[str, str],
    spellings: Spellings,
    limits_reached: list[str],
) -> None:
    """Fill in the verdict. `sections` are whole, unlike the entry's own."""
    sources = {event.seq for event in compaction.shadowed}
    for anchor in entry["anchors"]:
        short = spellings[anchor["literal"]]
        if not contains(compaction.summary, short):
            anchor["reasons"].append("not-in-summary")
        elif not contains(sections.get("anchors", ""), short):
            anchor["reasons"].append("not-in-anchors-section")
        if anchor["sourceSeq"] not in sources:
            anchor["reasons"].append("pointer-unresolvable")
    codes = [*_problems(entry, compaction, sections), *limits_reached]
    entry["reasons"] = [code for code in codes if code in _QUARANTINES[entry["mode"]]]
    entry["warnings"] = [code for code in codes if code not in entry["reasons"]]
    entry["status"] = "quarantined" if entry["reasons"] else "admitted"
    entry["degraded"] = "five-section-incomplete" in entry["warnings"]


def _problems(entry: Entry, compaction: Compaction, sections: Mapping[str, str]) -> Iterator[str]:
    if not compaction.summary.strip():
        yield "summary-empty"
    if not compaction.shadowed_seqs:
        yield "shadowed-seqs-missing"
    if len(compaction.shadowed) < len(compaction.shadowed_seqs):
        yield "source-events-missing"
    if any(probe["failed"] for probe in entry["probes"] if probe["probe"] in CRITICAL):
        yield "probe-failed"
    if len(sections) < len(SECTIONS):
        yield "five-section-incomplete"
    reasons = {reason for anchor in entry["anchors"] for reason in anchor["reasons"]}
    yield from (f"anchor-{reason}" for reason in sorted(reasons))
