"""What the scripted provider is told to answer, and what it records of each request."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block
from dsh_core.testing.provider_history import Entry, read_history, read_items
from dsh_core.testing.streams import Cut

Protocol: TypeAlias = Literal["openai", "anthropic", "responses"]

CHARS_PER_TOKEN = 4

ABNORMAL_FINISHES: dict[Protocol, tuple[str, ...]] = {
    "openai": (
        "length",
        "content_filter",
        "sensitive",
        "network_error",
        "insufficient_system_resource",
        "aborted",
    ),
    "anthropic": ("max_tokens", "refusal", "server_timeout", "schema_enforcement_failed"),
    "responses": ("max_output_tokens", "content_filter"),
}
"""Values for `Answer.finish` with which providers end a reply that was cut or filtered."""


@dataclass(frozen=True)
class Answer:
    """One reply. `blocks`, `finish` and `cut` are as in `reply_chunks`.

    `Reasoning(text, replay={"signature": "…"})` is signed with that signature.
    """

    blocks: Sequence[Block | str] = ()
    finish: str | None = None
    cut: Cut = 4
    wait: float = 0
    """Seconds before the response begins."""
    delay: float = 0
    """Seconds before each delta."""
    stop_after: int | None = None
    """End the stream after this many deltas, in the way that `ending` says."""
    ending: Literal["clean", "drop", "stall"] = "clean"
    """`clean` ends the body, `drop` closes the socket, and `stall` waits for the client to go."""
    status: int = 200
    """Any other makes the reply an error that says `message`."""
    message: str = "scripted failure"
    headers: Mapping[str, str | None] = field(default_factory=dict)
    """None leaves a header out."""
    raw: Sequence[bytes] | None = None
    """The exact body, one write each, in place of `blocks` or `message`."""


Scripted: TypeAlias = Answer | Block | str | Sequence[Block | str]
"""One reply of a script: an `Answer`, or only its blocks. A string is a text block."""


@dataclass
class Received:
    """One request, and what became of it."""

    method: str
    path: str
    headers: dict[str, str]
    """With lower-case names."""
    raw: bytes
    body: Json
    """Empty unless `raw` is a JSON object."""
    rejected: str | None = None
    """Why a real provider would have refused it, as this one did."""
    cached_tokens: int = 0
    """The part of `input_tokens` that an earlier request began with, under `Rules.caches`."""
    output_tokens: int = 0
    sent: int = 0
    """Bytes of the reply's body written so far."""
    left: threading.Event = field(default_factory=threading.Event)
    """Set if the client closed the connection before the reply's end."""

    @property
    def route(self) -> str:
        """The path without its query."""
        return self.path.partition("?")[0]

    @property
    def protocol(self) -> Protocol:
        if self.route.endswith(("/responses", "/responses/compact", "/responses/input_tokens")):
            return "responses"
        route = self.route.removesuffix("/count_tokens")
        return "anthropic" if route.endswith("/messages") else "openai"

    @property
    def session(self) -> str | None:
        return self.headers.get("x-deepseek-harness-session-id")

    @property
    def purpose(self) -> Literal["step", "compaction", "title", "count"]:
        """A step, a summary for DSH or by the provider itself, DSH's title, or a count."""
        if self.route.endswith(("/messages/count_tokens", "/responses/input_tokens")):
            return "count"
        if "x-deepseek-harness-compact" in self.headers or self.wants_compaction_block:
            return "compaction"
        return "title" if self.session and "tools" not in self.body else "step"

    @property
    def wants_compaction_block(self) -> bool:
        """It asks in the protocol's own terms for a summary that the provider seals."""
        if self.protocol != "responses":
            return bool(self.body.get("compaction"))
        return self.route.endswith("/compact") or {"type": "compaction_trigger"} in self.items

    @cached_property
    def items(self) -> list[Json]:
        """The input of a request to the Responses API, with any stored items that it names."""
        given = self.body.get("input") or []
        if isinstance(given, str):
            return [{"role": "user", "content": given}]
        return given if isinstance(given, list) else []

    @property
    def system(self) -> Any:
        """The system prompt, where it is not among the messages."""
        return self.body.get("system") or self.body.get("instructions")

    @cached_property
    def input_tokens(self) -> int:
        """The size of the system prompt, tools and messages, however the JSON was spaced."""
        prompt = [self.body.get(key) for key in ("system", "tools", "messages")]
        if self.protocol == "responses":
            prompt = [self.system, self.body.get("tools"), self.items]
        text = json.dumps(prompt, ensure_ascii=False, separators=(",", ":"))
        return len(text) // CHARS_PER_TOKEN

    @cached_property
    def history(self) -> list[Entry]:
        """The messages, in one form for every protocol."""
        if self.protocol == "responses":
            return read_items(self.items)
        return read_history(self.body["messages"])

    @property
    def tools(self) -> list[Json]:
        """The tools, without OpenAI's `function` wrapper. Those of a namespace name it."""
        holders = [item for item in self.items if item.get("type") == "additional_tools"]
        tools = []
        for holder in (self.body, *holders):
            for tool in holder.get("tools") or ():
                if tool.get("type") == "namespace":
                    tools += [inner | {"namespace": tool["name"]} for inner in tool["tools"]]
                else:
                    tools.append(tool.get("function", tool))
        return tools

    @property
    def offered(self) -> list[str]:
        """The names of the tools that the model may call."""
        if self.body.get("tool_choice") in ("none", {"type": "none"}):
            return []
        return [tool["name"] for tool in self.tools if "name" in tool]
