"""Writes a request's tools in a client's own form, keeping whatever we do not read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dsh_core.model.jsonio import Json
from dsh_core.model.requests import ToolSchema


def merged_tools(
    given: Iterable[Mapping[str, Any]],
    tools: Sequence[ToolSchema],
    read: Callable[[Any], tuple[ToolSchema, ...]],
    write: Callable[[ToolSchema, Json | None], Json],
) -> list[Any]:
    """`given`, without those that `tools` lacks, with its edits, and then with its new ones."""
    wanted = {tool.name: tool for tool in tools}
    known = set()
    merged: list[Any] = []
    for raw in given:
        schema = next(iter(read([raw])), None)
        if schema is None or wanted.get(schema.name) == schema:
            merged.append(raw)
        elif schema.name in wanted:
            merged.append(write(wanted[schema.name], dict(raw)))
        known.add(schema.name if schema else "")
    return merged + [write(tool, None) for tool in tools if tool.name not in known]
