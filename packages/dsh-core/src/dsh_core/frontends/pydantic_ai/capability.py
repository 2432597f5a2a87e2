"""The capability, and the hooks through which it takes part in one run."""

from __future__ import annotations  # pydantic-ai's node aliases are strings.

import logging
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Any

from pydantic_ai import AgentRunResult, CallToolsNode, ModelRequestNode, RunContext
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult, WrapRunHandler
from pydantic_ai.exceptions import ModelAPIError, ModelRetry, RetryModelRequest, ToolFailed
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset

from dsh_core.engine import MAX_RETRIES, Again, Host, ToolResult, TurnStoppedError, Worker
from dsh_core.formats.provider_errors import error_from_exception
from dsh_core.frontends.pydantic_ai.model import Attempt, RepairingModel
from dsh_core.frontends.pydantic_ai.tools import PluginTools, WithPluginTools, denials
from dsh_core.frontends.pydantic_ai.turn import Turn
from dsh_core.model.events import TurnEndReason

log = logging.getLogger("dsh_core")


@dataclass
class DshPlugins(AbstractCapability[Any]):
    """Runs the plugins of `host` in an agent: `Agent(model, capabilities=[DshPlugins()])`."""

    host: Host = field(default_factory=Host)
    _: KW_ONLY
    cwd: str | PathLike[str] | None = None
    """Plugins write their files under it, or without it in the host's home."""
    on_notice: Callable[[str], object] = log.warning
    """Gets text meant for the person, such as the reasoning of a reply that failed."""

    def __post_init__(self) -> None:
        self.host.resolve().checked()

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        return _InRun(self)


class _InRun(AbstractCapability[Any]):
    def __init__(self, plugins: DshPlugins) -> None:
        self._plugins = plugins
        self._worker = Worker()
        schemas = [tool.schema for plugin in plugins.host.plugins for tool in plugin.spec.tools]
        self._tools = PluginTools(schemas, self._call_tool)
        self._history: list[ModelMessage] = []
        self._attempt: Attempt | None = None
        self._retries = 0
        self._function_tools: set[str] = set()
        self._output_is_text = True

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        plugins = self._plugins
        self._history = ctx.messages
        self._turn = await self._worker.run(
            Turn, plugins.host, plugins.cwd, ctx.conversation_id, ctx.messages
        )
        reason: TurnEndReason = "aborted"
        try:
            result = await handler()
            reason = "completed"
        except TurnStoppedError as stop:
            reason = "error" if stop.failed else "completed"
            await self._worker.run(self._turn.note_stop, stop)
            raise
        except Exception:
            reason = "error"
            raise
        finally:
            reason = "max-tokens" if self._was_cut_short() else reason
            for notice in await self._worker.run(self._turn.end, self._history, reason):
                plugins.on_notice(notice.text)
        return result

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return WithPluginTools(toolset, self._tools)

    async def prepare_output_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self._tools.output_names = {tool.name for tool in tool_defs}
        return tool_defs

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._history = ctx.messages  # Only from here on is it the list that the run adds to.
        self._attempt = None
        if request_context.attempt == 1:
            self._retries = 0
        parameters = request_context.model_request_parameters
        self._function_tools = {tool.name for tool in parameters.function_tools}
        self._output_is_text = parameters.output_mode == "text"
        step, request_context = await self._worker.run(
            self._turn.begin_step, ctx.messages, request_context, self._tools.names
        )
        self._attempt = Attempt(step, self._turn.run.session.id)
        return request_context

    def get_wrapper_model(self, model: Model) -> Model | None:
        return RepairingModel(model, self._attempt, self._worker) if self._attempt else None

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        attempt = self._attempt
        if attempt is None or not isinstance(error, ModelAPIError):
            raise error
        if attempt.reader and attempt.reader.has_output:
            raise error
        outcome = await self._worker.run(attempt.step.fail, error_from_exception(error))
        # The engine counts anew if another capability changes the history at each attempt.
        if isinstance(outcome, Again) and (self._retries < MAX_RETRIES or attempt.step.stopped):
            self._retries += 1
            raise RetryModelRequest from error
        raise error

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        """Take the next step from here, where it spends none of the agent's retries."""
        self._history = ctx.messages
        if not (isinstance(node, ModelRequestNode) and isinstance(result, CallToolsNode)):
            return result
        await self._worker.run(self._turn.catch_up, ctx.messages)
        calls = result.model_response.tool_calls
        if stop := self._turn.run.session.inbox.stop:
            if self._output_is_text and stop.told:
                return result  # The reply ends with the reason, and is the run's output.
            if not calls:
                raise TurnStoppedError(stop.text, stop.plugin, stop.failed)
        reader = self._attempt and self._attempt.reader
        if reader and isinstance(reader.outcome, Again):
            return ModelRequestNode(ModelRequest(parts=[]))
        return self._refusing(calls, denials(ctx.messages)) or result

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        stop = self._turn.run.session.inbox.stop
        if reason := denials(ctx.messages).get(call.tool_call_id) or (stop and stop.text):
            raise ToolFailed(reason)
        return args

    async def before_output_validate(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        call = output_context.tool_call
        if call and (reason := denials(ctx.messages).get(call.tool_call_id)):
            raise ModelRetry(reason)
        return output

    def _refusing(
        self, calls: list[ToolCallPart], denied: Mapping[str, str]
    ) -> ModelRequestNode[Any, Any] | None:
        """Answers denied calls of output tools and unknown tools, which would cost a retry."""
        if all(call.tool_name in self._function_tools for call in calls):
            return None
        if not all(call.tool_call_id in denied for call in calls):
            return None
        results = [
            ToolReturnPart(
                call.tool_name, denied[call.tool_call_id], call.tool_call_id, outcome="failed"
            )
            for call in calls
        ]
        return ModelRequestNode(ModelRequest(parts=results))

    def _was_cut_short(self) -> bool:
        reader = self._attempt and self._attempt.reader
        if not reader or not reader.outcome or reader.stopped:
            return False
        return reader.outcome.finish.kind == "max-tokens"

    async def _call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        return await self._worker.run(self._turn.run.call_tool, name, arguments)
