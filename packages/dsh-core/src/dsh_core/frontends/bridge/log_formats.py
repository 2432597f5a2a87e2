"""Gives plugins one shape of message, whichever log format the running DSH uses.

Before format 4, a tool's result is a block inside a user message, and a plugin's message has the
source `{kind: "plugin", plugin: name}`. In format 0 the system prompt is no message at all.
"""

from msgspec.structs import replace

from dsh_core.formats.dsh_log_upgrade import upgrade_event, upgrade_message
from dsh_core.formats.dsh_messages import event_from_json, message_from_json, message_to_json
from dsh_core.model.errors import InputError
from dsh_core.model.events import Event
from dsh_core.model.history import History
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message, Text

_FIRST_WITH_TOOL_ROLE = 4


class LogFormat:
    """`number` is the one in the session's header."""

    def __init__(self, number: int) -> None:
        self._is_older = number < _FIRST_WITH_TOOL_ROLE

    def read_event(self, raw: Json, history: History) -> Event:
        if self._is_older:
            try:
                upgrade_event(raw)
            except (AttributeError, LookupError, TypeError) as error:
                raise InputError(f"an event is malformed: {error!r}") from None
        event = event_from_json(raw)
        return _with_system_prompt(event, history) if event.type == "request/header" else event

    def read_message(self, raw: Json) -> Message:
        return message_from_json(upgrade_message(raw) if self._is_older else raw)

    def write_message(self, message: Message) -> Json:
        raw = message_to_json(message)
        if not self._is_older:
            return raw
        if message.plugin:
            # A newer DSH converts this form when it takes the session over.
            raw["source"] = {"kind": "plugin", "plugin": message.plugin}
        if message.role == "tool":
            result = {key: raw.pop(key) for key in ("toolCallId", "content", "isError")}
            raw["role"] = "user"
            raw["content"] = [{"type": "tool-result", **result}]
        return raw


def _with_system_prompt(header: Event, history: History) -> Event:
    """A request header with a new system prompt, as the `system/message` of later formats."""
    text = header.data.get("header", {}).get("system")
    if not text or not history.messages:
        return header
    source = {"kind": "system-prompt"}
    prompt = Message((Text(text),), role="system", id=f"seq-{header.seq}", source=source)
    event = Event(header.seq, header.time, "system/message", {}, prompt)
    first_seq = history.surface[0]
    if history.messages[0].role != "system":
        return replace(event, before=first_seq)
    if history.messages[0].text != text:
        return replace(event, replaces=(first_seq, first_seq))
    return header
