"""The tools and `tool_choice` of the Responses API, to and from the model."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from dsh_core.formats.responses_items import CUSTOM_CALL, DEFAULT_NAMESPACE, full_name
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.requests import ToolSchema

ADDITIONAL_TOOLS = "additional_tools"
TOOL_HOLDERS = (ADDITIONAL_TOOLS, "tool_search_output", "configuration_update")
"""The items that declare tools, beside the request's own list."""
_CALL_TYPES = {"function": "function_call", "custom": CUSTOM_CALL}
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


class Tools:
    """A request's function and custom tools, from all of its lists. Built-in ones are left out."""

    def __init__(self, lists: Sequence[Any]) -> None:
        self.schemas: dict[str, ToolSchema] = {}
        self.call_forms: dict[str, Json] = {}
        """By name, the fields that a call of the tool has."""
        for tools in lists:
            for tool, namespace in _declared(tools):
                schema = _schema(tool, namespace)
                form = {"type": _CALL_TYPES[tool["type"]], "name": tool["name"]}
                self.schemas[schema.name] = schema
                self.call_forms[schema.name] = form | (
                    {"namespace": namespace} if namespace else {}
                )

    def edited(
        self, tools: list[Json], wanted: Mapping[str, ToolSchema], namespace: Any = None
    ) -> list[Json]:
        """One of the lists, without the tools that are not `wanted`, and with their edits."""
        kept = []
        for tool in tools:
            name = full_name(tool, namespace)
            if tool.get("type") == "namespace":
                inner = self.edited(tool.get("tools") or [], wanted, tool.get("name"))
                if inner or not tool.get("tools"):
                    kept.append(tool | {"tools": inner} if tool.get("tools") else tool)
            elif not _is_named_tool(tool) or wanted.get(name) == self.schemas.get(name):
                kept.append(tool)
            elif name in wanted:
                schema = wanted[name]
                parameters = {"parameters": schema.parameters} if tool["type"] == "function" else {}
                kept.append(tool | {"description": schema.description} | parameters)
        return kept


def with_new_tools(tools: list[Json], new: Sequence[ToolSchema]) -> list[Json]:
    """Where a client keeps its functions in the default namespace, these join them."""
    written = [_tool(schema) for schema in new]
    for at, tool in enumerate(tools):
        if (tool.get("type"), tool.get("name")) == ("namespace", DEFAULT_NAMESPACE):
            return [*tools[:at], tool | {"tools": tool["tools"] + written}, *tools[at + 1 :]]
    return tools + written


def without_tools(tools: list[Any], names: Set[str]) -> list[Any]:
    """Undoes `with_new_tools`."""
    kept = []
    for tool in tools:
        if not isinstance(tool, dict):
            kept.append(tool)
        elif tool.get("name") == DEFAULT_NAMESPACE and isinstance(tool.get("tools"), list):
            kept.append(tool | {"tools": without_tools(tool["tools"], names)})
        elif str(tool.get("name")) not in names:
            kept.append(tool)
    return kept


def allowed_tools_from_responses(tool_choice: Any) -> frozenset[str] | None:
    """The names that `tool_choice` allows, or None for any."""
    if tool_choice == "none":
        return frozenset()
    if not isinstance(tool_choice, dict):
        return None
    chosen = tool_choice.get("tools") or [tool_choice]
    return frozenset(full_name(tool, tool.get("namespace") or ns) for tool, ns in _declared(chosen))


def _declared(tools: Any, namespace: Any = None) -> Iterator[tuple[Json, Any]]:
    if not isinstance(tools or [], list) or not all(isinstance(tool, dict) for tool in tools or ()):
        raise InputError('"tools" must be a list of objects')
    for tool in tools or ():
        if tool.get("type") == "namespace":
            yield from _declared(tool.get("tools"), tool.get("name"))
        elif _is_named_tool(tool):
            yield tool, namespace


def _is_named_tool(tool: Json) -> bool:
    return tool.get("type") in _CALL_TYPES and isinstance(tool.get("name"), str)


def _schema(tool: Json, namespace: Any) -> ToolSchema:
    parameters = _FREE_TEXT if tool["type"] == "custom" else tool.get("parameters")
    return ToolSchema(
        full_name(tool, namespace),
        parameters if isinstance(parameters, dict) else {},
        str(tool.get("description") or ""),
    )


def _tool(schema: ToolSchema) -> Json:
    return {
        "type": "function",
        "name": schema.name,
        "description": schema.description,
        "parameters": schema.parameters,
        "strict": False,  # Otherwise the provider makes every optional argument required.
    }
