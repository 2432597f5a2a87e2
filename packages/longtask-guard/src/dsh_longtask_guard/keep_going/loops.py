"""Tells a model that it goes round in circles, and ends the turn if that does not help."""

from dsh_core import Inject, StepInfo, Stop, ToolCall, Words, clip, mask_secrets
from dsh_longtask_guard.context_size.calls import facts_of
from dsh_longtask_guard.keep_going import notices
from dsh_longtask_guard.keep_going.asked_repeats import asks_for_same_calls, asks_to_wait
from dsh_longtask_guard.keep_going.cycles import Cycle, CycleFinder, is_dsh_reminder
from dsh_longtask_guard.keep_going.inputs import is_from_person, latest_requests
from dsh_longtask_guard.keep_going.polls import may_be_poll
from dsh_longtask_guard.keep_going.waits import is_right_to_repeat
from dsh_longtask_guard.state import GuardContext, Loop

_ROUNDS_PER_NOTICE = 4
"""Also the round of the first. DSH reminds at the third, so its reminder has come by then."""
_ROUNDS_PER_NOTICE_IN_DOUBT = 20
"""For what may be a poll. To stop a real one loses the task, and a late stop only costs tokens."""
_NOTICES = 2
_CALLS_NAMED = 5

_SEEN = Words(
    "loop: {rounds} rounds with the same results: {calls}",
    "循环：连续 {rounds} 轮结果相同：{calls}",
)
_STOPPED = Words(
    "⚠️ Stopped: the model went round in a loop, {rounds} times with the same results: {calls}. "
    "Send a message to go on.",
    "⚠️ 已停止：模型陷入循环，连续 {rounds} 轮得到相同结果：{calls}。发送消息即可继续。",
)


def break_loop(ctx: GuardContext, step: StepInfo) -> Inject | Stop | None:
    if not ctx.settings.stop_loops or not step.offers_tools:
        return None
    if "cycles" not in ctx.cache:
        ctx.cache["cycles"] = CycleFinder(ctx.session)
    finder: CycleFinder = ctx.cache["cycles"]
    cycle = finder.follow(ctx.session)
    if (
        cycle is None
        or cycle.rounds < _ROUNDS_PER_NOTICE
        or any(map(is_from_person, step.incoming))
    ):
        return None
    loop = ctx.state.loop if ctx.state.loop.start == cycle.start else Loop(cycle.start)
    unnoticed = cycle.rounds - loop.noticed_in_round
    if unnoticed < _ROUNDS_PER_NOTICE or _is_meant(ctx, cycle):
        return None
    if unnoticed < _ROUNDS_PER_NOTICE_IN_DOUBT and _may_be_meant(ctx, cycle):
        return None
    calls = [call for each in cycle.steps for call in each.calls]
    facts = {"rounds": cycle.rounds, "calls": _name(calls)}
    if loop.notices == _NOTICES:
        ctx.state.loop = Loop(cycle.start, noticed_in_round=cycle.rounds)
        return Stop(_STOPPED.say(ctx.language, **facts))
    ctx.state.loop = Loop(cycle.start, loop.notices + 1, cycle.rounds)
    if not loop.noticed_in_round:  # Once a loop, as `scan` counts these.
        ctx.report("loop", _SEEN.fill(**facts), brief=True, **facts)
    if finder.reminded_at > cycle.start or any(map(is_dsh_reminder, step.incoming)):
        return None
    what = notices.SEVERAL_CALLS.format(count=len(calls)) if calls[1:] else notices.ONE_CALL
    warning = notices.LAST_WARNING if ctx.state.loop.notices == _NOTICES else ""
    return Inject(notices.LOOP.format(what=what, **facts) + warning)


def _is_meant(ctx: GuardContext, cycle: Cycle) -> bool:
    if any(is_right_to_repeat(step.calls, step.results) for step in cycle.steps):
        return True
    return any(map(asks_for_same_calls, latest_requests(ctx.session.messages)))


def _may_be_meant(ctx: GuardContext, cycle: Cycle) -> bool:
    if any(may_be_poll(step.reply.text, step.calls, step.results) for step in cycle.steps):
        return True
    return any(map(asks_to_wait, latest_requests(ctx.session.messages)[:1]))


def _name(calls: list[ToolCall]) -> str:
    names = []
    for call in calls[:_CALLS_NAMED]:
        subject = " ".join(mask_secrets(facts_of(call).subject).replace("`", "'").split())
        names.append("`" + f"{call.name} {clip(subject, 80)}".strip() + "`")
    return ", ".join(names) + (", …" if calls[_CALLS_NAMED:] else "")
