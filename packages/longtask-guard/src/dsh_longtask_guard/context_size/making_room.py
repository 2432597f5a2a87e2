"""Makes the batches that a limit forces, whatever they cost."""

from dsh_core import Request
from dsh_longtask_guard.context_size import window
from dsh_longtask_guard.context_size.batch import Batch, carry_out
from dsh_longtask_guard.context_size.binding import bound_until, is_between_turns
from dsh_longtask_guard.context_size.fitting import Fitting
from dsh_longtask_guard.context_size.measures import Limit, Weight
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.state import GuardContext

_NEARLY_FULL = 0.9
"""Sizes are estimates, so a batch comes at this share of a limit that a refusal taught."""
_RELIEF = 0.2
"""A batch that frees a smaller share of the limit would only break the cache again and again."""
_SMALLEST_HISTORY = 10_000
"""While less than this could go, the window is not looked up."""
_SPARED_STEPS = 3
_MOST_PASSES = 3


def make_room(ctx: GuardContext, cache: RequestCache, request: Request) -> bool:
    """Returns whether the request has changed."""
    changed = False
    # Lines that referred to a moved text come back, so one batch may not be enough.
    for _ in range(_MOST_PASSES):
        batch = _forced_batch(ctx, cache, request)
        if not batch or not carry_out(ctx, cache, batch, bound_until(ctx, cache, request.route)):
            break
        changed = True
    return changed


def _forced_batch(ctx: GuardContext, cache: RequestCache, request: Request) -> Batch | None:
    facts = window.facts_for(ctx, request.route)
    weight = cache.weight
    limit = facts.trial or facts.limit
    if limit.share_taken_by(weight) > _NEARLY_FULL or _has_oversized_image(
        cache, limit, facts.trial
    ):
        batch = _to_be_accepted(cache, limit, _first_changeable(ctx, cache, request))
        # Before a new result is cut on a guess, the provider gets the chance to take it whole.
        is_guess = facts.trial is None and facts.guessed_for is not None
        return None if batch and batch.cut and is_guess else batch
    if cache.totals(cache.first_unseen).saving < _SMALLEST_HISTORY:
        return None
    return _for_the_window(ctx, cache, request) or _for_the_client(ctx, cache, request)


def _for_the_window(ctx: GuardContext, cache: RequestCache, request: Request) -> Batch | None:
    """It may take recent text too, since the compaction that it puts off would."""
    ceiling = window.listed_ceiling(ctx, window.facts_for(ctx, request.route))
    could_go = Weight(cache.totals(cache.first_unseen).saving)
    if ceiling.share_taken_by(cache.weight) <= 1 or ceiling.share_taken_by(could_go) < _RELIEF:
        return None
    fitting = Fitting(cache, ceiling, _first_changeable(ctx, cache, request))
    fitting.take_old_text()
    fitting.take_files_in_use()
    if fitting.share > _NEARLY_FULL:
        fitting.take_recent_text(_SPARED_STEPS)
    return fitting.batch if fitting.relief >= _RELIEF else None


def _for_the_client(ctx: GuardContext, cache: RequestCache, request: Request) -> Batch | None:
    """Where the client will compact is a guess, so this takes only what any batch may."""
    ceiling = window.compaction_ceiling(window.facts_for(ctx, request.route))
    if ceiling.share_taken_by(cache.weight) <= 1:
        return None
    may_drop = ctx.settings.drop_signed_thinking and is_between_turns(cache, request)
    fitting = Fitting(cache, ceiling, 0 if may_drop else bound_until(ctx, cache, request.route))
    if ceiling.share_taken_by(Weight(fitting.old.saving)) < _RELIEF:
        return None
    fitting.take_old_text()
    return fitting.batch


def _first_changeable(ctx: GuardContext, cache: RequestCache, request: Request) -> int:
    return 0 if ctx.settings.drop_signed_thinking else bound_until(ctx, cache, request.route)


def _has_oversized_image(cache: RequestCache, limit: Limit, trial: Limit | None) -> bool:
    most = limit.bytes_per_image
    if most is None:
        return False
    rows = cache.rows if trial else cache.rows[cache.first_unseen :]
    return any(size > most for row in rows for size in row.images.values())


def _to_be_accepted(cache: RequestCache, limit: Limit, start: int) -> Batch | None:
    """The batch for a limit that the provider enforces. None if nothing can make it fit."""
    utmost = Fitting(cache, limit, start)
    utmost.take_oversized_images()
    before = utmost.left
    _take_what_was_seen(cache, utmost)
    fitting = Fitting(cache, limit, start)
    fitting.take_oversized_images()
    if utmost.share > 1:
        fitting.take_unseen(spare=before - utmost.left)
    if fitting.share > _NEARLY_FULL:
        _take_what_was_seen(cache, fitting)
    is_needed = limit.share_taken_by(cache.weight) > 1 or bool(fitting.batch.images)
    is_worth_it = fitting.relief >= _RELIEF / 2
    return fitting.batch if fitting.share <= 1 and (is_needed or is_worth_it) else None


def _take_what_was_seen(cache: RequestCache, fitting: Fitting) -> None:
    fitting.take_old_text()
    fitting.take_files_in_use()
    fitting.take_images(len(cache.rows) - cache.settings.keep_recent_messages)
    fitting.take_recent_text(_SPARED_STEPS)
    if fitting.share > _NEARLY_FULL:
        fitting.take_all_seen_text()
        fitting.take_images(cache.first_unseen)
