"""A request to `/chat/completions`."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from dsh_core.engine import Entry, Outgoing, Step, reply_key
from dsh_core.formats.anthropic_messages import CACHE_MARKER, content_blocks
from dsh_core.formats.dsh_messages import other_fields
from dsh_core.formats.openai_messages import (
    REASONING_FIELDS,
    allowed_tools_from_openai,
    made_call_fields,
    message_from_openai,
    message_to_openai,
    tools_from_openai,
    wants_json_from_openai,
    with_openai_tools,
)
from dsh_core.formats.openai_signed import SIGNED_FIELDS
from dsh_core.frontends.gateway.protocols.cache_markers import (
    marker_in,
    with_last_marker_at_the_end,
)
from dsh_core.frontends.gateway.protocols.request import (
    ClientRequest,
    content_key,
    openai_tools_and_choice,
)
from dsh_core.frontends.gateway.protocols.resent import earlier_work
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message

_WRITTEN = ("role", "content", "tool_calls", "tool_call_id", *REASONING_FIELDS, *SIGNED_FIELDS)
"""The fields that come from the session's copy of a message, and never from the client's."""


class OpenAIRequest(ClientRequest):
    def __init__(self, body: Json, headers: Mapping[str, str]) -> None:
        if body.get("n") not in (None, 1):
            raise InputError("it asks for several choices")
        tools = tools_from_openai(body.get("tools"))
        if body.get("functions") or any(t.get("type") == "custom" for t in body.get("tools") or ()):
            raise InputError("it has tools that are not function tools")
        messages = body["messages"]
        super().__init__(
            body,
            headers,
            earlier_work(messages, "entries").each(_entry, messages),
            tools,
            allowed_tools_from_openai(body.get("tool_choice")),
            wants_json=wants_json_from_openai(body.get("response_format")),
            thinks=body.get("reasoning_effort") != "none",
            made_call_fields=made_call_fields(str(body.get("model"))),
        )

    @property
    def system_as_sent(self) -> list[Any]:
        return [entry.source for entry in self.entries[: self.prompt_length]]

    def body_for(self, step: Step) -> Json:
        messages = earlier_work(self.body["messages"], "written").each(_written, step.outgoing)
        if step.round > 1:
            messages = with_last_marker_at_the_end(messages)
        body = self.body | {"messages": messages}
        tools, choice = openai_tools_and_choice(self, step)
        body |= choice
        if tools == self.tools:
            return body
        return with_openai_tools(body, self.body.get("tools") or (), tools)


def _entry(raw: Json) -> Entry:
    role = raw["role"]
    content = raw.get("content")
    if role == "function":
        raise InputError("it has results in the form that `functions` gives")
    if role != "assistant":
        call_id = raw.get("tool_call_id")
        call_id = None if call_id is None else str(call_id)
        speaker = str(raw.get("name") or "") if role == "user" else ""
        key = content_key(role, call_id, content) + (speaker and content_key(role, None, speaker))
        return Entry(role, key, call_id, raw, _read)
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    calls = map(_call, raw.get("tool_calls") or ())
    return Entry(role, reply_key(content or "", calls), None, raw, _read)


def _call(raw: Json) -> tuple[Any, Any, Any]:
    return raw.get("id"), raw["function"].get("name"), raw["function"].get("arguments")


def _read(raw: Json) -> Message:
    """Without cache markers, which clients move with every request."""
    message = message_from_openai(raw)
    if not message.extra and not any(block.extra for block in message.content):
        return message
    blocks = (
        replace(block, extra=block.extra and other_fields(block.extra, CACHE_MARKER))
        for block in message.content
    )
    extra = message.extra and other_fields(message.extra, CACHE_MARKER)
    return replace(message, content=tuple(blocks), extra=extra)


def _written(row: Outgoing) -> Json:
    if row.entry is None:
        return message_to_openai(row.message)
    theirs: Json = row.entry.source
    if row.unchanged:
        return theirs
    raw = message_to_openai(row.message)
    # Reasoning that a plugin made goes back only if the client chose to return it.
    if row.message.reasoning and not any(name in raw for name in REASONING_FIELDS):
        raw |= {name: row.message.reasoning for name in REASONING_FIELDS if theirs.get(name)}
    marker = CACHE_MARKER not in theirs and marker_in(theirs)
    if marker and raw["content"]:
        *blocks, last = content_blocks(raw["content"])
        raw["content"] = [*blocks, last | {CACHE_MARKER: marker}]
    return (other_fields(theirs, *_WRITTEN) or {}) | raw
