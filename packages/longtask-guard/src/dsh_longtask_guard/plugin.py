"""Hook wiring."""

from dsh_core import (
    Deny,
    Effect,
    PluginSpec,
    ProviderError,
    Reply,
    Request,
    Retry,
    Stage,
    StepInfo,
    Stop,
    ToolCall,
    hookimpl,
)
from dsh_longtask_guard import handoff, status, texts
from dsh_longtask_guard.context_size import early_batch, imitations, reading, stubs, window
from dsh_longtask_guard.context_size.long_imitations import watch_long_calls
from dsh_longtask_guard.context_size.refusals import answer_refusal
from dsh_longtask_guard.context_size.shorten import shorten
from dsh_longtask_guard.keep_going.empty import mind_empty_reply
from dsh_longtask_guard.keep_going.history import mend_after_refusal, mend_history
from dsh_longtask_guard.keep_going.loops import break_loop
from dsh_longtask_guard.keep_going.nudge import nudge
from dsh_longtask_guard.keep_going.repetition import watch_reply
from dsh_longtask_guard.original import ORIGINAL
from dsh_longtask_guard.settings import GuardSettings
from dsh_longtask_guard.state import GuardContext, GuardState
from dsh_longtask_guard.terms import TERMS


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(
        api_version=1,
        about=texts.ABOUT,
        # Late, to archive what other plugins leave of a request, and to let them continue a turn.
        order=900,
        settings=GuardSettings,
        state=GuardState,
        tools=(*reading.TOOLS, early_batch.TOOL, handoff.TOOL, status.TOOL),
        terms=TERMS,
        format_version=stubs.FORMAT_VERSION,
        upgrade=stubs.upgrade,
        max_call_chars=imitations.LONGEST_CALL,
        quick_stages=True,
        quick_hooks=True,
        review=status.review,
        original=ORIGINAL,
    )


@hookimpl
def agent_pre_step(ctx: GuardContext, step: StepInfo) -> Effect | None:
    return break_loop(ctx, step)


@hookimpl
def llm_request(ctx: GuardContext, request: Request) -> Request | None:
    mended = mend_history(ctx, shorten(ctx, request) or request)
    return None if mended is request else mended


@hookimpl
def llm_error(ctx: GuardContext, request: Request, error: ProviderError) -> Retry | None:
    return answer_refusal(ctx, request, error) or mend_after_refusal(ctx, request, error)


@hookimpl
def llm_stream(ctx: GuardContext, request: Request) -> list[Stage]:
    return [*watch_reply(ctx, request), *watch_long_calls(ctx)]


@hookimpl
def tool_call(ctx: GuardContext, call: ToolCall) -> Deny | Stop | None:
    return imitations.deny_imitation(ctx, call)


@hookimpl
def compaction_summary(ctx: GuardContext) -> None:
    window.note_compaction(ctx)


@hookimpl
def llm_reply(ctx: GuardContext, reply: Reply) -> Effect | None:
    window.note_reply(ctx, reply)
    return mind_empty_reply(ctx, reply) or nudge(ctx, reply)
