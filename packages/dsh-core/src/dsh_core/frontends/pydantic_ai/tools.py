"""Lets an agent run the plugins' tools, and keeps it from running denied calls."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext, Tool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

from dsh_core.engine import ToolResult
from dsh_core.model.requests import ToolSchema

_DENIED_KEY = "dsh_denied"
"""In a response's `metadata`, so that a denial also holds in a run that resumes from it."""


@dataclass
class PluginTools:
    """The plugins' tools in one run. Each step decides which of them the model is told of."""

    schemas: Sequence[ToolSchema]
    call: Callable[[str, Mapping[str, Any]], Awaitable[ToolResult]]
    output_names: set[str] = field(default_factory=set)
    """Those of the agent's output tools, which are listed before the others."""
    names: set[str] = field(default_factory=set)
    """Those that the agent can run now."""

    def __post_init__(self) -> None:
        self.toolset = FunctionToolset[Any]([self._tool(schema) for schema in self.schemas])

    def _tool(self, schema: ToolSchema) -> Tool[Any]:
        async def run(**arguments: Any) -> str:
            result = await self.call(schema.name, arguments)
            if result.is_error:
                raise ToolFailed(result.text)
            return result.text

        return Tool.from_schema(
            run, schema.name, schema.description, schema.parameters, strict=False
        )


@dataclass
class WithPluginTools(WrapperToolset[Any]):
    """The agent's tools, and beside them each of the plugins' whose name is free."""

    plugins: PluginTools

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        own = await super().get_tools(ctx)
        offered = await self.plugins.toolset.get_tools(ctx) if own else {}
        self.plugins.names = offered.keys() - own.keys() - self.plugins.output_names
        return own | {name: offered[name] for name in sorted(self.plugins.names)}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        toolset = self.plugins.toolset if name in self.plugins.names else self.wrapped
        return await toolset.call_tool(name, tool_args, ctx, tool)


def schema_of(tool: ToolDefinition) -> ToolSchema:
    return ToolSchema(tool.name, tool.parameters_json_schema, tool.description or "")


def with_denials(response: ModelResponse, denied: Mapping[str, str]) -> ModelResponse:
    if not denied:
        return response
    return replace(response, metadata=(response.metadata or {}) | {_DENIED_KEY: dict(denied)})


def denials(history: Sequence[ModelMessage]) -> Mapping[str, str]:
    """By call id, why a call of the newest response must not run."""
    responses = (message for message in reversed(history) if isinstance(message, ModelResponse))
    metadata = next((response.metadata for response in responses), None) or {}
    denied: Mapping[str, str] = metadata.get(_DENIED_KEY, {})
    return denied
