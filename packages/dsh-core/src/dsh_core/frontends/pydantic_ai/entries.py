"""pydantic-ai's history as plugins see it: a message for each prompt, result and response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, TypeAlias

from msgspec import structs
from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryFeedbackPart,
    TextContent,
    ToolReturnPart,
    UserPromptPart,
)

from dsh_core.frontends.pydantic_ai.parts import to_block, to_parts
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import PLUGIN_SOURCE, Message, Opaque, Text

Origin: TypeAlias = ModelRequestPart | ModelResponse
SUMMARY = "compact-checkpoint"
FEEDBACK = "runtime-context"


@dataclass
class Entry:
    origin: Origin
    contents: list[object]
    """What the origin held when it was read, since it can be changed in place."""
    message: Message
    """Its id follows from the origin's time and content, so any process finds the same one."""
    edit: tuple[Message, Origin] | None = None

    def edited(self, message: Message) -> Origin:
        """A copy of the origin that says what `message` says."""
        if self.edit is None or self.edit[0] != message:
            self.edit = message, _rewritten(self.origin, message)
        return self.edit[1]


class Entries:
    """Converts each message once."""

    def __init__(self) -> None:
        self._by_origin: dict[int, Entry] = {}

    def read(self, history: Sequence[ModelMessage]) -> list[Entry]:
        """What the model still sees. Prompts and parts that we cannot read are left out."""
        entries: list[Entry] = []
        for origin in _origins(history):
            parts = origin.parts if isinstance(origin, ModelResponse) else (origin,)
            contents = [getattr(part, "content", None) for part in parts]
            entry = self._by_origin.get(id(origin))
            if entry is None or entry.contents != contents:
                if (message := _read(origin)) is None:
                    continue
                entry = Entry(origin, contents, _identified(message, origin))
            if isinstance(origin, CompactionPart):
                entries.clear()
            entries.append(entry)
        self._by_origin = {id(entry.origin): entry for entry in entries}
        return entries


def injected_part(message: Message) -> UserPromptPart:
    """The metadata is not sent to the model. It tells the message from a user's own."""
    metadata = {"dsh_plugin": message.plugin, "id": message.id}
    return UserPromptPart([TextContent(message.text, metadata=metadata)])


def with_edits(history: Sequence[ModelMessage], edits: dict[int, Origin]) -> list[ModelMessage]:
    """`history`, with each origin whose `id` is in `edits` replaced."""
    out: list[ModelMessage] = []
    for message in history:
        if isinstance(edit := edits.get(id(message)), ModelResponse):
            message = edit
        elif isinstance(message, ModelRequest) and any(id(p) in edits for p in message.parts):
            parts = [edits.get(id(part), part) for part in message.parts]
            message = replace(message, parts=[p for p in parts if not isinstance(p, ModelResponse)])
        out.append(message)
    return out


def _origins(history: Sequence[ModelMessage]) -> Iterator[Origin]:
    for message in history:
        if isinstance(message, ModelResponse):
            yield from (part for part in message.parts if type(part) is CompactionPart)
            yield message
        else:
            yield from message.parts


def _read(origin: Origin) -> Message | None:
    if isinstance(origin, ModelResponse):
        blocks = tuple(to_block(part, at) for at, part in enumerate(origin.parts))
        source = {"kind": "model", "provider": origin.provider_name, "model": origin.model_name}
        return Message(blocks, role="assistant", source=source)
    if isinstance(origin, ToolReturnPart):
        return Message(
            (Text(origin.model_response_str()), *(Opaque("image") for _ in origin.files)),
            role="tool",
            tool_call_id=origin.tool_call_id,
            is_error=origin.outcome != "success",
        )
    if isinstance(origin, UserPromptPart):
        return _read_prompt(origin)
    if isinstance(origin, CompactionPart):
        return Message((Text(origin.content or ""),), role="user", source={"kind": SUMMARY})
    if isinstance(origin, RetryFeedbackPart):
        return Message((Text(origin.model_response()),), role="user", source={"kind": FEEDBACK})
    return None


def _read_prompt(part: UserPromptPart) -> Message:
    match part.content:
        case [TextContent(content=text, metadata={"dsh_plugin": str(plugin), "id": str(id_)})]:
            source = {"kind": PLUGIN_SOURCE + plugin}
            return Message((Text(text),), role="user", id=id_, source=source)
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = [item.content if isinstance(item, TextContent) else item for item in items]
    blocks = tuple(Text(text) if isinstance(text, str) else Opaque("image") for text in texts)
    return Message(blocks, role="user")


def _identified(message: Message, origin: Origin) -> Message:
    if message.id:
        return message
    time = getattr(origin, "timestamp", None)
    calls = [(call.id, call.name) for call in message.tool_calls]
    facts = [
        time and time.timestamp(),
        message.tool_call_id,
        message.text,
        message.reasoning,
        calls,
    ]
    return structs.replace(message, id=blake2b(dump_json(facts), digest_size=12).hexdigest())


def _rewritten(origin: Origin, message: Message) -> Origin:
    if isinstance(origin, ModelResponse):
        return replace(origin, parts=to_parts(message.content, dict(enumerate(origin.parts))))
    if type(origin) is ToolReturnPart:
        plain: ToolReturnPart[Any, Any] = origin
        content: Any = [message.text, *plain.files] if plain.files else message.text
        return replace(plain, content=content)
    if isinstance(origin, UserPromptPart):
        items = () if isinstance(origin.content, str) else origin.content
        media = [item for item in items if not isinstance(item, str | TextContent)]
        return replace(origin, content=[message.text, *media] if media else message.text)
    return origin  # The framework reads these parts by their shape.
