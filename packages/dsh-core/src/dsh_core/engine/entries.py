"""The messages of a history that a client keeps, and the keys that they are recognised by."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json
from dsh_core.model.messages import Message, Opaque
from dsh_core.model.model_info import TokenUsage

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_WHOLE_FLOAT = re.compile(rb"\.0(?=[,\]}])")


def _itself(source: Any) -> Any:
    return source


class Entry(Struct, frozen=True, gc=False):
    """One message of a client's history. It is converted only if the session lacks it."""

    role: str
    key: str
    """The same for the same message. A reply's must come from `reply_key`."""
    call_id: str | None = None
    """Of a tool result."""
    source: Any = None
    """The message in the client's own form."""
    convert: Callable[[Any], Message] = _itself
    usage: TokenUsage | None = None
    """Of a reply, from a client that keeps everything."""
    edited: Message | None = None
    """What must be stored and sent in its place. See `Run.redacted`."""
    thinking_withheld: bool = False
    """The frontend may have kept signed thinking from the client, so its lack means nothing."""

    @property
    def message(self) -> Message:
        """The client's message, in the host's form."""
        return self.edited or self.convert(self.source)


def entry_of(message: Message | Entry) -> Entry:
    """A message with a key that is made of its content."""
    if isinstance(message, Entry):
        return message
    if message.role == "assistant":
        calls = [(call.id, call.name, call.arguments) for call in message.tool_calls]
        return Entry(message.role, reply_key(message.text, calls), None, message)
    others = [(block.type, block.extra) for block in message.content if isinstance(block, Opaque)]
    key = digest(canonical([message.role, message.tool_call_id, message.text, others]))
    return Entry(message.role, key, message.tool_call_id, message)


def reply_key(text: str, calls: Iterable[tuple[Any, Any, Any]]) -> str:
    """The key of a reply, from its text and each call's id, name and arguments.

    It survives what clients do to a reply: drop its reasoning, trim it, write its JSON anew.
    """
    squeezed = text.encode("utf-8", "surrogatepass").translate(None, b" \t\r\n")
    listed = [(call_id, name, _parsed(arguments)) for call_id, name, arguments in calls]
    return digest(b"reply", squeezed, _WHOLE_FLOAT.sub(b"", canonical(listed)) if listed else b"")


def digest(*parts: bytes) -> str:
    """A short hash, for keys."""
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def canonical(value: Any) -> bytes:
    """JSON that is the same however a client orders its keys."""
    try:
        return _encode_sorted(value)
    except UnicodeEncodeError:
        return json.dumps(value, sort_keys=True).encode()


def _parsed(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return arguments or {}
    try:
        return load_json(arguments or "{}")
    except InputError:
        return arguments
