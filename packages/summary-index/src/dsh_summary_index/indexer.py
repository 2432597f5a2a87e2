"""Turns a compaction into an entry with its verdict and card."""

import hashlib
from collections.abc import Sequence

from dsh_core import Compaction, Event, Words, mask_secrets
from dsh_summary_index import ranking
from dsh_summary_index.admission import judge
from dsh_summary_index.cards import write_card
from dsh_summary_index.entries import (
    ID_PREFIX,
    SCHEMA,
    Anchor,
    Entry,
    IndexContext,
    Section,
    store,
    stored_entries,
)
from dsh_summary_index.literals import contains
from dsh_summary_index.outcomes import tool_outcomes
from dsh_summary_index.paths import Spellings, find_root
from dsh_summary_index.probes import run_probes
from dsh_summary_index.scanner import Scanner
from dsh_summary_index.sections import parse_sections
from dsh_summary_index.settings import IndexSettings
from dsh_summary_index.texts import TOOL_PREFIX, tool_names

_CARRIED = 1500
"""Anchors of earlier compactions that still compete for the card."""
_SOURCES_PER_SECTION = 3
_VERDICTS = {
    "admitted": Words("summary indexed", "摘要已建索引"),
    "repaired": Words(
        "summary indexed; a card restores dropped names", "摘要已建索引，遗漏由卡片补上"
    ),
    "quarantined": Words("summary quarantined", "摘要已隔离"),
}


def index_compaction(ctx: IndexContext, compaction: Compaction) -> None:
    """Store and report an entry, unless the compaction is too small for one."""
    settings, history, scanner = ctx.settings, ctx.session, Scanner.of(ctx)
    if _is_small(compaction, settings):
        return
    earlier = stored_entries(ctx)
    events, cut_short = _raw_events(compaction, settings)
    scans = [scanner.scan(event) for event in events]
    kept = [scanner.scan(event) for event in map(history.event, history.surface) if event]
    files = (file for scan in scans + kept for file in scan.files)
    root = find_root(history.header.cwd, files) or (earlier[-1]["root"] if earlier else "")
    spellings = Spellings(root, inferred=not history.header.cwd)
    now = events[0].seq if events else compaction.event.seq
    shortlist = max(ranking.SHORTLIST, settings.max_anchors + 1)
    fresh = ranking.merge(ranking.collect(events, scanner, shortlist, now), spellings)
    fresh.pop("", None)
    sections = parse_sections(compaction.summary)
    anchors = ranking.best(fresh.values(), settings.max_anchors, now)
    entry = _draft(compaction, settings, root, anchors, sections, spellings)
    entry["probes"] = run_probes(entry, compaction, history, settings.probe_limit)
    limits = {
        "source-scan-truncated": cut_short or any(scan.sampled for scan in scans),
        "anchor-extraction-truncated": len(fresh) > len(anchors),
    }
    judge(entry, compaction, sections, spellings, [code for code in limits if limits[code]])
    # A card fits only what the model sees now, so an older compaction gets none.
    if settings.inject and compaction is history.compactions[-1]:
        carried = [
            a for a in _carried(ctx, earlier, spellings) if not scanner.is_secret(a["literal"])
        ]
        shown = spellings.shown(scanner.visible(history))

        def is_shown(short: str) -> bool:
            return short in shown or contains(root, short) or contains(compaction.summary, short)

        candidates = ranking.merge([*carried, *fresh.values()], spellings)
        entry["card"] = write_card(entry, candidates, is_shown, settings, now)
    store(ctx, entry)
    _report(ctx, entry)


def _is_small(compaction: Compaction, settings: IndexSettings) -> bool:
    """Never where sources are missing: that calls for a diagnosis."""
    shadowed = compaction.shadowed
    if not shadowed or len(shadowed) < len(compaction.shadowed_seqs):
        return False
    chars = sum(event.message.size for event in shadowed if event.message)
    return len(shadowed) < settings.summarize_min_nodes or chars < settings.summarize_min_chars


def _raw_events(compaction: Compaction, settings: IndexSettings) -> tuple[list[Event], bool]:
    """What to scan, newest first, and whether the limit left some out.

    Earlier summaries, what plugins injected and this plugin's own results are only retellings.
    """
    calls = (call for event in compaction.shadowed for call in tool_names(event).items())
    own_calls = {id_ for id_, name in calls if name.startswith(TOOL_PREFIX)}
    events: list[Event] = []
    room = settings.max_total_source_chars
    for event in sorted(compaction.shadowed, key=lambda event: -event.seq):
        message = event.message
        if message is None or message.plugin or message.tool_call_id in own_calls:
            continue
        if message.source_kind != "compact-checkpoint":
            if (room := room - min(message.size, settings.max_event_chars)) < 0:
                return events, True
            events.append(event)
    return events, False


def _draft(
    compaction: Compaction,
    settings: IndexSettings,
    root: str,
    anchors: list[Anchor],
    sections: dict[str, str],
    spellings: Spellings,
) -> Entry:
    def stored_section(text: str) -> Section:
        seqs = (a["sourceSeq"] for a in anchors if spellings[a["literal"]] in text)
        return Section(
            text=mask_secrets(text, 0, settings.max_section_chars),
            sourceSeqs=list(dict.fromkeys(seqs))[:_SOURCES_PER_SECTION],
        )

    return Entry(
        schema=SCHEMA,
        id=ID_PREFIX + compaction.id,
        time=compaction.event.time,
        summarySeq=compaction.event.seq,
        shadowedSeqs=list(compaction.shadowed_seqs),
        mode=settings.guard_mode,
        status="admitted",
        degraded=False,
        reasons=[],
        warnings=[],
        summary=mask_secrets(compaction.summary),
        summaryHash=hashlib.sha256(compaction.summary.encode("utf-8", "surrogatepass")).hexdigest(),
        sections={name: stored_section(text) for name, text in sections.items()},
        root=root,
        anchors=anchors,
        outcomes=tool_outcomes(compaction.shadowed),
        probes=[],
        card="",
    )


def _carried(ctx: IndexContext, entries: Sequence[Entry], spellings: Spellings) -> list[Anchor]:
    """The best anchors of all `entries`, added up. Each entry is folded in once."""
    folded, anchors = ctx.cache.get("carried", (0, []))
    for entry in entries[folded:]:
        merged = ranking.merge([*anchors, *entry["anchors"]], spellings)
        anchors = ranking.best(merged.values(), _CARRIED, entry["summarySeq"])
    ctx.cache["carried"] = len(entries), anchors
    return list(anchors)


def _report(ctx: IndexContext, entry: Entry) -> None:
    verdict = entry["status"]
    if verdict == "admitted" and "anchor-not-in-summary" in entry["warnings"] and entry["card"]:
        verdict = "repaired"
    ctx.report(
        "compaction",
        _VERDICTS[verdict].fill(),
        brief=True,
        entry=entry["id"],
        verdict=verdict,
        reasons=entry["reasons"] + entry["warnings"],
        card=entry["card"],
    )
