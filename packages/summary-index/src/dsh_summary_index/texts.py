"""The text of a message, as extraction, search and reading see it."""

from collections.abc import Iterator

from dsh_core import Event, InputError, Message, ToolCall, load_json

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


def message_text(message: Message) -> str:
    if message.role != "assistant":
        return message.text
    reasoning = message.reasoning and f"[reasoning]\n{message.reasoning}"
    return "\n".join(filter(None, [reasoning, message.text, *map(call_text, message.tool_calls)]))


def tool_names(event: Event) -> dict[str | None, str]:
    """The tools that an event calls, by call id."""
    return {call.id: call.name for call in event.message.tool_calls} if event.message else {}
