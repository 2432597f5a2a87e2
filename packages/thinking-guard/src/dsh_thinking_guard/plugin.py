"""Hook wiring."""

from dsh_core import (
    Effect,
    PluginSpec,
    ProviderError,
    Reply,
    Request,
    Retry,
    Stage,
    Words,
    hookimpl,
)
from dsh_thinking_guard.mending import asking_again
from dsh_thinking_guard.original import ORIGINAL
from dsh_thinking_guard.passback import pass_back
from dsh_thinking_guard.review import review
from dsh_thinking_guard.settings import GuardSettings
from dsh_thinking_guard.stages.calls import CallsStage
from dsh_thinking_guard.stages.dedupe import DedupeStage
from dsh_thinking_guard.stages.finish import FinishStage
from dsh_thinking_guard.stages.mend import MendStage
from dsh_thinking_guard.stages.openers import OpenersStage
from dsh_thinking_guard.stages.seam import SeamStage
from dsh_thinking_guard.stages.shadow import ShadowStage
from dsh_thinking_guard.stages.think import ThinkStage
from dsh_thinking_guard.stages.wrap import WrapStage
from dsh_thinking_guard.step import GuardContext, GuardState, Step


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(
        api_version=1,
        quick_stages=True,
        quick_hooks=True,
        about=Words(
            "Mends tool calls, and puts stray thinking back in its channel.",
            "修补工具调用，并把跑错位置的思考放回原处。",
        ),
        order=100,
        settings=GuardSettings,
        state=GuardState,
        review=review,
        original=ORIGINAL,
    )


@hookimpl
def llm_request(ctx: GuardContext, request: Request) -> Request | None:
    return pass_back(ctx, request)


@hookimpl
def llm_stream(ctx: GuardContext, request: Request) -> list[Stage]:
    settings, step = ctx.settings, Step(ctx, request)
    stages: list[Stage] = []
    if settings.wrap_thinking or settings.seam_repair:
        stages.append(ThinkStage(step))
    if settings.mend_calls:
        stages += [MendStage(step), FinishStage(step)]
    if settings.dsml_split and request.tools and not request.wants_json:
        stages.append(CallsStage(step))
    if settings.dedupe_text:
        stages.append(DedupeStage(step))
    if settings.wrap_thinking is True:
        stages.append(WrapStage(step))
    if settings.seam_repair is True:
        stages.append(SeamStage(step))
    if settings.letme_rewrite and not step.signed:
        stages.append(OpenersStage(step))
    stages.sort(key=lambda stage: stage.order)
    return [ShadowStage(stages)] if settings.report_only else stages


@hookimpl
def llm_reply(ctx: GuardContext, reply: Reply) -> Effect | None:
    return asking_again.after_reply(ctx, reply)


@hookimpl
def llm_error(ctx: GuardContext, error: ProviderError) -> Retry | None:
    return asking_again.after_failure(ctx, error)
