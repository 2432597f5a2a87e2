"""Reads the messages of any protocol into one form, whose blocks are Anthropic's."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from dsh_core.model.jsonio import Json


@dataclass(frozen=True)
class Entry:
    """One message. OpenAI's calls, results and signed reasoning are among its blocks."""

    role: str
    blocks: list[Json]

    def of_type(self, kind: str) -> list[Json]:
        return [block for block in self.blocks if block.get("type") == kind]

    @property
    def calls(self) -> list[Json]:
        return self.of_type("tool_use")

    @property
    def results(self) -> list[Json]:
        return self.of_type("tool_result")

    @property
    def text(self) -> str:
        return text_of(self.blocks)


def read_history(messages: list[Json]) -> list[Entry]:
    return [_read_message(message) for message in messages]


def read_items(items: list[Json]) -> list[Entry]:
    """Of the Responses API, where one reply is several items."""
    entries: list[Entry] = []
    for entry in map(_read_item, items):
        if entries and entry.role == entries[-1].role == "assistant":
            entries[-1].blocks.extend(entry.blocks)
        else:
            entries.append(entry)
    return entries


def blocks_of(content: Any) -> list[Json]:
    """The blocks of a `content` that is a string, a list or missing."""
    if isinstance(content, str) and content:
        return [{"type": "text", "text": content}]
    return list(content or ())


def text_of(content: Any) -> str:
    return "".join(block["text"] for block in blocks_of(content) if block.get("type") == "text")


def canonical(block: Json) -> str:
    """A block or tool as the model reads it: without cache markers and empty fields."""
    fields = {key: value for key, value in block.items() if value and key != "cache_control"}
    if fields.get("type") == "tool_result":
        fields["content"] = [canonical(part) for part in blocks_of(fields.get("content"))]
    return json.dumps(fields, sort_keys=True)


def _read_message(message: Json) -> Entry:
    role = message["role"]
    if role == "tool":
        result = {
            "type": "tool_result",
            "tool_use_id": message.get("tool_call_id"),
            "content": message.get("content"),
        }
        return Entry(role, [result])
    blocks = list(message.get("thinking_blocks") or ())
    for detail in message.get("reasoning_details") or ():
        if detail.get("type") == "reasoning.text":
            thinking = {"type": "thinking", "thinking": detail.get("text", "")}
            blocks.append(thinking | {"signature": detail.get("signature")})
    blocks += blocks_of(message.get("content"))
    blocks += [_read_call(call) for call in message.get("tool_calls") or ()]
    return Entry(role, blocks)


def _read_item(item: Json) -> Entry:
    kind = item.get("type", "message")
    if kind == "message":
        return Entry(item["role"], _read_parts(item["content"]))
    if kind == "reasoning":
        parts = [*item["summary"], *(item.get("content") or ())]
        thinking = {"type": "thinking", "thinking": "\n\n".join(part["text"] for part in parts)}
        return Entry("assistant", [thinking | {"signature": item.get("encrypted_content")}])
    if kind in ("function_call", "custom_tool_call"):
        arguments = (
            item["arguments"] if "arguments" in item else json.dumps({"input": item["input"]})
        )
        function = {"name": item["name"], "arguments": arguments}
        return Entry("assistant", [_read_call({"id": item["call_id"], "function": function})])
    if kind in ("function_call_output", "custom_tool_call_output"):
        result = {"type": "tool_result", "tool_use_id": item["call_id"]}
        return Entry("tool", [result | {"content": _read_parts(item["output"])}])
    if kind == "compaction" and "encrypted_content" in item:
        return Entry("user", [item | json.loads(base64.b64decode(item["encrypted_content"]))])
    return Entry("assistant" if kind.endswith("_call") else item.get("role", "other"), [item])


def _read_parts(content: Any) -> list[Json]:
    return [
        {"type": "text", "text": part["text"]} if "text" in part else part
        for part in blocks_of(content)
    ]


def _read_call(call: Json) -> Json:
    function = call.get("function") or {}
    arguments = function.get("arguments") or "{}"
    try:
        value = json.loads(arguments)
    except ValueError:
        value = arguments
    return {"type": "tool_use", "id": call.get("id"), "name": function.get("name"), "input": value}
