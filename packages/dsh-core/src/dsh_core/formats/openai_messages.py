"""OpenAI chat messages, tools and `tool_choice` to and from the model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dsh_core.formats.dsh_messages import other_fields, with_extra
from dsh_core.formats.tool_lists import merged_tools
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.messages import Block, Message, Opaque, Reasoning, Text, ToolCall
from dsh_core.model.requests import ToolSchema

REASONING_FIELDS = ("reasoning_content", "reasoning")
IN_CONTENT = "content"
"""In place of a field's name, for reasoning that is a part of the content, as with Mistral."""
_TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")
_FIELDS = frozenset({"role", "content", "tool_calls", "tool_call_id"})


def message_from_openai(raw: Any) -> Message:
    """Read one OpenAI chat message. Raises `InputError` if it has another shape."""
    if not isinstance(raw, dict) or not isinstance(role := raw.get("role"), str):
        raise InputError('a chat message must be an object with a "role"')
    blocks: list[Block] = []
    # Some servers send the same reasoning under both names.
    fields = [name for name in REASONING_FIELDS if isinstance(raw.get(name), str)]
    if fields:
        names = None if fields == ["reasoning_content"] else {"fields": fields}
        blocks.append(Reasoning(max((raw[name] for name in fields), key=len), extra=names))
    content = raw.get("content")
    if isinstance(content, list):
        blocks.extend(map(_part_from_openai, content))
    elif not isinstance(content, str | None):
        raise InputError('a chat message\'s "content" must be text, a list of parts or null')
    elif content or (content == "" and role != "assistant"):
        blocks.append(Text(content))
    if not isinstance(calls := raw.get("tool_calls") or [], list):
        raise InputError('"tool_calls" must be a list')
    blocks.extend(map(_call_from_openai, calls))
    return Message(
        tuple(blocks),
        role=role.lower(),
        tool_call_id=None if raw.get("tool_call_id") is None else str(raw["tool_call_id"]),
        extra=None if raw.keys() <= _FIELDS else other_fields(raw, *_FIELDS, *fields),
    )


def _part_from_openai(part: Any) -> Block:
    if not isinstance(part, dict):
        raise InputError("a content part must be an object")
    if part.get("type") == "text" and isinstance(part.get("text"), str):
        return Text(part["text"], extra=other_fields(part, "type", "text"))
    return Opaque(str(part.get("type")), extra=other_fields(part, "type"))


def _call_from_openai(call: Any) -> ToolCall:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name") or "", str):
        raise InputError('a tool call needs "function": {"name", "arguments"}')
    arguments = function.get("arguments", "{}")
    return ToolCall(
        "" if call.get("id") is None else str(call["id"]),
        function.get("name") or "",
        arguments if isinstance(arguments, str) else dump_json(arguments).decode(),
        extra=other_fields(call, "id", "type", "function"),
    )


def message_to_openai(message: Message) -> Json:
    """The message in OpenAI's form, with any unknown fields that it came with."""
    raw: Json = {"role": message.role}
    parts = [block for block in message.content if isinstance(block, Text | Opaque)]
    if any(isinstance(part, Opaque) or part.extra for part in parts):
        raw["content"] = [_part_to_openai(part) for part in parts]
    else:
        raw["content"] = message.text if parts or not message.tool_calls else None
    thought = next((block for block in message.content if isinstance(block, Reasoning)), None)
    if thought is not None:
        for name in (thought.extra or {}).get("fields", REASONING_FIELDS[:1]):
            raw[name] = message.reasoning if name != IN_CONTENT else _with_thinking(message, parts)
    if calls := message.tool_calls:
        raw["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **(call.extra or {}),
            }
            for call in calls
        ]
    if message.tool_call_id is not None:
        raw["tool_call_id"] = message.tool_call_id
    return with_extra(raw, message.extra)


def thinking_part(text: str) -> Json:
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def _with_thinking(message: Message, parts: list[Text | Opaque]) -> list[Json]:
    return [thinking_part(message.reasoning), *map(_part_to_openai, parts)]


def _part_to_openai(part: Text | Opaque) -> Json:
    text = {"text": part.text} if isinstance(part, Text) else {}
    return {"type": part.type, **text, **(part.extra or {})}


def tools_from_openai(raw: Any) -> tuple[ToolSchema, ...]:
    """Read the function tools of a `tools` list. Other kinds are left out."""
    if not isinstance(raw or [], list | tuple) or not all(isinstance(t, dict) for t in raw or ()):
        raise InputError('"tools" must be a list of objects')
    return tuple(
        ToolSchema(
            function["name"],
            function["parameters"] if isinstance(function.get("parameters"), dict) else {},
            str(function.get("description") or ""),
        )
        for function in (tool.get("function", tool) for tool in raw or ())
        if isinstance(function, dict) and isinstance(function.get("name"), str)
    )


def tool_to_openai(tool: ToolSchema, given: Json | None = None) -> Json:
    """`given` is the client's form of the tool, whose other fields stay."""
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    given = given or {"type": "function"}
    return given | {"function": given.get("function", {}) | function}


def with_openai_tools(
    body: Json, given: Iterable[Mapping[str, Any]], tools: Sequence[ToolSchema]
) -> Json:
    """A request's body with `tools` in place of the client's `given` ones."""
    given = list(given)
    if merged := merged_tools(given, tools, tools_from_openai, tool_to_openai):
        return body | {"tools": merged}
    # Providers refuse an empty list, and these options without one.
    return (other_fields(body, *_TOOL_OPTIONS) or {}) if given else body


def made_call_fields(model: str) -> Json | None:
    """The fields that `model` demands on a call that a plugin made: Gemini wants a signature."""
    placeholder = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    return {"extra_content": placeholder} if "gemini" in model.lower() else None


def wants_json_from_openai(response_format: Any) -> bool:
    """Whether `response_format` asks for JSON. The `openai` client also takes a class there."""
    if isinstance(response_format, dict):
        return response_format.get("type") != "text"
    return isinstance(response_format, type)


def allowed_tools_from_openai(tool_choice: Any) -> frozenset[str] | None:
    """The names that `tool_choice` allows, or None for any."""
    if tool_choice == "none":
        return frozenset()
    if not isinstance(tool_choice, dict):
        return None
    listed = tool_choice.get("allowed_tools")
    chosen = listed.get("tools") if isinstance(listed, dict) else [tool_choice]
    return frozenset(tool.name for tool in tools_from_openai(chosen))
