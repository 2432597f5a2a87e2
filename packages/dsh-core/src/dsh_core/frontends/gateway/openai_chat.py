"""A request to `/chat/completions`."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.anthropic_messages import CACHE_MARKER
from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_messages import (
    REASONING_FIELDS,
    allowed_tools_from_openai,
    message_from_openai,
    message_to_openai,
    tool_to_openai,
    tools_from_openai,
    wants_json_from_openai,
)
from dsh_core.frontends.gateway.chat import Chat, Item, content_digest, reply_digest
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.requests import ToolSchema

_WRITTEN = ("role", "content", "tool_calls", "tool_call_id", *REASONING_FIELDS)


class OpenAIChat(Chat):
    def __init__(self, body: Json) -> None:
        if body.get("n") not in (None, 1):
            raise InputError("it asks for several choices")
        tools = tools_from_openai(body.get("tools"))
        if body.get("functions") or any(t.get("type") == "custom" for t in body.get("tools") or ()):
            raise InputError("it has tools that are not function tools")
        messages = body["messages"]
        system = list(takewhile(lambda m: m.get("role") in ("system", "developer"), messages))
        items = [_item(message) for message in messages[len(system) :]]
        allowed = allowed_tools_from_openai(body.get("tool_choice"))
        instructions = tuple(message_from_openai(raw).text for raw in system)
        super().__init__(body, system, instructions, items, tools, allowed)

    @property
    def wants_json(self) -> bool:
        return wants_json_from_openai(self.body.get("response_format"))

    def decode(self, item: Item) -> Message:
        message = message_from_openai(item.raw)
        blocks = (
            replace(b, extra=b.extra and other_fields(b.extra, CACHE_MARKER))
            for b in message.content
        )
        extra = message.extra and other_fields(message.extra, CACHE_MARKER)
        return replace(message, content=tuple(blocks), extra=extra)

    def encode(self, message: Message, copy: Item | None) -> list[Item]:
        raw = message_to_openai(message)
        if copy is None:
            return [Item(message.role, raw)]
        # Reasoning that a plugin made goes back only if the client chose to return it.
        returned = [name for name in REASONING_FIELDS if copy.raw.get(name)]
        if message.reasoning and not any(name in raw for name in REASONING_FIELDS):
            raw |= dict.fromkeys(returned, message.reasoning)
        old = copy.raw.get("content")
        if isinstance(old, list) and old and CACHE_MARKER in old[-1] and (new := raw["content"]):
            *rest, last = [{"type": "text", "text": new}] if isinstance(new, str) else new
            raw["content"] = [*rest, last | {CACHE_MARKER: old[-1][CACHE_MARKER]}]
        return [Item(message.role, (other_fields(copy.raw, *_WRITTEN) or {}) | raw)]

    def rebuild(self, items: Sequence[Item], tools: Sequence[ToolSchema], last: bool) -> Json:
        body = self.body | {"messages": self.system + [item.raw for item in items]}
        choice = body.get("tool_choice")
        if tools and not (last and choice == "required"):
            body["tools"] = body["tools"] + [tool_to_openai(tool) for tool in tools]
            if last and choice in (None, "auto"):
                body["tool_choice"] = "none"
        return body


def _item(raw: Json) -> Item:
    role, content = raw["role"], raw.get("content")
    if role != "assistant":
        call_id = raw.get("tool_call_id")
        return Item(role, raw, content_digest(role, call_id, content), call_id)
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return Item(role, raw, reply_digest(content or "", map(_call, raw.get("tool_calls") or ())))


def _call(raw: Json) -> tuple[Any, Any, Any]:
    return raw.get("id"), raw["function"]["name"], raw["function"].get("arguments")
