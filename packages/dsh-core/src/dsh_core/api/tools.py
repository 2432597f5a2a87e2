"""Tools that a plugin offers to the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from dsh_core.model.requests import ToolSchema


class ToolError(Exception):
    """Raise it from a tool to give the model an error result. It is not a plugin fault."""


@dataclass(frozen=True)
class Tool:
    """A tool that a plugin offers to the model, and runs itself."""

    name: str
    """Prefix it with the plugin's name: a clash can stop DSH's own tools from loading."""
    description: str
    arguments: type[BaseModel]
    run: Callable[[Any, Any], str]
    """Called as `run(ctx, arguments)`, after validation."""
    read_only: bool = False
    """The panel lets people run read-only tools."""

    @cached_property
    def schema(self) -> ToolSchema:
        """The tool as the model is told of it."""
        schema = self.arguments.model_json_schema()
        # Titles repeat the names, and would be paid for in every request.
        schema.pop("title", None)
        schema.pop("description", None)
        fields = schema.get("properties", {})
        schema["properties"] = {name: _plain(field) for name, field in fields.items()}
        return ToolSchema(self.name, schema, self.description)


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    """`X | None = None` as just X: leaving the argument out says the same."""
    field = {k: v for k, v in field.items() if k != "title" and (k, v) != ("default", None)}
    options = [option for option in field.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        del field["anyOf"]
        field = options[0] | field
    return field
