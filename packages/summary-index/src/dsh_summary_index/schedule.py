"""Decides when the work is done: next to none before a compaction, and little at one.

The modules that extract are imported on first use. Their patterns take longer to compile than a
short session spends in this plugin altogether.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from dsh_core import Event, Inject, Message
from dsh_summary_index.entries import NAME, IndexContext, stored_entries

_LONG_SESSION = 1_000_000
"""Characters. A compaction can scan fewer than this without a noticeable delay."""
_PER_STEP = 200_000
_MOST_AHEAD = 4_000_000
"""Per compaction. A session that grows past this without one probably has no compactor."""


@dataclass
class _Backlog:
    seen: int = 0
    events: deque[tuple[Event, int]] = field(default_factory=deque)
    chars: int = 0
    scanned: int = 0


def catch_up(ctx: IndexContext, *, newest_is_live: bool = False) -> None:
    """Index the compactions that have no entry. Hooks miss those in a resumed session's past."""
    compactions, progress = ctx.session.compactions, ctx.state
    before_newest = compactions[-1].event.seq - 1
    if newest_is_live:  # DSH reuses the seqs of events that it lost in a crash.
        progress.indexed_seq = min(progress.indexed_seq, before_newest)
        progress.carded_seq = min(progress.carded_seq, before_newest)
    if progress.indexed_seq > before_newest:
        return
    missed = [c for c in compactions if c.event.seq > progress.indexed_seq]
    from dsh_summary_index.indexer import index_compaction

    for compaction in missed[max(0, len(missed) - ctx.settings.backfill_limit - newest_is_live) :]:
        index_compaction(ctx, compaction)
    progress.indexed_seq = missed[-1].event.seq
    ctx.cache["backlog"] = _Backlog(len(ctx.session.events))


def due_messages(ctx: IndexContext, incoming: Sequence[Message]) -> list[Inject]:
    """The user's words and the card for the newest compaction, unless the model has had them."""
    progress = ctx.state
    history = ctx.session
    carded = progress.carded_seq
    if carded == progress.indexed_seq:
        return []
    progress.carded_seq = progress.indexed_seq
    # The log remembers them even where the store was lost.
    shown = zip(history.surface, history.messages, strict=True)
    delivered = any(seq > progress.indexed_seq and m.plugin == NAME for seq, m in shown)
    if delivered or not ctx.settings.inject:
        return []
    texts = []
    if ctx.settings.user_words_max_chars:
        from dsh_summary_index.user_words.note import past_messages

        texts.append(past_messages(ctx, incoming))
    texts += [entry["card"] for entry in stored_entries(ctx)[-1:] if entry["summarySeq"] > carded]
    return [Inject(text) for text in texts if text]


def scan_ahead(ctx: IndexContext) -> None:
    """In a long session, extract a little at each step from the messages that will go first."""
    backlog: _Backlog = ctx.cache.get("backlog") or ctx.cache.setdefault("backlog", _Backlog())
    if backlog.scanned >= _MOST_AHEAD:
        return
    history = ctx.session
    new = history.events[backlog.seen :]
    is_first_step = not backlog.seen
    if is_first_step:
        new = [history.original(e) for e in map(history.event, history.surface) if e]
    backlog.seen = len(history.events)
    for event in new:
        if event.message and not event.replaces:
            backlog.events.append((event, size := event.message.size))
            backlog.chars += size
    if is_first_step:
        return  # It has enough to do, and for some clients each request is a session of its own.
    stop = backlog.scanned + _PER_STEP
    while backlog.chars > _LONG_SESSION and backlog.events and backlog.scanned < stop:
        from dsh_summary_index.scanner import Scanner

        event, size = backlog.events.popleft()
        Scanner.of(ctx).scan(event)
        backlog.scanned += size
