"""Decides whether this step should have an ordinary batch."""

from collections.abc import Sequence

from dsh_core import Message, Request
from dsh_longtask_guard.context_size import costs
from dsh_longtask_guard.context_size.binding import bound_until, is_between_turns
from dsh_longtask_guard.context_size.old_text import OldText
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.state import GuardContext

_STEPS_TO_NEXT_TURN = 30
"""Where a batch must wait for a turn's end, it counts this many steps of waiting in advance."""


def due_text(
    ctx: GuardContext, cache: RequestCache, request: Request, cached: int
) -> OldText | None:
    """The text to move now. `cached` leading messages are as the last request had them."""
    settings = ctx.settings
    state = ctx.state
    old = OldText(cache, settings)
    state.carried += old.saving
    is_cooling = cooling_down(ctx, request.messages)
    asked = state.asked and not is_cooling
    threshold = settings.externalize_at_chars
    least = costs.LEAST_FREE_SAVING if threshold is None else threshold
    if is_cooling or not (asked or old.saving >= max(least, 1)):
        return None
    bound = bound_until(ctx, cache, request.route)
    drops_thinking = bound > old.first
    if drops_thinking and not (settings.drop_signed_thinking and is_between_turns(cache, request)):
        # What follows the last signed reply is free to go.
        old = OldText(cache, settings, bound)
        drops_thinking = False
        if not old.saving or (not asked and old.saving < least):
            _note_wait(ctx)
            return None
    state.asked = False
    if asked or threshold is not None:
        return old
    return old if _is_worth_it(ctx, cache, request, old, cached, drops_thinking) else None


def cooling_down(ctx: GuardContext, messages: Sequence[Message]) -> bool:
    count = ctx.settings.cooldown_messages
    return count > 0 and any(message.id == ctx.state.cooldown_from for message in messages[-count:])


def _note_wait(ctx: GuardContext) -> None:
    if ctx.state.obstacle != "unwritable":
        ctx.state.obstacle = "mid-turn" if ctx.settings.drop_signed_thinking else "signed"


def _is_worth_it(
    ctx: GuardContext,
    cache: RequestCache,
    request: Request,
    old: OldText,
    cached: int,
    drops_thinking: bool,
) -> bool:
    rules = costs.cache_rules(ctx, request)
    if cached <= old.first or ctx.now - ctx.state.last_time >= rules.seconds:
        return True  # The text would be paid for in full anyway.
    kept = old.first if rules.keeps_any_prefix else len(request.instructions)
    resent = cache.totals(cached).shown_chars - cache.totals(kept).shown_chars - old.saving
    carried = ctx.state.carried
    if drops_thinking:
        thinking = cache.totals(cached).thinking_chars
        resent -= thinking
        carried += _STEPS_TO_NEXT_TURN * (old.saving + thinking)
    return costs.pays(rules, carried, max(resent, 0))
