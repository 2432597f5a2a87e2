"""Hook wiring."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from dsh_core import Effect, Finding, PluginSpec, Tool, Words, hookimpl
from dsh_summary_index.arguments import ProbeArguments, ReadArguments, SearchArguments
from dsh_summary_index.entries import IndexContext, Progress
from dsh_summary_index.schedule import catch_up, due_card, scan_ahead
from dsh_summary_index.settings import ORIGINAL, IndexSettings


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
            "Keeps what leaves the context findable, and lists exact names after a compaction.",
            "让移出上下文的内容仍可检索，并在压缩后列出确切的名称。",
        ),
        order=500,
        settings=IndexSettings,
        state=Progress,
        tools=[
            Tool(
                "sumidx_search",
                "Search everything that has left your context (summarized, pruned or archived) for "
                "a path, name, error or any words, whole or in part. Returns the text around each "
                "hit and its seq.",
                SearchArguments,
                _on_first_use("tools", "search"),
                read_only=True,
            ),
            Tool(
                "sumidx_read",
                "Read past history without rerunning anything. event: the full message at seq, "
                "paged by offset and limit. search: every match of query. entry: a compaction's "
                "index, by default the newest.",
                ReadArguments,
                _on_first_use("tools", "read"),
                read_only=True,
            ),
            Tool(
                "sumidx_probe",
                "Diagnose compactions: list verdicts, run pointer checks, or get recall questions.",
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
def agent_pre_step(ctx: IndexContext) -> Iterable[Effect]:
    cards: Iterable[Effect] = ()
    if ctx.session.compactions:
        catch_up(ctx)
        cards = due_card(ctx)
    scan_ahead(ctx)
    return cards
