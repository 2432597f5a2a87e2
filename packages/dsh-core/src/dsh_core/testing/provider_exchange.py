"""What the scripted provider is told to answer, and what it records of each request."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block
from dsh_core.testing.provider_history import Entry, read_history
from dsh_core.testing.streams import Cut

Protocol: TypeAlias = Literal["openai", "anthropic"]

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
    headers: dict[str, str] = field(default_factory=dict)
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
    def protocol(self) -> Protocol:
        route = self.path.partition("?")[0].removesuffix("/count_tokens")
        return "anthropic" if route.endswith("/messages") else "openai"

    @property
    def session(self) -> str | None:
        return self.headers.get("x-deepseek-harness-session-id")

    @property
    def purpose(self) -> Literal["step", "compaction", "title", "count"]:
        """A step, a summary for DSH or on Anthropic's demand, DSH's title, or `count_tokens`."""
        if self.path.partition("?")[0].endswith("/messages/count_tokens"):
            return "count"
        if "x-deepseek-harness-compact" in self.headers or self.body.get("compaction"):
            return "compaction"
        return "title" if self.session and "tools" not in self.body else "step"

    @cached_property
    def input_tokens(self) -> int:
        """The size of the system prompt, tools and messages, however the JSON was spaced."""
        prompt = [self.body.get(key) for key in ("system", "tools", "messages")]
        text = json.dumps(prompt, ensure_ascii=False, separators=(",", ":"))
        return len(text) // CHARS_PER_TOKEN

    @cached_property
    def history(self) -> list[Entry]:
        """The messages, in one form for both protocols."""
        return read_history(self.body["messages"])

    @property
    def tools(self) -> list[Json]:
        """The tools, without OpenAI's `function` wrapper."""
        return [tool.get("function", tool) for tool in self.body.get("tools") or ()]

    @property
    def offered(self) -> list[str]:
        """The names of the tools that the model may call."""
        if self.body.get("tool_choice") in ("none", {"type": "none"}):
            return []
        return [tool["name"] for tool in self.tools if "name" in tool]
