"""A reply with no answer: asks again, then rescues its reasoning or says that nothing came."""

from dsh_core import Continue, Reply, Show, Words
from dsh_longtask_guard.keep_going import notices
from dsh_longtask_guard.keep_going.inputs import (
    can_call,
    finish_reason,
    has_only_words,
    has_stopped_itself,
    is_blank,
)
from dsh_longtask_guard.keep_going.readers import is_for_program
from dsh_longtask_guard.keep_going.rescue import rescue
from dsh_longtask_guard.keep_going.silence import allows_silence
from dsh_longtask_guard.state import GuardContext

_MOST_TRIES = 2
_WANTS_NO_TEXT = ("content_filter", "refusal", "stop_sequence", "pause_turn")
"""The provider withheld the answer, the client cut it, or it is still to come."""

_ASKED_AGAIN = Words("asked again after a reply with no answer", "回复没有正文，已重新请求")
_GAVE_UP = Words("the model gave no answer", "模型没有给出回答")
_NOTHING_CAME = Words(
    "⚠️ The model gave an empty reply. Send a message to try again.",
    "⚠️ 模型给出了空回复。发送消息即可重试。",
)


def mind_empty_reply(ctx: GuardContext, reply: Reply) -> Continue | Show | None:
    request = reply.request
    is_empty = is_blank(reply.text) and not _acts(reply)
    is_too_short = len(reply.text.strip()) < ctx.settings.min_text_chars and not _acts(reply)
    if not is_empty:
        ctx.state.asked_again = 0
    if reply.continuing or not (is_empty or is_too_short) or allows_silence(reply):
        return None
    has_stalled = is_empty and has_stopped_itself(reply) and ctx.settings.retry_empty
    if has_stalled and _may_ask_again(ctx, reply):
        ctx.state.asked_again += 1
        ctx.report("empty", _ASKED_AGAIN.fill(), brief=True, gave_up=False)
        return Continue(notices.EMPTY)
    ctx.state.asked_again = 0
    may_show = _may_add_text(reply)
    if rescued := rescue(ctx, reply, may_show=may_show):
        return rescued
    if not has_stalled or not request.tools:
        return None
    ctx.report("empty", _GAVE_UP.fill(), brief=True, gave_up=True)
    return Show(_NOTHING_CAME.say(ctx.language)) if may_show else None


def _may_add_text(reply: Reply) -> bool:
    return not is_for_program(reply) and finish_reason(reply) not in _WANTS_NO_TEXT


def _may_ask_again(ctx: GuardContext, reply: Reply) -> bool:
    return reply.can_continue and can_call(reply.request) and ctx.state.asked_again < _MOST_TRIES


def _acts(reply: Reply) -> bool:
    """With a call that will run, or something else, such as an image."""
    if reply.finish.failed or reply.finish.kind == "max-tokens":
        return False  # The turn ends here, whatever calls the reply had begun.
    return not has_only_words(reply)
