"""A client's request, in the same terms for both protocols."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from dsh_core.formats.anthropic_messages import CACHE_MARKER
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, load_json
from dsh_core.model.messages import Message
from dsh_core.model.requests import ToolSchema

_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_WHOLE_FLOAT = re.compile(rb"\.0(?=[,\]}])")


class Item(Struct, frozen=True, gc=False):
    """One message of the history. Each block of an Anthropic user message counts as one."""

    role: str
    raw: Json
    digest: str = ""
    call_id: str | None = None
    """Of a tool result."""
    parent: Json | None = None
    """The client's message that holds this block."""


@dataclass
class Chat:
    """Subclasses read a body, raising `InputError` for one that must pass through untouched."""

    body: Json
    system: list[Any]
    """Kept apart from the history, as clients put dates in it."""
    instructions: tuple[str, ...]
    """The texts in `system`."""
    items: list[Item]
    tools: tuple[ToolSchema, ...]
    allowed_tools: frozenset[str] | None

    @property
    def signs_reasoning(self) -> bool:
        return False

    @property
    def wants_json(self) -> bool:
        """The client will parse the response's text as one document."""
        raise NotImplementedError

    @property
    def is_paused(self) -> bool:
        """It ends in a reply that the provider broke off while its own tools were at work."""
        return False

    def decode(self, item: Item) -> Message:
        raise NotImplementedError

    def encode(self, message: Message, copy: Item | None) -> list[Item]:
        """`copy` is the client's version of the message, if it has one."""
        raise NotImplementedError

    def rebuild(self, items: Sequence[Item], tools: Sequence[ToolSchema], last: bool) -> Json:
        """The body with another history and more tools. The `last` round may call none of ours."""
        raise NotImplementedError


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def canonical(value: Any) -> bytes:
    """JSON that is the same however a client orders its keys."""
    try:
        return _encode_sorted(value)
    except UnicodeEncodeError:
        return json.dumps(value, sort_keys=True).encode()


def content_digest(role: str, call_id: str | None, content: Any) -> str:
    """Of any message but a reply. Cache markers, nulls and string or block form do not count."""
    if not isinstance(content, list):
        return digest(f"{role}\0{call_id}\0{content or ''}".encode("utf-8", "surrogatepass"))
    parts = [role, str(call_id)]
    for block in content or [{"type": "text", "text": ""}]:
        if not isinstance(block, dict):
            raise InputError("a content block must be an object")
        if block.get("type") == "text":
            parts.append(str(block.get("text")))
        else:
            kept = {k: v for k, v in block.items() if v is not None and k != CACHE_MARKER}
            parts.append(digest(canonical(kept)))
    return digest("\0".join(parts).encode("utf-8", "surrogatepass"))


def reply_digest(text: str, calls: Iterable[tuple[Any, Any, Any]]) -> str:
    """Of a reply's text and its calls' ids, names and arguments.

    It survives what clients do to a reply: drop its reasoning, trim it, write its JSON anew.
    """
    squeezed = text.encode("utf-8", "surrogatepass").translate(None, b" \t\r\n")
    listed = [(call_id, name, _parsed(arguments)) for call_id, name, arguments in calls]
    return digest(b"reply", squeezed, _WHOLE_FLOAT.sub(b"", canonical(listed)) if listed else b"")


def _parsed(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return arguments or {}
    try:
        return load_json(arguments or "{}")
    except InputError:
        return arguments
