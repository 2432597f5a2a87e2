"""pydantic-ai's history as the engine takes it: an entry for each prompt, result and response."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple, TypeAlias

from pydantic_ai.messages import (
    CompactionPart,
    InstructionPart,
    ModelMessage,
    ModelRequestPart,
    ModelResponse,
    RetryFeedbackPart,
    RetryPromptPart,
    SystemPromptPart,
    TextContent,
    ToolReturnPart,
    UserPromptPart,
)

from dsh_core.engine import Entry
from dsh_core.frontends.pydantic_ai.parts import to_block, to_usage
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import PLUGIN_SOURCE, Message, Opaque, Text

Origin: TypeAlias = ModelRequestPart | ModelResponse | InstructionPart
"""What an entry was read from. It is the entry's `source`."""


class _Read(NamedTuple):
    entry: Entry
    contents: list[object]
    """What the origin held when it was read, since it can be changed in place."""


class Entries:
    """Converts each message once."""

    def __init__(self) -> None:
        self._by_origin: dict[int, _Read] = {}

    def read(
        self, history: Sequence[ModelMessage], instructions: Sequence[InstructionPart] = ()
    ) -> list[Entry]:
        """What the model still sees. Parts that we cannot read are left out."""
        entries: list[Entry] = []
        for origin in origins(history):
            entry = self._entry(origin)
            if entry is None:
                continue
            if isinstance(origin, CompactionPart):
                del entries[_prompt_length(entries) :]
            entries.append(entry)
        # Providers get the instructions after the system prompts that open the history.
        start = _prompt_length(entries)
        entries[start:start] = filter(None, map(entry_for, instructions))
        return entries

    def _entry(self, origin: Origin) -> Entry | None:
        parts = origin.parts if isinstance(origin, ModelResponse) else (origin,)
        contents = [getattr(part, "content", None) for part in parts]
        earlier = self._by_origin.get(id(origin))
        if earlier and earlier.contents == contents:
            return earlier.entry
        entry = entry_for(origin)
        if entry:
            self._by_origin[id(origin)] = _Read(entry, contents)
        return entry


def origins(history: Sequence[ModelMessage]) -> Iterator[Origin]:
    for message in history:
        if isinstance(message, ModelResponse):
            yield from (part for part in message.parts if type(part) is CompactionPart)
            yield message
        else:
            yield from message.parts


def entry_for(origin: Origin) -> Entry | None:
    message = _message(origin)
    if message is None:
        return None
    usage = to_usage(origin.usage) if isinstance(origin, ModelResponse) else None
    key = message.id or _key(message, origin)
    return Entry(message.role, key, message.tool_call_id, origin, lambda _: message, usage)


def injected_part(message: Message) -> UserPromptPart:
    """The metadata is not sent to the model. It tells the message from a user's own."""
    metadata = {"dsh_plugin": message.plugin, "id": message.id}
    return UserPromptPart([TextContent(message.text, metadata=metadata)])


def _prompt_length(entries: Sequence[Entry]) -> int:
    others = (at for at, entry in enumerate(entries) if entry.role != "system")
    return next(others, len(entries))


def _message(origin: Origin) -> Message | None:
    match origin:
        case ModelResponse():
            blocks = tuple(to_block(part, at) for at, part in enumerate(origin.parts))
            source = {"kind": "model", "provider": origin.provider_name, "model": origin.model_name}
            return Message(blocks, role="assistant", source=source)
        case ToolReturnPart():
            text = Text(origin.model_response_str(wrap_if_error=False))
            return Message(
                (text, *(Opaque("image") for _ in origin.files)),
                role="tool",
                tool_call_id=origin.tool_call_id,
                is_error=origin.outcome != "success",
            )
        case RetryPromptPart(tool_name=str()):
            text = Text(origin.model_response())
            return Message((text,), role="tool", tool_call_id=origin.tool_call_id, is_error=True)
        case RetryFeedbackPart() | RetryPromptPart():
            return _input(origin.model_response(), "runtime-context")
        case CompactionPart():
            return _input(origin.content or "", "compact-checkpoint")
        case UserPromptPart():
            return _prompt(origin)
        case SystemPromptPart() | InstructionPart():
            return Message.of("system", origin.content)
    return None


def _input(text: str, source_kind: str) -> Message:
    return Message((Text(text),), role="user", source={"kind": source_kind})


def _prompt(part: UserPromptPart) -> Message:
    match part.content:
        case [TextContent(content=text, metadata={"dsh_plugin": str(plugin), "id": str(id_)})]:
            source = {"kind": PLUGIN_SOURCE + plugin}
            return Message((Text(text),), role="user", id=id_, source=source)
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = [item.content if isinstance(item, TextContent) else item for item in items]
    blocks = tuple(Text(text) if isinstance(text, str) else Opaque("image") for text in texts)
    return Message(blocks, role="user")


def _key(message: Message, origin: Origin) -> str:
    """It holds the origin's time, so two conversations that say the same have different keys.

    Stored sessions know their messages by it, so the recipe must not change.
    """
    # A dynamic system prompt gets a new time in every run, and is still the same prompt.
    time = None if message.role == "system" else getattr(origin, "timestamp", None)
    facts = [
        time and time.timestamp(),
        message.tool_call_id,
        origin.model_response_str() if isinstance(origin, ToolReturnPart) else message.text,
        message.reasoning,
        [(call.id, call.name) for call in message.tool_calls],
    ]
    return blake2b(dump_json(facts), digest_size=12).hexdigest()
