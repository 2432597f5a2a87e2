"""An agent's tools and its `tool_choice`, as the engine takes them and gives them back."""

from collections.abc import Sequence
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from dsh_core import ToolSchema
from dsh_core.engine import allowed_tools_from_openai, tools_from_openai, with_openai_tools


class Tools:
    def __init__(self, given: Sequence[Any]) -> None:
        self._given = [(tool, _schema(tool)) for tool in given]
        self.schemas = [schema for _, schema in self._given if schema]

    def as_edited(self, wanted: Sequence[ToolSchema]) -> list[Any]:
        """A tool that no plugin changed stays the agent's own object."""
        left = {schema.name: schema for schema in wanted}
        tools = []
        for tool, schema in self._given:
            edited = left.pop(schema.name, None) if schema else None
            if edited == schema:
                tools.append(tool)
            elif edited:
                tools += _written([edited])
        return tools + _written(list(left.values()))


def allowed_tools(choice: Any) -> frozenset[str] | None:
    """LangChain also takes a tool's name, and each provider's own form."""
    if isinstance(choice, dict) and choice.keys() <= {"type", "disable_parallel_tool_use"}:
        choice = choice.get("type")
    if isinstance(choice, str) and choice not in ("auto", "any", "required", "none"):
        return frozenset([choice])
    return allowed_tools_from_openai(choice)


def _schema(tool: Any) -> ToolSchema | None:
    """None for a provider's built-in tool."""
    try:
        return next(iter(tools_from_openai([convert_to_openai_tool(tool)])), None)
    except ValueError:
        return None


def _written(schemas: Sequence[ToolSchema]) -> list[Any]:
    return list(with_openai_tools({}, [], schemas).get("tools", ()))
