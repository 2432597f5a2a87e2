"""Shortens one request: trims what is new, and makes a batch if one is forced or due."""

from dsh_core import Message, Request, replace, shared_prefix
from dsh_longtask_guard.context_size.batch import Batch, carry_out
from dsh_longtask_guard.context_size.binding import bound_until
from dsh_longtask_guard.context_size.client_log import keep_stubs_if_due
from dsh_longtask_guard.context_size.making_room import make_room
from dsh_longtask_guard.context_size.new_results import follow_and_trim
from dsh_longtask_guard.context_size.request_cache import RequestCache, request_cache
from dsh_longtask_guard.context_size.summaries import as_earlier_steps
from dsh_longtask_guard.context_size.timing import due_text
from dsh_longtask_guard.state import GuardContext
from dsh_longtask_guard.texts import READ_TOOL


def shorten(ctx: GuardContext, request: Request) -> Request | None:
    state = ctx.state
    cache = request_cache(ctx)
    if request.purpose != "step":
        return (
            replace(request, messages=as_earlier_steps(cache, request)) if state.offered else None
        )
    offered = request.offers(READ_TOOL)
    may_read = offered and (request.allowed_tools is None or READ_TOOL in request.allowed_tools)
    cache.set_tools(request.tools)
    trims = may_read and ctx.settings.trim_results
    # A history that is new to us gets its batch first, which leaves far less to compare with.
    trims_last = trims and not state.offered
    if trims and not trims_last:
        follow_and_trim(ctx, cache, request.messages)
    else:
        cache.follow(request.messages)
    if state.obstacle != "unwritable":
        state.obstacle = "" if may_read else "no-tool"
    made_room = offered and make_room(ctx, cache, request)
    if may_read and not made_room:
        _batch_if_due(ctx, cache, request)
    if trims_last:
        follow_and_trim(ctx, cache, request.messages)
    if may_read:
        keep_stubs_if_due(ctx, cache, request.route)
    messages = tuple(cache.shown) if offered else request.messages
    _note_sent(ctx, cache, request, messages)
    return None if messages == request.messages else replace(request, messages=messages)


def _batch_if_due(ctx: GuardContext, cache: RequestCache, request: Request) -> None:
    if old := due_text(ctx, cache, request, _still_cached(ctx, cache, request)):
        carry_out(ctx, cache, Batch(old.parts()), bound_until(ctx, cache, request.route))


def _still_cached(ctx: GuardContext, cache: RequestCache, request: Request) -> int:
    """How many leading messages are as the last step sent them."""
    state = ctx.state
    is_other_route = state.last_route not in ("", str(request.route))
    if is_other_route or not state.offered:
        return 0
    if "sent" in ctx.cache:
        return shared_prefix(ctx.cache["sent"], tuple(cache.shown))
    ended_in = request.messages[state.last_length - 1 : state.last_length]
    return state.last_length if ended_in and ended_in[0].id == state.last_message else 0


def _note_sent(
    ctx: GuardContext, cache: RequestCache, request: Request, messages: tuple[Message, ...]
) -> None:
    state = ctx.state
    totals = cache.totals(len(messages))
    ctx.cache["sent"] = messages
    state.offered = request.offers(READ_TOOL)
    state.unanswered = cache.weight if state.offered else None
    state.last_time = ctx.now
    state.last_route = str(request.route)
    state.last_length = len(messages)
    state.last_message = messages[-1].id if messages else ""
    state.last_size = totals.plain_chars
    state.last_saving = totals.plain_chars - totals.shown_chars if state.offered else 0
