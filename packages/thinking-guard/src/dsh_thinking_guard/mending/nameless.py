"""After a call was dropped for having no name: tells the model, or else the person."""

from dsh_core import Continue, Effect, Inject, Reply, Show, Words
from dsh_thinking_guard.step import GuardContext

_MAX_TRIES = 2
_FOR_MODEL = (
    "[thinking-guard] A tool call in your last reply had no tool name, so it was not run. "
    "If you still need it, make it again with the tool's name."
)
_FOR_PERSON = Words(
    "The model made a tool call with no name, which cannot run.",
    "模型发起了没有名称的工具调用，无法执行。",
)


def follow_up(ctx: GuardContext, reply: Reply) -> Effect | None:
    state = ctx.state
    lost_a_call = state.lost_a_call and not ctx.settings.report_only
    tries = state.nameless_tries
    state.lost_a_call = False
    state.nameless_tries = 0
    if not lost_a_call:
        return None
    if reply.tool_calls:
        return Inject(_FOR_MODEL)
    if reply.can_continue and tries < _MAX_TRIES:
        state.nameless_tries = tries + 1
        return Continue(_FOR_MODEL)
    return None if reply.request.wants_json else Show(_FOR_PERSON.say(ctx.language))
