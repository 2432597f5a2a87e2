"""A client's request, in the same terms for every protocol."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeAlias

from dsh_core.engine import Entry, Step, canonical, digest
from dsh_core.formats.anthropic_messages import CACHE_MARKER
from dsh_core.frontends.gateway.protocols.cache_markers import asked_lifetime
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import PROMPT_ROLES, Message
from dsh_core.model.requests import ToolSchema

MALFORMED = (AttributeError, KeyError, TypeError, RecursionError)
"""What reading a body of another shape raises."""
Recall: TypeAlias = Callable[[Sequence[str]], Mapping[str, Sequence[Message]]]
"""For those of some ids that a relay gave as `stale_ids`, the history up to that reply."""


@dataclass
class ClientRequest:
    """Each protocol has a subclass, which reads a body and writes it again."""

    body: Json
    headers: Mapping[str, str]
    entries: list[Entry]
    """The history, beginning with the system prompt."""
    tools: tuple[ToolSchema, ...]
    allowed_tools: frozenset[str] | None
    wants_json: bool = False
    thinks: bool = True
    signs_reasoning: bool = False
    """The provider signs reasoning in the reply's own blocks."""
    made_call_fields: Json | None = None
    counts_tokens: bool = False
    """It asks how large the request is, and not for a reply."""
    asks_for_compaction: bool = False
    """It says in the protocol's own terms that it wants a summary."""
    is_paused: bool = False
    """It ends in a reply that the provider broke off while its own tools were at work."""

    @property
    def model(self) -> str:
        return str(self.body.get("model") or "")

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def cache_seconds(self) -> float | None:
        return asked_lifetime(self.body)

    @property
    def max_tokens(self) -> int | None:
        limits = map(self.body.get, ("max_completion_tokens", "max_output_tokens", "max_tokens"))
        return next((limit for limit in limits if type(limit) is int and limit > 0), None)

    @property
    def has_unread_results(self) -> bool:
        """It holds the output of a tool in a form that `tool_result` is not given."""
        return False

    @property
    def end_user(self) -> str | None:
        """Whom the client says that it asks for, where many people share one API key."""
        metadata = self.body.get("metadata")
        named = metadata.get("user_id") if isinstance(metadata, dict) else None
        user = self.body.get("safety_identifier") or self.body.get("user") or named
        return str(user) if user else None

    @property
    def strict_tools(self) -> int:
        tools = self.body.get("tools") or ()
        return sum(bool(tool.get("function", tool).get("strict")) for tool in tools)

    @property
    def prompt_length(self) -> int:
        """How many of `entries` are the system prompt."""
        return sum(1 for _ in takewhile(lambda entry: entry.role in PROMPT_ROLES, self.entries))

    @property
    def system_as_sent(self) -> list[Any]:
        """The system prompt as version 1 of the gateway's links hashed it."""
        raise NotImplementedError

    def body_for(self, step: Step) -> Json:
        """The client's body, with the step's messages and tools."""
        raise NotImplementedError


def content_key(role: str, call_id: str | None, content: Any) -> str:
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


def forbids_calls(request: ClientRequest, step: Step) -> bool:
    """Whether it is the last round, after which the gateway can answer no more calls."""
    return step.request.allowed_tools == frozenset() != request.allowed_tools


def openai_tools_and_choice(
    request: ClientRequest, step: Step
) -> tuple[tuple[ToolSchema, ...], Json]:
    """The step's tools, and the body's `tool_choice` if that must change."""
    tools = step.request.tools
    choice = request.body.get("tool_choice")
    if not forbids_calls(request, step):
        return tools, {}
    if choice == "required":
        return tuple(tool for tool in tools if tool.name not in step.own_tools), {}
    return tools, {"tool_choice": "none"} if tools and choice in (None, "auto") else {}
