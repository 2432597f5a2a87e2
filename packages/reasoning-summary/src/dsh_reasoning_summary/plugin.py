"""Hook wiring."""

from typing import TypeAlias

from dsh_core import (
    Context,
    Effect,
    Inject,
    Original,
    PluginSpec,
    Reply,
    Request,
    Stage,
    StepInfo,
    Words,
    hookimpl,
)
from dsh_reasoning_summary import relay, texts, warmup
from dsh_reasoning_summary.review import review
from dsh_reasoning_summary.settings import SummarySettings, unmatched_entries
from dsh_reasoning_summary.stage import SummaryStage
from dsh_reasoning_summary.state import State
from dsh_reasoning_summary.tag_parser import Tag

Ctx: TypeAlias = Context[SummarySettings, State]
_HID_TEXT = Words("hid the text of a tool step", "隐藏了工具步骤的文字")


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(
        api_version=1,
        quick_stages=True,
        quick_hooks=True,
        about=Words(
            "Carries a model's intent from step to step, and continues a reply that only reasons.",
            "把模型的意图带到下一步，并让只有推理的回复继续下去。",
        ),
        order=300,
        settings=SummarySettings,
        state=State,
        review=review,
        check=unmatched_entries,
        original=Original(defaults={"models": []}),
    )


@hookimpl
def agent_pre_step(ctx: Ctx, step: StepInfo) -> list[Effect]:
    admitted = warmup.admit(ctx, step.route)
    return [Inject(texts.INSTRUCTION, once=True)] if admitted and step.offers_tools else []


@hookimpl
def llm_stream(ctx: Ctx, request: Request) -> list[Stage]:
    def report(summary: Tag | None) -> None:
        ctx.report("summary", (summary and summary.text) or _HID_TEXT.fill())

    warmup.follow_route(ctx.state, request.route)
    stage = SummaryStage(ctx.settings.hide_tool_step_text, report) if ctx.state.admitted else None
    ctx.cache["stage"] = stage  # For `llm_reply`. A retry replaces it, and a fault drops it.
    return [stage] if stage else []


@hookimpl
def llm_reply(ctx: Ctx, reply: Reply) -> list[Effect]:
    stage: SummaryStage | None = ctx.cache.pop("stage", None)
    warmup.note_reply(ctx.state, reply)
    if stage and stage.spinning:
        return relay.stop_spin(ctx.state, reply)
    if stage and reply.tool_calls and not reply.finish.failed:
        return relay.relay(ctx.state, stage.summary)
    if ctx.settings.selects(reply.request.route):
        return relay.continue_turn(ctx.state, reply, ctx.session.turn)
    return []
