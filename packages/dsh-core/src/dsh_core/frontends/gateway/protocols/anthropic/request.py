"""A request to `/messages`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, takewhile
from typing import Any

from dsh_core.engine import Entry, Outgoing, Step, reply_key
from dsh_core.formats.anthropic_messages import (
    CACHE_MARKER,
    MADE_SIGNATURE,
    acceptable,
    allowed_tools_from_anthropic,
    block_from_anthropic,
    block_to_anthropic,
    content_blocks,
    result_from_anthropic,
    result_to_anthropic,
    tool_to_anthropic,
    tools_from_anthropic,
)
from dsh_core.formats.tool_lists import merged_tools
from dsh_core.frontends.gateway.protocols.anthropic.placement import BLOCK_ROLES, Part, as_messages
from dsh_core.frontends.gateway.protocols.cache_markers import (
    marker_in,
    with_last_marker_at_the_end,
)
from dsh_core.frontends.gateway.protocols.request import ClientRequest, content_key, forbids_calls
from dsh_core.frontends.gateway.protocols.resent import earlier_work, same_as_last
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import PROMPT_ROLES, Message

_NO_TEXT = {"type": "text", "text": "(no text)"}
_PER_REQUEST = "x-anthropic-billing-header"
"""Claude Code begins its system prompt with this block, which differs in each request."""
_MODELS_OWN_BLOCKS = ("text", "thinking", "tool_use")


class AnthropicRequest(ClientRequest):
    def __init__(self, body: Json, headers: Mapping[str, str], counts_tokens: bool) -> None:
        if body.get("thread"):
            raise InputError("the provider holds its history")
        given = content_blocks(body.get("system") or [])
        self._per_request = [block for block in given if block["text"].startswith(_PER_REQUEST)]
        self._system = [block for block in given if block not in self._per_request]
        self._system_part = Part("system", {"content": self._system})
        messages = body["messages"]
        read = earlier_work(messages, "entries").each(lambda raw: list(_entries(raw)), messages)
        entries = list(chain.from_iterable(read))
        is_paused = bool(entries) and _is_paused(entries[-1].source)
        if self._system:
            key = content_key("system", None, self._system)
            prompt = same_as_last(messages, Entry("system", key, None, self._system_part, _read))
            self._system_part = prompt.source
            entries.insert(0, prompt)
        output_format = (body.get("output_config") or {}).get("format")
        super().__init__(
            body,
            headers,
            entries,
            tools_from_anthropic(body.get("tools")),
            allowed_tools_from_anthropic(body.get("tool_choice")),
            wants_json=bool(output_format or body.get("output_format")),
            thinks=(body.get("thinking") or {}).get("type") != "disabled",
            # Many servers of this protocol sign nothing. Plugins learn the rest from the history.
            signs_reasoning="claude" in str(body.get("model")).lower(),
            counts_tokens=counts_tokens,
            asks_for_compaction=bool(body.get("compaction")),
            is_paused=is_paused,
        )

    @property
    def system_as_sent(self) -> list[Any]:
        return [block["text"] for block in self._system]

    def body_for(self, step: Step) -> Json:
        prompt = list(takewhile(self._is_system_prompt, step.outgoing))
        history = self.body["messages"]
        written = earlier_work(history, "written").each(_written, step.outgoing[len(prompt) :])
        messages = as_messages(list(chain.from_iterable(written)), history)
        if step.round > 1:
            messages = with_last_marker_at_the_end(messages)
        body = self._with_system_prompt(self.body | {"messages": messages}, prompt)
        tools = step.request.tools
        if forbids_calls(self, step):
            choice = (self.body.get("tool_choice") or {}).get("type", "auto")
            if choice == "any":
                tools = tuple(tool for tool in tools if tool.name not in step.own_tools)
            elif tools and choice == "auto":
                body["tool_choice"] = {"type": "none"}
        if tools != self.tools:
            given = self.body.get("tools") or ()
            body["tools"] = merged_tools(given, tools, tools_from_anthropic, tool_to_anthropic)
            if not body["tools"]:
                body.pop("tool_choice", None)
        return body

    def _is_system_prompt(self, row: Outgoing) -> bool:
        if row.entry:
            return row.entry.source is self._system_part
        return row.message.role in PROMPT_ROLES

    def _with_system_prompt(self, body: Json, prompt: Sequence[Outgoing]) -> Json:
        if len(prompt) == bool(self._system) and all(row.unchanged for row in prompt):
            return body
        blocks = [block_to_anthropic(block) for row in prompt for block in row.message.content]
        blocks = acceptable(blocks)
        if blocks and (marker := marker_in(self._system_part.raw)):
            blocks[-1] |= {CACHE_MARKER: marker}
        return body | {"system": self._per_request + blocks}


def without_made_thinking(message: Json) -> Json:
    """The client was shown it as thinking, but the provider never wrote it."""
    blocks = content_blocks(message.get("content") or [])
    if any(block.get("signature") == MADE_SIGNATURE for block in blocks):
        return message | {"content": _sendable(blocks)}
    return message


def _entries(message: Json) -> Iterator[Entry]:
    role = message["role"]
    blocks = content_blocks(message.get("content") or [])
    if role == "assistant":
        text = "".join([block["text"] for block in blocks if block["type"] == "text"])
        calls = [(b["id"], b["name"], b.get("input")) for b in blocks if b["type"] == "tool_use"]
        part = Part(role, without_made_thinking(message))
        yield Entry(role, reply_key(text, calls), None, part, _read)
    elif role != "user":
        yield Entry(role, content_key(role, None, blocks), None, Part(role, message), _read)
    else:
        for block in blocks or content_blocks(""):  # An empty message is one that can be mended.
            if block["type"] == "tool_result":
                call_id = str(block["tool_use_id"])
                key = content_key("tool", call_id, block.get("content"))
                yield Entry("tool", key, call_id, Part("tool", block, message), _read)
            else:
                key = content_key(role, None, [block])
                yield Entry(role, key, None, Part(role, block, message), _read)


def _is_paused(last: Part) -> bool:
    blocks = content_blocks(last.raw["content"]) if last.role == "assistant" else []
    return bool(blocks) and blocks[-1]["type"] not in _MODELS_OWN_BLOCKS


def _read(part: Part) -> Message:
    if part.role == "tool":
        return result_from_anthropic(part.raw)
    blocks = [part.raw] if part.parent else content_blocks(part.raw.get("content") or [])
    return Message(tuple(map(block_from_anthropic, blocks)), role=part.role)


def _written(row: Outgoing) -> list[Part]:
    theirs: Part | None = row.entry.source if row.entry else None
    if theirs and row.unchanged:
        return [theirs]
    message = row.message
    role: str = message.role
    if role in PROMPT_ROLES and not theirs:
        role = "user"  # Few models take a system message in the middle.
    if role == "tool":
        blocks = [result_to_anthropic(message)]
    else:
        blocks = _sendable([block_to_anthropic(block) for block in message.content])
    if theirs and (marker := marker_in(theirs.raw)):
        blocks[-1] = blocks[-1] | {CACHE_MARKER: marker}
    if role in BLOCK_ROLES:
        return [Part(role, block, theirs.parent if theirs else None) for block in blocks]
    return [Part(role, (theirs.raw if theirs else {"role": role}) | {"content": blocks})]


def _sendable(blocks: list[Json]) -> list[Json]:
    """A message may be neither empty nor end in thinking."""
    blocks = acceptable(blocks)
    ends_badly = not blocks or blocks[-1].get("type") in ("thinking", "redacted_thinking")
    return [*blocks, _NO_TEXT] if ends_badly else blocks
