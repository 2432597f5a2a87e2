"""Hook wiring."""

from dsh_core import PluginSpec, Reply, Request, Show, hookimpl
from dsh_longtask_guard import reading, status, texts, tools
from dsh_longtask_guard.externalize import externalize
from dsh_longtask_guard.original import ORIGINAL
from dsh_longtask_guard.rescue import rescue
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
        tools=(*reading.TOOLS, *tools.TOOLS, status.TOOL),
        review=status.review,
        original=ORIGINAL,
    )


@hookimpl
def llm_request(ctx: GuardContext, request: Request) -> Request | None:
    return externalize(ctx, request)


@hookimpl
def llm_reply(ctx: GuardContext, reply: Reply) -> list[Show]:
    return rescue(ctx, reply)
