"""Puts a step's request into pydantic-ai's. What no plugin touched stays the same object."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic_ai.messages import (
    CompactionPart,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
)
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from dsh_core.engine import Entry, Outgoing, Step
from dsh_core.frontends.pydantic_ai.edits import added, edited
from dsh_core.frontends.pydantic_ai.entries import Origin, origins
from dsh_core.frontends.pydantic_ai.tools import schema_of
from dsh_core.model.requests import ToolSchema


def with_request(
    context: ModelRequestContext, sent: Sequence[Entry], step: Step
) -> ModelRequestContext:
    """`sent` is what the engine was given for `context`."""
    parameters = _with_tools(context.model_request_parameters, step.request.tools)
    instructions = parameters.instruction_parts or []
    places = _Places([*instructions, *origins(context.messages)], sent, step.outgoing)
    if instructions:
        parts = [_as_instruction(new) for old in instructions for new in places.take(old)]
        parameters = replace(parameters, instruction_parts=parts)
    messages: list[ModelMessage] = []
    for old in context.messages:
        if id(old) in places.changed or not places.changed.isdisjoint(map(id, old.parts)):
            messages += _rebuilt(old, places)
        else:
            messages.append(old)
    return replace(context, messages=messages, model_request_parameters=parameters)


class _Places:
    """What is to stand in the place of each origin: itself, an edit, several things, or nothing.

    A message that was added or moved joins the place before it. So parts that plugins cannot read
    stay where they are.
    """

    def __init__(
        self, present: Sequence[Origin], sent: Sequence[Entry], rows: Sequence[Outgoing]
    ) -> None:
        ids = set(map(id, present))
        self._origins = [entry.source for entry in sent if id(entry.source) in ids]
        self._rows = rows
        self._filled: dict[int, list[Origin]] = {}
        """By position, for each place that does not simply keep its origin."""
        if self._origins:
            self._fill()
        self.changed = {id(self._origins[position]) for position in self._filled}
        """The ids of the origins that have such a place."""
        self._positions = self._positions_of(self.changed)

    def take(self, origin: Origin) -> list[Origin]:
        """Ask once for each place, in order."""
        positions = self._positions.get(id(origin))
        return self._filled.get(positions.pop(0), [origin]) if positions else [origin]

    def _fill(self) -> None:
        """Rows mostly stand where their origins do, and only those after that need a search."""
        in_place = 0
        for row, origin in zip(self._rows, self._origins, strict=False):
            if row.entry is None or row.entry.source is not origin:
                break
            if not row.unchanged:
                self._filled[in_place] = [self._origin_for(row)]
            in_place += 1
        if in_place < max(len(self._rows), len(self._origins)):
            self._fill_from(in_place)

    def _fill_from(self, start: int) -> None:
        position = max(start - 1, 0)
        self._filled.setdefault(position, self._origins[position:start])
        self._filled |= {at: [] for at in range(start, len(self._origins))}
        positions = self._positions_of(set(map(id, self._origins[start:])))
        for row in self._rows[start:]:
            own = positions.get(id(row.entry.source), []) if row.entry else []
            free = (at for at in own if at > position or (at == position and not self._filled[at]))
            position = next(free, position)
            new = self._origin_for(row)
            while not self._fits(new, position):
                position += 1
            self._filled[position].append(new)

    def _positions_of(self, ids: set[int]) -> dict[int, list[int]]:
        """Lists, since one object may stand in a history twice."""
        positions = defaultdict(list)
        for position, origin in enumerate(self._origins if ids else ()):
            if id(origin) in ids:
                positions[id(origin)].append(position)
        return positions

    def _fits(self, new: Origin, position: int) -> bool:
        """Only system text can go among the instructions."""
        if position == len(self._origins) - 1 or isinstance(new, SystemPromptPart):
            return True
        is_instruction = isinstance(self._origins[position], InstructionPart)
        return isinstance(new, InstructionPart) or not is_instruction

    def _origin_for(self, row: Outgoing) -> Origin:
        if row.entry is None:
            return added(row.message, self._name_of_call)
        origin: Origin = row.entry.source
        return origin if row.unchanged else edited(origin, row.message)

    def _name_of_call(self, call_id: str) -> str:
        calls = (call for row in self._rows for call in row.message.tool_calls)
        return next((call.name for call in calls if call.id == call_id), "")


def _rebuilt(message: ModelMessage, places: _Places) -> Iterator[ModelMessage]:
    old = list(origins([message]))
    new = [origin for each in old for origin in places.take(each)]
    if len(old) == len(new) and all(a is b for a, b in zip(old, new, strict=True)):
        yield message
        return
    if isinstance(message, ModelResponse):  # It holds its own compaction part already.
        new = [origin for origin in new if not isinstance(origin, CompactionPart)]
    template = message if isinstance(message, ModelRequest) else ModelRequest([])
    for is_response, group in groupby(new, lambda origin: isinstance(origin, ModelResponse)):
        items: list[Any] = [_as_history(origin) for origin in group]
        yield from items if is_response else [replace(template, parts=items)]


def _as_instruction(origin: Origin) -> InstructionPart:
    if isinstance(origin, InstructionPart):
        return origin
    return InstructionPart(str(getattr(origin, "content", "")))


def _as_history(origin: Origin) -> Origin:
    return SystemPromptPart(origin.content) if isinstance(origin, InstructionPart) else origin


def _with_tools(
    parameters: ModelRequestParameters, tools: Sequence[ToolSchema]
) -> ModelRequestParameters:
    output_names = {tool.name for tool in parameters.output_tools}
    definitions = [_definition(tool, parameters.tool_defs.get(tool.name)) for tool in tools]
    return replace(
        parameters,
        function_tools=[tool for tool in definitions if tool.name not in output_names],
        output_tools=[tool for tool in definitions if tool.name in output_names],
    )


def _definition(tool: ToolSchema, original: ToolDefinition | None) -> ToolDefinition:
    if original and schema_of(original) == tool:
        return original
    return replace(
        original or ToolDefinition(name=tool.name, strict=False),
        description=tool.description,
        parameters_json_schema=tool.parameters,
    )
