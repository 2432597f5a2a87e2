"""Gives one more step to a model that announced a call and then stopped."""

from dsh_core import Continue, Reply, Words, clip
from dsh_longtask_guard.keep_going import notices
from dsh_longtask_guard.keep_going.announcements import (
    announces_step,
    ends_in_copy,
    wants_words_first,
)
from dsh_longtask_guard.keep_going.inputs import (
    calls_just_answered,
    can_call,
    has_only_words,
    has_stopped_itself,
    is_refusal,
    latest_requests,
    since_last_action,
)
from dsh_longtask_guard.state import GuardContext

_NUDGED = Words(
    "nudged a model that announced a step and stopped: {text}",
    "模型宣布下一步后停止，已提醒：{text}",
)


def nudge(ctx: GuardContext, reply: Reply) -> Continue | None:
    """It comes only straight after a tool's result, and so never twice in a row."""
    request = reply.request
    if not ctx.settings.nudge_announcements or reply.continuing or not reply.can_continue:
        return None
    if not has_stopped_itself(reply) or not has_only_words(reply):
        return None
    if request.wants_json or not can_call(request):
        return None
    messages = request.messages
    if not calls_just_answered(messages) or not announces_step(reply.text):
        return None
    results = [message for message in since_last_action(messages) if message.role == "tool"]
    if any(map(is_refusal, results)) or ends_in_copy(reply.text, (m.text for m in results)):
        return None
    if any(map(wants_words_first, latest_requests(messages)[:1])):
        return None
    last_line = reply.text.strip().rpartition("\n")[2]
    ctx.report("nudge", _NUDGED.fill(text=clip(last_line, 120)), brief=True)
    return Continue(notices.NUDGE)
