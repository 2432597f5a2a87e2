"""What the three tools do. None changes anything, or looks beyond the calling session."""

from itertools import islice

from dsh_core import ToolError, dump_json
from dsh_summary_index.arguments import ProbeArguments, ReadArguments, SearchArguments
from dsh_summary_index.corpus import Corpus, full_text
from dsh_summary_index.entries import (
    ID_PREFIX,
    Anchor,
    Entry,
    IndexContext,
    compaction_of,
    describe,
    stored_entries,
)
from dsh_summary_index.probes import describe_probe, questions, run_probes
from dsh_summary_index.query import Query, fold
from dsh_summary_index.search import entry_fields, find_phrase, find_terms, places

_ENTRIES_BESIDE_HITS, _ANCHORS_SHOWN = 2, 4
_ENTRIES_SEARCHED = 50
_MATCHES, _MOST_MATCHES = 12, 20
_MOST_PROBED, _MOST_LISTED = 100, 50
_NO_ENTRIES = "This session has no indexed compaction."


def search(ctx: IndexContext, arguments: SearchArguments) -> str:
    limit = min(arguments.limit, ctx.settings.max_search_results)
    stored = stored_entries(ctx)
    entries = [e for e in reversed(stored) if arguments.status in ("all", e["status"])]
    query = Query(arguments.query)
    if not query.phrase:
        lines = [describe(entry) for entry in entries[:limit]]
        if hidden := len(stored) - len(entries):
            lines.append(f"{hidden} more with status=all.")
        return "\n".join(lines) or _NO_ENTRIES
    corpus = Corpus.of(ctx)
    hits = find_phrase(corpus, query, limit)
    lines = [hit.describe() for hit in hits]
    # Words of a phrase that was found as it stands only add noise, unless they were given apart.
    by_words = query.terms != [query.phrase] and len(hits) < (limit if " " in query.phrase else 1)
    if by_words and (partial := find_terms(corpus, query, limit - len(hits), hits)):
        lines += ["By its words, best first:", *(hit.describe() for hit in partial)]
    if lines:
        lines.append("For more of one: sumidx_read seq=N offset=N.")
    else:
        lines.append(_no_match(ctx, corpus, " Try a shorter part of it."))
    return "\n".join(lines + _matching_entries(ctx, entries, query, limit))


def _no_match(ctx: IndexContext, corpus: Corpus, advice: str = "") -> str:
    """A session may have begun after a summary, and then "no match" would be a false answer."""
    if not corpus.passages:
        return "Earlier history is unavailable: this session has only what is in your context."
    unseen = "" if ctx.session.compactions else " History from before any summary is unavailable."
    return f"No match in what has left the context.{advice}{unseen}"


def _matching_entries(
    ctx: IndexContext, entries: list[Entry], query: Query, limit: int
) -> list[str]:
    fields = ctx.cache.setdefault("fields", {})
    scored = []
    for entry in entries[:_ENTRIES_SEARCHED]:
        if entry["summarySeq"] not in fields:
            fields[entry["summarySeq"]] = entry_fields(entry)
        if score := sum(w * query.share_in(text) for w, text in fields[entry["summarySeq"]]):
            scored.append((score, entry))
    lines = []
    for _, entry in sorted(scored, key=lambda pair: -pair[0])[: min(limit, _ENTRIES_BESIDE_HITS)]:
        shares = [(query.share_in(fold(a["literal"])), a) for a in entry["anchors"]]
        best = sorted(shares, key=lambda pair: -pair[0])[:_ANCHORS_SHOWN]
        anchors = [f"; {a['literal']} (seq {a['sourceSeq']})" for share, a in best if share]
        reasons = f" ({', '.join(entry['reasons'])})" * bool(entry["reasons"])
        lines.append(f"Entry {entry['id']} {entry['status']}{reasons}{''.join(anchors)}")
    return lines


def read(ctx: IndexContext, arguments: ReadArguments) -> str:
    implied = "search" if arguments.query else "entry" if arguments.seq is None else "event"
    action = arguments.action or implied
    if action == "search":
        return _matches(ctx, arguments)
    if action == "entry":
        entry = _entry(ctx, arguments.entry_id)
        return _page(ctx, entry["id"], dump_json(entry).decode(), arguments)
    if (seq := arguments.seq) is None:
        raise ToolError("action=event needs a seq; sumidx_search gives one with each hit")
    if arguments.entry_id and seq not in _seqs(ctx, _entry(ctx, arguments.entry_id)):
        raise ToolError(f"seq {seq} is not part of that entry; leave entry_id out to read any seq")
    if summary := next((c for c in ctx.session.compactions if c.event.seq == seq), None):
        return _page(ctx, f"seq {seq} (summary)", summary.summary, arguments)
    event = ctx.session.event(seq)
    if event is None or event.message is None or seq in ctx.session.withdrawn:
        raise ToolError(f"this session has no message at seq {seq}; asking again will not help")
    return _page(ctx, f"seq {seq} ({event.message.role})", full_text(event, ctx.session), arguments)


