"""The text of a message, as extraction, search and reading see it."""

from collections.abc import Iterator

from dsh_core import Event, InputError, Json, Message, Opaque, ToolCall, load_json

TOOL_PREFIX = "sumidx_"


def argument_values(call: ToolCall) -> Iterator[tuple[str, str]]:
    """Each string or number in the arguments with its key, free of JSON's escapes."""
    try:
        pending = [("", load_json(call.arguments))]
    except InputError:
        pending = [("", call.arguments)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += [(key, item) for item in reversed(value)]
        elif value is not None:
            yield key, str(value)


def call_text(call: ToolCall) -> str:
    """The keys stay beside their values: they are what marks a password as one."""
    values = (f"{key}={value}" if key else value for key, value in argument_values(call))
    return "\n".join([f"[call {call.name}]", *values])


def readable_text(message: Message) -> str:
    """The text blocks, and after them the text of any documents and search results."""
    blocks = (block for block in message.content if isinstance(block, Opaque))
    attached = [text for block in blocks for text in _attached_texts(block.type, block.extra or {})]
    return "\n".join(filter(None, [message.text, *attached]))


def _attached_texts(kind: str, fields: Json) -> Iterator[str]:
    """A PDF or an image has only its title to give."""
    if kind not in ("document", "search_result"):
        return
    source = fields.get("source")
    content = fields.get("content")
    if isinstance(source, dict):
        content = source.get("data") if source.get("type") == "text" else source.get("content")
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    for text in (fields.get("title"), source, fields.get("context"), *texts):
        if isinstance(text, str):
            yield text


def message_text(message: Message) -> str:
    if message.role != "assistant":
        return readable_text(message)
    reasoning = message.reasoning and f"[reasoning]\n{message.reasoning}"
    return "\n".join(filter(None, [reasoning, message.text, *map(call_text, message.tool_calls)]))


def tool_names(event: Event) -> dict[str | None, str]:
    """The tools that an event calls, by call id."""
    return {call.id: call.name for call in event.message.tool_calls} if event.message else {}
