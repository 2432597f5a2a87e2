"""Hook wiring."""

from dsh_core import (
    Deny,
    PluginSpec,
    ProviderError,
    Reply,
    Request,
    Retry,
    Show,
    Stop,
    ToolCall,
    hookimpl,
)
from dsh_longtask_guard import handoff, status, texts
from dsh_longtask_guard.context_size import early_batch, imitations, reading, stubs, window
from dsh_longtask_guard.context_size.refusals import answer_refusal
from dsh_longtask_guard.context_size.shorten import shorten
from dsh_longtask_guard.keep_going.history import mend_after_refusal, mend_history
from dsh_longtask_guard.keep_going.rescue import rescue
from dsh_longtask_guard.original import ORIGINAL
from dsh_longtask_guard.settings import GuardSettings
from dsh_longtask_guard.state import GuardContext, GuardState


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
        format_version=stubs.FORMAT_VERSION,
        upgrade=stubs.upgrade,
        max_call_chars=imitations.LONGEST_CALL,
        review=status.review,
        original=ORIGINAL,
    )


@hookimpl
def llm_request(ctx: GuardContext, request: Request) -> Request | None:
    mended = mend_history(ctx, shorten(ctx, request) or request)
    return None if mended is request else mended


@hookimpl
def llm_error(ctx: GuardContext, request: Request, error: ProviderError) -> Retry | None:
    return answer_refusal(ctx, request, error) or mend_after_refusal(ctx, request, error)


@hookimpl
def tool_call(ctx: GuardContext, call: ToolCall) -> Deny | Stop | None:
    return imitations.deny_imitation(ctx, call)


@hookimpl
def compaction_summary(ctx: GuardContext) -> None:
    window.note_compaction(ctx)


@hookimpl
def llm_reply(ctx: GuardContext, reply: Reply) -> list[Show]:
    window.note_reply(ctx, reply)
    return rescue(ctx, reply)