def _page(ctx: IndexContext, title: str, text: str, arguments: ReadArguments) -> str:
    most, start = ctx.settings.max_read_chars, arguments.offset
    if start > len(text):
        raise ToolError(f"offset {start} is past the end: {title} has {len(text)} characters")
    end = min(len(text), start + min(arguments.limit or most, most))
    more = f"; next offset={end}" if end < len(text) else ""
    return f"{title}, characters {start}-{end} of {len(text)}{more}\n{text[start:end]}"


def _matches(ctx: IndexContext, arguments: ReadArguments) -> str:
    """Every occurrence in order, where `sumidx_search` gives the best few."""
    if not (phrase := Query(arguments.query or "").phrase):
        raise ToolError("action=search needs a query")
    corpus = Corpus.of(ctx)
    passages = [corpus.passages[number] for number in corpus.holding(phrase)]
    if arguments.entry_id:
        seqs = _seqs(ctx, _entry(ctx, arguments.entry_id))
        passages = [passage for passage in passages if passage.seq in seqs]
    if arguments.seq is not None:
        passages = [passage for passage in passages if passage.seq == arguments.seq]
    passages.sort(key=lambda passage: (passage.seq, passage.start))
    hits = (hit for p in passages for hit in places(p, phrase) if not hit.is_repeat)
    start = min(arguments.offset, 2**31)
    end = start + min(arguments.limit or _MATCHES, _MOST_MATCHES)
    page = list(islice(hits, start, end + 1))
    lines = [hit.describe() for hit in page[: end - start]]
    if len(page) > len(lines):
        lines.append(f"More with offset={end}.")
    return "\n".join(lines) or _no_match(ctx, corpus)


def probe(ctx: IndexContext, arguments: ProbeArguments) -> str:
    if arguments.action in ("status", "export"):
        entries = [_entry(ctx, arguments.entry_id)] if arguments.entry_id else stored_entries(ctx)
        if arguments.action == "export":
            return "\n".join(dump_json(entry).decode() for entry in entries)
        lines = []
        for entry in islice(reversed(entries), min(arguments.limit, _MOST_LISTED)):
            lines += [describe(entry), "  " + "; ".join(map(describe_probe, entry["probes"]))]
        return "\n".join(lines) or _NO_ENTRIES
    entry, limit = _entry(ctx, arguments.entry_id), min(arguments.limit, _MOST_PROBED)
    if arguments.action == "questions":
        return "\n".join(questions(entry, ctx.session, limit)) or "That entry has no anchors."
    corpus = Corpus.of(ctx)

    def in_history(anchor: Anchor) -> bool:
        numbers = corpus.holding(Query(anchor["literal"]).phrase)
        return any(corpus.passages[number].seq == anchor["sourceSeq"] for number in numbers)

    probes = run_probes(entry, compaction_of(ctx, entry), ctx.session, limit, in_history)
    faults = [
        f"{anchor['literal']} (seq {anchor['sourceSeq']}): {', '.join(anchor['reasons'])}"
        for anchor in entry["anchors"]
        if anchor["reasons"]
    ]
    return "\n".join([describe(entry), *map(describe_probe, probes), *faults[:limit]])


def _entry(ctx: IndexContext, entry_id: str | None) -> Entry:
    if not (entries := stored_entries(ctx)):
        raise ToolError(f"{_NO_ENTRIES} sumidx_search still finds what has left the context.")
    for entry in reversed(entries):
        if not entry_id or entry["id"] in (entry_id, ID_PREFIX + entry_id):
            return entry
    raise ToolError(f"this session has no such entry; its newest is {entries[-1]['id']}")


def _seqs(ctx: IndexContext, entry: Entry) -> set[int]:
    """The summary, the messages that it replaced, and the originals of the pruned ones."""
    originals = (event.seq for event in compaction_of(ctx, entry).shadowed)
    return {entry["summarySeq"], *entry["shadowedSeqs"], *originals}
