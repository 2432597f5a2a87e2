"""The chunks of a streamed reply."""

from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block

FinishKind: TypeAlias = Literal["stop", "tool-calls", "max-tokens", "error", "aborted"]

NEW = -1
"""The index of a delta that comes from no upstream block. The host finds it one."""
# Providers have many words for a reply that was cut, and add more, so the others are listed.
_STOP_REASONS = ("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token")
_NORMAL_REASONS = (*_STOP_REASONS, "tool_call", "tool_calls", "tool_use", "function_call")


class _Delta(
    Struct,
    frozen=True,
    gc=False,
    tag_field="type",
    rename="camel",
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    """Deltas are most of a stream, so they are shaped to go to and from JSON in one call."""

    index: int
    """The number of the block that it belongs to."""


class TextDelta(_Delta, frozen=True, tag="text-delta"):
    """The next piece of a text block."""

    kind: ClassVar[str] = "text"
    text: str
    extra: Json | None = field(default=None, name="$extra")


class ReasoningDelta(_Delta, frozen=True, tag="reasoning-delta"):
    """The next piece of a reasoning block."""

    kind: ClassVar[str] = "reasoning"
    text: str
    extra: Json | None = field(default=None, name="$extra")


class ToolCallDelta(_Delta, frozen=True, tag="tool-call-delta"):
    """The next piece of a call's arguments."""

    kind: ClassVar[str] = "tool-call"
    id: str
    arguments_delta: str
    name: str | None = None
    """Set on a call's first delta."""
    extra: Json | None = field(default=None, name="$extra")


class BlockStart(Struct, frozen=True):
    """A block begins. Its type is `text`, `reasoning`, `tool-call` or the provider's own."""

    index: int
    block_type: str
    extra: Json | None = None


class BlockEnd(Struct, frozen=True):
    """A block has ended. This chunk holds the whole of it."""

    index: int
    block: Block
    extra: Json | None = None


class Usage(Struct, frozen=True):
    """The provider's token counts, under DSH's names. Plugins read `reply.usage` instead."""

    usage: Json
    extra: Json | None = None


class Finish(Struct, frozen=True):
    """The last chunk of a reply, which says how it ended."""

    kind: FinishKind = "stop"
    detail: Json | None = None
    """The rest of DSH's `reason`, such as `failure`."""
    replay_state: Json | None = None
    """What the provider wants back with this reply, such as signatures."""
    extra: Json | None = None

    @property
    def failed(self) -> bool:
        """The reply broke off, or ended in an error."""
        return self.kind in ("error", "aborted")

    @property
    def complete(self) -> bool:
        """The model ended the reply itself: no limit, filter or failure cut it short."""
        reason = (self.detail or {}).get("finishReason") or "stop"
        return self.kind in ("stop", "tool-calls") and str(reason).lower() in _NORMAL_REASONS

    @property
    def says_calls(self) -> bool:
        """The client will be told that the reply ends in calls."""
        detail = self.detail or {}
        word = detail.get("finishReason") if detail.get("sentAs") == self.kind else None
        return self.kind == "tool-calls" and str(word).lower() not in _STOP_REASONS

    def with_calls(self, has_calls: bool) -> "Finish":
        """The finish that says so. A stage may return it in place of a `complete` one."""
        detail = {key: value for key, value in (self.detail or {}).items() if key != "sentAs"}
        return replace(self, kind="tool-calls" if has_calls else "stop", detail=detail or None)


class UnknownChunk(Struct, frozen=True):
    """A chunk of a type that the host does not know. It passes on, unseen by stages."""

    raw: Json


class Reclassify(Struct, frozen=True):
    """From a stage: the text in the blocks still open was reasoning after all.

    It changes the stored blocks. Deltas that were already shown cannot be taken back.
    """


Delta: TypeAlias = TextDelta | ReasoningDelta | ToolCallDelta
Chunk: TypeAlias = Delta | BlockStart | BlockEnd | Usage | Finish | UnknownChunk | Reclassify
"""Any piece of a streamed reply."""
