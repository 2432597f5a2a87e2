"""Turns one message that plugins edited or added into pydantic-ai's form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    CompactionPart,
    InstructionPart,
    LoadCapabilityReturnPart,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    ToolReturnPart,
    ToolSearchReturnPart,
    UserPromptPart,
)

from dsh_core.frontends.pydantic_ai.entries import Origin, injected_part
from dsh_core.frontends.pydantic_ai.parts import to_parts
from dsh_core.model.messages import PROMPT_ROLES, Message, Opaque


def edited(origin: Origin, message: Message) -> Origin:
    """A copy of `origin` that says what `message` says."""
    match origin:
        case ModelResponse():
            return replace(origin, parts=to_parts(message.content, dict(enumerate(origin.parts))))
        case ToolSearchReturnPart() | LoadCapabilityReturnPart():
            return origin  # The framework reads these by their shape.
        case ToolReturnPart():
            return _edited_result(origin, message)
        case UserPromptPart():
            items = () if isinstance(origin.content, str) else origin.content
            files = [item for item in items if not isinstance(item, str | TextContent)]
            return replace(origin, content=_content(message, files))
        case CompactionPart() if not origin.content:
            return origin  # Only its provider can read it.
        case SystemPromptPart() | InstructionPart() | CompactionPart():
            return replace(origin, content=message.text)
    return added(message, lambda _: getattr(origin, "tool_name", ""))


def added(message: Message, name_of_call: Callable[[str], str]) -> Origin:
    if message.role == "assistant":
        return ModelResponse(to_parts(message.content, {}))
    if message.role == "tool":
        call_id = message.tool_call_id or ""
        return _edited_result(ToolReturnPart(name_of_call(call_id), "", call_id), message)
    if message.role in PROMPT_ROLES:
        return SystemPromptPart(message.text)
    return injected_part(message) if message.plugin else UserPromptPart(message.text)


def _edited_result(part: ToolReturnPart[Any, Any], message: Message) -> Origin:
    """It is a plain part, since a typed one would refuse text as its content."""
    outcome = part.outcome
    if message.is_error != (outcome != "success"):
        outcome = "failed" if message.is_error else "success"
    return ToolReturnPart(
        part.tool_name,
        _content(message, part.files),
        part.tool_call_id,
        metadata=part.metadata,
        timestamp=part.timestamp,
        outcome=outcome,
    )


def _content(message: Message, files: list[Any]) -> Any:
    """The text, and the files unless a plugin took them out."""
    keeps_files = files and any(isinstance(block, Opaque) for block in message.content)
    return [message.text, *files] if keeps_files else message.text
