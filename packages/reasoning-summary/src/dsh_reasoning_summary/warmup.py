"""Decides which steps are asked for a summary.

A model that is asked before it has made a real call tends to imitate calls in text. So a route
first proves itself with a tool step, whether or not it is selected at the time.
"""

from itertools import takewhile

from dsh_core import Event, History, Reply, Route
from dsh_reasoning_summary.settings import SummarySettings
from dsh_reasoning_summary.state import State

WARM_MS = 30 * 60 * 1000
_BROKEN_TURNS = ("error", "aborted", "interrupted")


def admit(state: State, settings: SummarySettings, route: Route, now: float) -> bool:
    """Begin a step. What is decided here holds to its end."""
    follow_route(state, route)
    if state.proven_at is not None and not 0 <= int(now * 1000) - state.proven_at < WARM_MS:
        state.proven_at = None
    warm = state.proven_at is not None or not settings.warmup
    state.admitted = warm and not state.suppressed and settings.selects(route)
    state.calls = []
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


def note_step_end(state: State, history: History) -> None:
    calls, state.calls = state.calls, []
    if not calls:
        return
    step = takewhile(lambda event: event.type != "step/start", reversed(history.events))
    answered = {event.message.tool_call_id: event.time for event in step if event.message}
    if all(call in answered for call in calls):
        state.proven_at, state.suppressed = max(answered[call] for call in calls), False


def note_turn_end(state: State, event: Event) -> None:
    reason = event.data.get("reason")
    if isinstance(reason, dict) and reason.get("kind") in _BROKEN_TURNS:
        state.proven_at = None
