"""The capability, and what it does in one run."""

from __future__ import annotations  # pydantic-ai's node aliases are strings.

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from typing import Any

from pydantic_ai import AgentRunResult, CallToolsNode, ModelRequestNode, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability, AgentNode, NodeResult, WrapRunHandler
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import FunctionToolset

from dsh_core.engine import Worker
from dsh_core.frontends.pydantic_ai.branches import Branches
from dsh_core.frontends.pydantic_ai.entries import Entries, injected_part, with_edits
from dsh_core.frontends.pydantic_ai.mirror import Mirror
from dsh_core.frontends.pydantic_ai.model import RepairingModel, route_of
from dsh_core.model.messages import Message
from dsh_core.model.requests import Request, ToolSchema
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.dispatch import log
from dsh_core.runtime.sessions.conversation import Conversation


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
        self._branches = Branches(self.host, self.cwd)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        return _Run(self, self._branches)


class _Run(AbstractCapability[Any]):
    def __init__(self, plugins: DshPlugins, branches: Branches) -> None:
        self._on_notice = plugins.on_notice
        self._schemas = [t.schema for plugin in plugins.host.plugins for t in plugin.spec.tools]
        self._branches = branches
        self._worker = Worker()
        self._history: list[ModelMessage] = []
        self._step: Request | None = None

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        self._history, reason = ctx.messages, "aborted"
        await self._worker.run(self._open, ctx.conversation_id)
        try:
            result = await handler()
            self._history, reason = result.all_messages(), "completed"
        except Exception:
            reason = "error"
            raise
        finally:
            for notice in await self._worker.run(self._close, reason):
                self._on_notice(notice.text)
        return result

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(schema) for schema in self._schemas])

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        """An agent without tools gets none of ours, as its model may not support them."""
        hidden = {schema.name for schema in self._schemas}
        if any(tool.name not in hidden for tool in tool_defs):
            hidden -= {schema.name for schema in self._session.tools()}
        return [tool for tool in tool_defs if tool.name not in hidden]

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._history = ctx.messages  # Only from here on is it the list that the run adds to.
        messages, injected = await self._worker.run(self._begin_step, request_context)
        if injected:
            ctx.enqueue(*map(injected_part, injected))
        return replace(request_context, messages=messages)

    def get_wrapper_model(self, model: Model) -> Model | None:
        if self._step is None:
            return None
        return RepairingModel(model, self._session, self._step, self._worker)

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        """Continue a turn here, where it spends none of the agent's output retries."""
        self._history = ctx.messages
        stopped = isinstance(result, CallToolsNode) and not result.model_response.tool_calls
        replied = stopped and isinstance(node, ModelRequestNode)
        if replied and await self._worker.run(self._wants_step):
            return ModelRequestNode(ModelRequest(parts=[]))
        return result

    def _tool(self, schema: ToolSchema) -> Tool[Any]:
        async def run(**arguments: Any) -> str:
            result = await self._worker.run(self._session.call_tool, schema.name, arguments)
            if result.is_error:
                raise ToolFailed(result.text)
            return result.text

        return Tool.from_schema(
            run, schema.name, schema.description, schema.parameters, strict=False
        )

    def _open(self, conversation_id: str | None) -> None:
        entries = Entries()
        ids = {entry.message.id for entry in entries.read(self._history)}
        self._session = self._branches.open(conversation_id, self._history, ids)
        self._conversation = Conversation(self._session)
        self._mirror = Mirror(self._conversation, entries)

    def _begin_step(self, context: ModelRequestContext) -> tuple[list[ModelMessage], list[Message]]:
        """The messages to send, and those to inject after them."""
        self._mirror.catch_up(self._history)
        definitions = context.model_request_parameters.tool_defs.values()
        tools = [
            ToolSchema(d.name, d.parameters_json_schema, d.description or "") for d in definitions
        ]
        known = len(self._session.history.messages)
        self._step = self._conversation.request(
            route_of(context.model),
            tools,
            allowed_tools=_allowed_tools(context),
            signs_reasoning=context.model.system == "anthropic",
            instructions=_instructions(context),
        )
        messages = with_edits(context.messages, self._mirror.edits(self._step))
        return messages, self._session.history.messages[known:]

    def _wants_step(self) -> bool:
        self._mirror.catch_up(self._history)
        return self._conversation.wants_step()

    def _close(self, reason: str) -> list[Message]:
        try:
            self._mirror.catch_up(self._history)
            return self._conversation.end_turn(reason)
        finally:
            self._branches.close(self._session, self._history, self._mirror.last_id)


def _instructions(context: ModelRequestContext) -> list[str]:
    instructions = context.model_request_parameters.instruction_parts or ()
    parts = (part for message in context.messages for part in message.parts)
    prompts = (part for part in parts if type(part) is SystemPromptPart)
    return [*(part.content for part in prompts), *(part.content for part in instructions)]


def _allowed_tools(context: ModelRequestContext) -> frozenset[str] | None:
    choice = (context.model_settings or {}).get("tool_choice")
    if choice is None or choice in ("auto", "required"):
        return None
    if isinstance(choice, list):
        return frozenset(choice)
    outputs = (tool.name for tool in context.model_request_parameters.output_tools)
    return frozenset([*getattr(choice, "function_tools", ()), *outputs])
