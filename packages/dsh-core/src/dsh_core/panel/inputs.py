"""Chooses the input for a setting or a tool's argument, from its JSON schema."""

from functools import cache
from typing import Any, get_args

from pydantic import BaseModel

from dsh_core.api.settings import RoutePattern
from dsh_core.api.tools import Tool
from dsh_core.model.jsonio import Json
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS


@cache
def inputs_of(model: type[BaseModel]) -> dict[str, Json]:
    """By field: a `kind` of `switch`, `choice`, `number`, `text`, `lines`, `routes` or `json`."""
    try:
        schema = model.model_json_schema(by_alias=False)
    except PLUGIN_ERRORS:  # A type that has no schema can still be written as JSON.
        schema = {}
    fields, shared = schema.get("properties", {}), schema.get("$defs", {})
    return {
        name: {"kind": "routes"}
        if _holds_routes(info.annotation)
        else _input(_options(fields.get(name, {}), shared))
        for name, info in model.model_fields.items()
    }


def tool_form(plugin: str, tool: Tool) -> Json:
    inputs = inputs_of(tool.arguments)
    arguments = [
        {
            "name": info.alias or name,
            "input": inputs[name],
            "help": info.description,
            "required": info.is_required(),
        }
        for name, info in tool.arguments.model_fields.items()
    ]
    return {
        "plugin": plugin,
        "name": tool.name,
        "description": tool.description,
        "arguments": arguments,
    }


def _holds_routes(annotation: Any) -> bool:
    return get_args(annotation) in ((RoutePattern, ...), (RoutePattern,))


def _options(schema: Json, shared: Json) -> list[Json]:
    """The members of a union, with references followed."""
    if "$ref" in schema:
        return _options(shared.get(schema["$ref"].rpartition("/")[2], {}), shared)
    if "anyOf" in schema:
        return [option for member in schema["anyOf"] for option in _options(member, shared)]
    return [schema]


def _listed_values(option: Json) -> list[Any]:
    if "const" in option:
        return [option["const"]]
    by_type: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}
    return list(option.get("enum") or by_type.get(str(option.get("type")), ()))


def _input(options: list[Json]) -> Json:
    if all(listed := [_listed_values(option) for option in options]):
        values = [value for some in listed for value in some]
        if len(values) == 2 and all(isinstance(value, bool) for value in values):
            return {"kind": "switch"}
        return {"kind": "choice", "options": values}
    options = [option for option in options if option.get("type") != "null"]
    types = {str(option.get("type")) for option in options}
    if types <= {"integer", "number"}:
        return {"kind": "number"}
    if types <= {"integer", "number", "string"}:
        return {"kind": "text"}
    if types == {"array"} and options[0].get("items", {}).get("type") == "string":
        return {"kind": "lines"}
    return {"kind": "json"}
