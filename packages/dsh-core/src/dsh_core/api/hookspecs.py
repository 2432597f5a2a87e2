"""The hooks. All are optional and synchronous, and name only the arguments that they want."""

# mypy: disable-error-code="empty-body"

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pluggy

from dsh_core.api.context import Context
from dsh_core.api.effects import Deny, Effect, Retry
from dsh_core.api.spec import PluginSpec
from dsh_core.api.stage import Stage
from dsh_core.model.events import Compaction, Event
from dsh_core.model.messages import Message, ToolCall
from dsh_core.model.provider_error import ProviderError
from dsh_core.model.requests import Reply, Request, Route

PROJECT = "dsh_core"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)
"""The decorator that marks a function as a hook."""


class StepInfo(NamedTuple):
    """The step that is about to begin."""

    route: Route
    turn: int
    step: int
    incoming: tuple[Message, ...]
    """New input that is not in `ctx.session` yet."""
    offers_tools: bool = True
    """False where the request is known to have none, as when a client asks for a title."""


@hookspec
def plugin_spec() -> PluginSpec:
    """Declare settings, state, tools and order. Called once, at load."""


@hookspec
def agent_pre_step(ctx: Context[Any, Any], step: StepInfo) -> Effect | Iterable[Effect] | None:
    """Before each step, and after any compaction. What it injects is in this step's request."""


@hookspec
def llm_request(ctx: Context[Any, Any], request: Request) -> Request | Effect | None:
    """Return the request with other messages or tools, for this call only.

    The log keeps the originals. Calls must keep their results, and signed reasoning its text.
    """


@hookspec
def llm_error(
    ctx: Context[Any, Any], request: Request, error: ProviderError
) -> Retry | Effect | None:
    """The provider refused `request`. With `Retry()` it is built again, through `llm_request`."""


@hookspec
def llm_stream(ctx: Context[Any, Any], request: Request) -> Sequence[Stage | Effect] | None:
    """Return new stages for one attempt at a step's reply."""


@hookspec
def tool_call(ctx: Context[Any, Any], call: ToolCall) -> ToolCall | Deny | Effect | None:
    """Before a complete call is released: None, a corrected call, or `Deny(reason)`."""


@hookspec
def tool_result(
    ctx: Context[Any, Any], call: ToolCall, result: Message
) -> str | Message | Effect | None:
    """Once, before the model first reads a result. Only what it returns is stored and sent."""


@hookspec
def llm_reply(ctx: Context[Any, Any], reply: Reply) -> Effect | Iterable[Effect] | None:
    """After the stages, once per reply that will not be retried. It may do I/O."""


@hookspec
def session_event(ctx: Context[Any, Any], event: Event) -> Effect | Iterable[Effect] | None:
    """After each new event enters the log. Past events are only in `ctx.session`."""


@hookspec
def compaction_summary(
    ctx: Context[Any, Any], compaction: Compaction
) -> Effect | Iterable[Effect] | None:
    """After a summary has replaced part of the history. It cannot change the compaction."""
