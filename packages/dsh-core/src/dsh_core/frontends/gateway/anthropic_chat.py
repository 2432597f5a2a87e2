"""A request to `/messages`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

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
from dsh_core.frontends.gateway.chat import Chat, Item, content_digest, reply_digest
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.requests import ToolSchema

_NO_TEXT = {"type": "text", "text": "(no text)"}
_PER_REQUEST = "x-anthropic-billing-header"
"""Claude Code begins its system prompt with this block, which differs in each request."""
_BLOCK_ROLES = ("user", "tool")
_PLACES = {"tool": 0, "user": 1, "system": 2}
_WRITTEN = ("text", "thinking", "tool_use")


class AnthropicChat(Chat):
    """A user message is taken block by block, since clients join neighbouring ones."""

    def __init__(self, body: Json) -> None:
        texts = [block["text"] for block in content_blocks(body.get("system") or [])]
        system = [text for text in texts if not text.startswith(_PER_REQUEST)]
        super().__init__(
            body,
            system,
            tuple(system),
            [item for message in body["messages"] for item in _items(message)],
            tools_from_anthropic(body.get("tools")),
            allowed_tools_from_anthropic(body.get("tool_choice")),
        )

    @property
    def signs_reasoning(self) -> bool:
        """Many servers of this protocol sign nothing. Plugins learn the rest from the history."""
        return "claude" in str(self.body.get("model")).lower()

    @property
    def wants_json(self) -> bool:
        config = self.body.get("output_config")
        form = config.get("format") if isinstance(config, dict) else None
        return bool(form or self.body.get("output_format"))

    @property
    def is_paused(self) -> bool:
        last = self.items[-1]
        blocks = content_blocks(last.raw["content"]) if last.role == "assistant" else []
        return bool(blocks) and blocks[-1]["type"] not in _WRITTEN

    def decode(self, item: Item) -> Message:
        if item.role == "tool":
            return result_from_anthropic(item.raw)
        blocks = [item.raw] if item.parent else content_blocks(item.raw["content"])
        return Message(tuple(map(block_from_anthropic, blocks)), role=item.role)

    def encode(self, message: Message, copy: Item | None) -> list[Item]:
        role = message.role
        if role == "tool":
            blocks = [result_to_anthropic(message)]
        else:
            blocks = _sendable([block_to_anthropic(block) for block in message.content])
        if copy and (marker := _cache_marker(copy.raw)):
            blocks[-1] = blocks[-1] | {CACHE_MARKER: marker}
        if role in _BLOCK_ROLES:
            return [Item(role, block, parent=copy.parent if copy else None) for block in blocks]
        return [Item(role, (copy.raw if copy else {"role": role}) | {"content": blocks})]

    def rebuild(self, items: Sequence[Item], tools: Sequence[ToolSchema], last: bool) -> Json:
        body = self.body | {"messages": list(_messages(_in_legal_places(items)))}
        choice = (self.body.get("tool_choice") or {}).get("type", "auto")
        if tools and not (last and choice == "any"):
            body["tools"] = body["tools"] + [tool_to_anthropic(tool) for tool in tools]
            if last and choice == "auto":
                body["tool_choice"] = {"type": "none"}
        return body


def without_made_thinking(message: Json) -> Json:
    """The client was shown it as thinking, but the provider never wrote it."""
    blocks = content_blocks(message["content"])
    if any(block.get("signature") == MADE_SIGNATURE for block in blocks):
        return message | {"content": _sendable(blocks)}
    return message


def _sendable(blocks: list[Json]) -> list[Json]:
    """A message may be neither empty nor end in thinking."""
    blocks = acceptable(blocks)
    ends_badly = not blocks or blocks[-1].get("type") in ("thinking", "redacted_thinking")
    return [*blocks, _NO_TEXT] if ends_badly else blocks


def _items(message: Json) -> Iterator[Item]:
    role, blocks = message["role"], content_blocks(message["content"])
    if role == "assistant":
        text = "".join([block["text"] for block in blocks if block["type"] == "text"])
        calls = [(b["id"], b["name"], b.get("input")) for b in blocks if b["type"] == "tool_use"]
        yield Item(role, without_made_thinking(message), reply_digest(text, calls))
    elif role != "user":
        yield Item(role, message, content_digest(role, None, blocks))
    elif not blocks:
        raise InputError("a user message is empty")
    else:
        for block in blocks:
            if block["type"] == "tool_result":
                call_id = str(block["tool_use_id"])
                digest = content_digest("tool", call_id, block.get("content"))
                yield Item("tool", block, digest, call_id, message)
            else:
                yield Item(role, block, content_digest(role, None, [block]), None, message)


def _in_legal_places(items: Sequence[Item]) -> Iterator[Item]:
    """Moves injected text from where the provider refuses it.

    Only a reply may follow a system message, and only results may be sent while one of the
    provider's own tools has not answered.
    """
    running: set[object] = set()
    waiting: list[Item] = []
    for are_replies, group in groupby(items, lambda item: item.role == "assistant"):
        run = list(group)
        if are_replies:
            for block in (block for item in run for block in content_blocks(item.raw["content"])):
                running.discard(block.get("tool_use_id"))
                if block["type"].endswith("_tool_use"):
                    running.add(block.get("id"))
            yield from run
            continue
        texts = [item for item in run if item.role == "user"]
        if any(item.parent for item in texts):  # The client's own text has ended the turn.
            running.clear()
        if running:
            waiting += texts
            run = [item for item in run if item.role != "user"]
        elif waiting or not all(item.parent for item in texts):
            run, waiting = sorted(waiting + run, key=lambda item: _PLACES.get(item.role, 1)), []
        yield from run


def _messages(items: Iterable[Item]) -> Iterator[Json]:
    """Blocks that the gateway adds join the client's user message beside them."""
    parent: Json | None = None
    blocks: list[Json] = []
    for item in (*items, None):
        is_block = item is not None and item.role in _BLOCK_ROLES
        other = item and parent and item.parent and item.parent is not parent
        if blocks and (other or not is_block):
            same = parent and blocks == content_blocks(parent["content"])
            yield parent if parent and same else (parent or {"role": "user"}) | {"content": blocks}
            parent, blocks = None, []
        if item and is_block:
            parent = parent or item.parent
            blocks.append(item.raw)
        elif item:
            yield item.raw


def _cache_marker(raw: Json) -> Json | None:
    inner = raw["content"] if isinstance(raw.get("content"), list) else []
    return next((block[CACHE_MARKER] for block in (raw, *inner) if block.get(CACHE_MARKER)), None)
