"""Hands stubs to a client that compacts by the size of its own log, as DSH does."""

from dsh_core import Route
from dsh_longtask_guard.context_size import window
from dsh_longtask_guard.context_size.measures import Weight
from dsh_longtask_guard.context_size.parts import images_in
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.context_size.rows import Row
from dsh_longtask_guard.state import GuardContext

_NEARLY_FULL = 0.8
"""Of the size at which a batch is forced. The client's own estimate is higher than ours."""


def keep_stubs_if_due(ctx: GuardContext, cache: RequestCache, route: Route) -> None:
    """Not before the log nears the window, since its stubs stay once the plugin is removed."""
    batches = ctx.state.batches
    if batches == ctx.cache.get("kept after batch", 0):
        return
    facts = window.facts_for(ctx, route)
    totals = cache.totals(len(cache.rows))
    logged = Weight(cache.weight.chars + totals.plain_chars - totals.shown_chars)
    ceilings = (window.listed_ceiling(ctx, facts), window.compaction_ceiling(facts), facts.limit)
    if any(ceiling.share_taken_by(logged) > _NEARLY_FULL for ceiling in ceilings):
        ctx.keep_edits(row.message.id for row in cache.rows if _is_final(row))
        ctx.cache["kept after batch"] = batches


def _is_final(row: Row) -> bool:
    """A reference to other lines is not, since they come back when its target goes."""
    if row.message.role != "tool" or row.shown.size >= row.message.size:
        return False
    return not (row.borrowed or row.movable or images_in(row.message))
