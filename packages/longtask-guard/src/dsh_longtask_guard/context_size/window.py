"""Learns how large a request may grow before the client compacts or the provider refuses."""

from dataclasses import replace

from dsh_core import Reply, Route
from dsh_longtask_guard.context_size.measures import Limit, Weight
from dsh_longtask_guard.state import GuardContext, RouteFacts

_CHARS_PER_TOKEN = (1.0, 4.0)
"""The least and the most that are believed. Clients that estimate for themselves count four."""
_BEFORE_COMPACTION = 0.72
"""Clients compact at about four fifths of the window, and a step must still fit below that."""
_COMPACTED_SHARE = 0.8
_NEARLY_LARGEST = 0.8
_SMALLEST_COMPACTION = 40_000
"""No client compacts a smaller request by itself, so the user asked for it."""


def facts_for(ctx: GuardContext, route: Route) -> RouteFacts:
    return ctx.state.routes.setdefault(str(route), RouteFacts())


def listed_ceiling(ctx: GuardContext, facts: RouteFacts) -> Limit:
    """The size at which to act, for the window that DSH or the price list gives."""
    window = ctx.model.window
    return Limit(int(window * facts.chars_per_token * _BEFORE_COMPACTION) if window else None)


def compaction_ceiling(facts: RouteFacts) -> Limit:
    """The size at which to act, for a client that has compacted."""
    return Limit(int(facts.compacts_at * _COMPACTED_SHARE) if facts.compacts_at else None)


def note_compaction(ctx: GuardContext) -> None:
    """Some clients count their own history, so what was sent is blamed only the second time."""
    state = ctx.state
    state.carried = 0
    facts = state.routes.get(state.last_route)
    if facts is None:
        return
    facts.trial = None  # The next request will be taken because of the compaction.
    if facts.latest_chars < _SMALLEST_COMPACTION:
        return
    # A client that has let a much larger request pass did not compact because of this one.
    if facts.latest_chars >= _NEARLY_LARGEST * facts.largest.chars:
        unsent = 0 if facts.compacts_at else state.last_saving
        facts.compacts_at = facts.latest_chars + unsent


def note_reply(ctx: GuardContext, reply: Reply) -> None:
    """The provider has taken the last request, so what made it fit is worth remembering."""
    state = ctx.state
    sent = state.unanswered
    if sent is None or reply.finish.failed:
        return
    state.unanswered = None
    facts = facts_for(ctx, reply.request.route)
    facts.limit = facts.trial or facts.limit
    facts.trial = None
    if facts.limit.share_taken_by(sent) > 1:
        facts.limit = Limit()
    if facts.guessed_for == 0:
        facts.limit = replace(facts.limit, chars=None, bytes=None)
    facts.guessed_for = facts.guessed_for - 1 if facts.guessed_for else None
    facts.latest_chars = sent.chars
    facts.largest = Weight(
        max(facts.largest.chars, sent.chars), max(facts.largest.bytes, sent.bytes)
    )
    if facts.compacts_at and sent.chars * _COMPACTED_SHARE > facts.compacts_at:
        facts.compacts_at = None  # The client takes much more than that.
    # In a replay the usage is that of the whole history, so it is trusted only for one.
    is_nearly_whole = state.last_saving < state.last_size / 5
    if reply.usage and reply.usage.total_input and is_nearly_whole:
        least, most = _CHARS_PER_TOKEN
        facts.chars_per_token = min(max(sent.chars / reply.usage.total_input, least), most)
