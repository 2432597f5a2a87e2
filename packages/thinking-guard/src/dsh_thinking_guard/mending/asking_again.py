"""Asks the model again for a call that cannot be mended."""

from dsh_core import Continue, Effect, Inject, ProviderError, Reply, Retry, Show, Stop, Words
from dsh_thinking_guard.step import GuardContext, report_repair

_MAX_TRIES = 2
# These replies are past mending: the adapter has dropped their signatures, or their rest.
_FAILURES_IN_DSH = (
    "DeepSeek Messages stream: empty tool identity",
    "DeepSeek Messages stream: tool input is invalid JSON",
)
_FOR_MODEL = (
    "[thinking-guard] A tool call in your last reply had no tool name, so it was not run. "
    "If you still need it, make it again with the tool's name."
)
_FOR_PERSON = Words(
    "The model made a tool call with no name, which cannot run.",
    "模型发起了没有名称的工具调用，无法执行。",
)


def after_failure(ctx: GuardContext, error: ProviderError) -> Retry | None:
    """DSH's own adapter fails the whole turn over a broken call."""
    is_wanted = ctx.settings.mend_calls and error.message in _FAILURES_IN_DSH
    if not is_wanted or ctx.state.tries >= _MAX_TRIES:
        return None
    ctx.state.tries += 1
    report_repair(ctx, "retry")
    return None if ctx.settings.report_only else Retry()


def after_reply(ctx: GuardContext, reply: Reply) -> Effect | None:
    """If a call was dropped for having no name, tells the model, or else the person."""
    state = ctx.state
    lost_a_call = state.lost_a_call and not ctx.settings.report_only
    tries = state.tries
    state.lost_a_call = False
    state.tries = 0
    if not lost_a_call:
        return None
    if reply.tool_calls:
        return Inject(_FOR_MODEL)
    if reply.can_continue and tries < _MAX_TRIES:
        state.tries = tries + 1
        return Continue(_FOR_MODEL)
    if reply.request.wants_json:
        return None
    # The reply is now empty, and another plugin that asked again would start these tries anew.
    ending = Stop if reply.can_continue else Show
    return ending(_FOR_PERSON.say(ctx.language))
