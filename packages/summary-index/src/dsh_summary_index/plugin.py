"""Hook wiring."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from dsh_core import Effect, Finding, PluginSpec, StepInfo, Tool, Words, hookimpl
from dsh_summary_index.arguments import ProbeArguments, ReadArguments, SearchArguments
from dsh_summary_index.entries import IndexContext, Progress
from dsh_summary_index.schedule import catch_up, due_messages, scan_ahead
from dsh_summary_index.settings import ORIGINAL, IndexSettings
from dsh_summary_index.terms import TERMS


def _on_first_use(module: str, function: str) -> Callable[..., Any]:
    """Most runs never search or review, and should not wait for the patterns to compile."""
    return lambda *given: getattr(import_module(f"{__package__}.{module}"), function)(*given)


def _review(ctx: IndexContext) -> Iterable[Finding]:
    return _on_first_use("review", "review")(ctx) if ctx.session.compactions else ()


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(
        api_version=1,
        about=Words(
            "Keeps what leaves the context findable, and hands back the user's words and exact "
            "names after a compaction.",
            "让移出上下文的内容仍可检索，并在压缩后交还用户的原话和确切的名称。",
        ),
        order=500,
        settings=IndexSettings,
        state=Progress,
        terms=TERMS,
        quick_hooks=True,
        tools=[
            Tool(
                "sumidx_search",
                "Search all history that has left your context. The query is literal text, not a "
                "regex. To open a stub that shows an id, use longtask_read instead.",
                SearchArguments,
                _on_first_use("tools", "search"),
                read_only=True,
            ),
            Tool(
                "sumidx_read",
                "Read the past message at a seq from sumidx_search.",
                ReadArguments,
                _on_first_use("tools", "read"),
                read_only=True,
            ),
            Tool(
                "sumidx_probe",
                "Diagnose compactions.",
                ProbeArguments,
                _on_first_use("tools", "probe"),
                read_only=True,
            ),
        ],
        review=_review,
        original=ORIGINAL,
    )


@hookimpl
def compaction_summary(ctx: IndexContext) -> None:
    catch_up(ctx, newest_is_live=True)


@hookimpl
def agent_pre_step(ctx: IndexContext, step: StepInfo) -> Iterable[Effect]:
    messages: Iterable[Effect] = ()
    if ctx.session.compactions:
        catch_up(ctx)
        messages = due_messages(ctx, step.incoming)
    scan_ahead(ctx)
    return messages
