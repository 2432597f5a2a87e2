"""What a model that signs its thinking together with the history allows a batch to do."""

from dsh_core import Request, Route
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.state import GuardContext


def bound_until(ctx: GuardContext, cache: RequestCache, route: Route) -> int:
    """The position after the last thinking that a change ahead of it would make invalid."""
    ends = (
        positions[-1] + 1
        for author, positions in cache.signed.items()
        if positions and _binds(ctx, author or route, route)
    )
    return max(ends, default=0)


def _binds(ctx: GuardContext, author: Route, route: Route) -> bool:
    if any(pattern.matches(author) for pattern in ctx.settings.unbound_models):
        return False
    if author.model == route.model:
        return ctx.model.binds_history
    # Only the present model's facts are at hand, and the user may go back to the earlier one.
    return ctx.model.binds_history or "claude" in author.model.lower()


def is_between_turns(cache: RequestCache, request: Request) -> bool:
    """Whether the model has answered, and the user has spoken since."""
    if not cache.replies or not cache.rows[cache.replies[-1]].is_answer:
        return False
    newest = request.messages[cache.first_unseen :]
    return any(message.role == "user" and not message.plugin for message in newest)
