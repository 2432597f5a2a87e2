"""Decides which steps are asked for a summary.

A model that is asked before it has made a real call tends to imitate calls in text. So a route
first proves itself with a tool step, whether or not it is selected at the time.
"""

from itertools import takewhile

from dsh_core import Context, Event, History, Reply, Route
from dsh_reasoning_summary.settings import SummarySettings
from dsh_reasoning_summary.state import State

WARM_MS = 30 * 60 * 1000
_BROKEN_TURNS = ("error", "aborted", "interrupted")


def admit(ctx: Context[SummarySettings, State], route: Route) -> bool:
    """Begin a step. What is decided here holds to its end."""
    state, settings = ctx.state, ctx.settings
    _weigh_last_step(state, ctx.session)
    follow_route(state, route)
    if state.proven_at is not None and not 0 <= int(ctx.now * 1000) - state.proven_at < WARM_MS:
        state.proven_at = None
    warm = state.proven_at is not None or not settings.warmup
    state.admitted = warm and not state.suppressed and settings.selects(route)
    return state.admitted


def follow_route(state: State, route: Route) -> None:
    if state.route != (route.provider, route.model):
        state.route = (route.provider, route.model)
        state.proven_at, state.admitted, state.misses = None, False, 0


def note_reply(state: State, reply: Reply) -> None:
    follow_route(state, reply.request.route)
    finished = reply.finish.kind in ("stop", "tool-calls")
    state.calls = [call.id for call in reply.tool_calls] if finished else []
    if reply.finish.failed:
        state.proven_at = None


def _weigh_last_step(state: State, history: History) -> None:
    """Reading the step's events now spares every other event a hook call."""
    events = list(takewhile(lambda event: event.type != "step/start", reversed(history.events)))
    answered = {event.message.tool_call_id: event.time for event in events if event.message}
    calls, state.calls = state.calls, []
    if any(map(_breaks_turn, events)):
        state.proven_at = None
    elif calls and all(call in answered for call in calls):
        state.proven_at, state.suppressed = max(answered[call] for call in calls), False


def _breaks_turn(event: Event) -> bool:
    reason = event.data.get("reason") if event.type == "turn/end" else None
    return isinstance(reason, dict) and reason.get("kind") in _BROKEN_TURNS
