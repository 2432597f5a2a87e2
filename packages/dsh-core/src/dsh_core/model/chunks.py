"""The chunks of a streamed reply."""

from typing import ClassVar, TypeAlias

from msgspec import Struct, field

from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block

NEW = -1
"""The index of a delta that comes from no upstream block. The host finds it one."""
# Providers have many words for a reply that was cut, and add more, so the others are listed.
_NORMAL_REASONS = (
    *("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token"),
    *("tool_call", "tool_calls", "tool_use", "function_call"),
)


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


class TextDelta(_Delta, frozen=True, tag="text-delta"):
    kind: ClassVar[str] = "text"
    text: str
    extra: Json | None = field(default=None, name="$extra")


class ReasoningDelta(_Delta, frozen=True, tag="reasoning-delta"):
    kind: ClassVar[str] = "reasoning"
    text: str
    extra: Json | None = field(default=None, name="$extra")


class ToolCallDelta(_Delta, frozen=True, tag="tool-call-delta"):
    kind: ClassVar[str] = "tool-call"
    id: str
    arguments_delta: str
    name: str | None = None
    """Set on a call's first delta."""
    extra: Json | None = field(default=None, name="$extra")


class BlockStart(Struct, frozen=True):
    index: int
    block_type: str
    extra: Json | None = None


class BlockEnd(Struct, frozen=True):
    index: int
    block: Block
    extra: Json | None = None


class Usage(Struct, frozen=True):
    usage: Json
    extra: Json | None = None


class Finish(Struct, frozen=True):
    kind: str = "stop"
    """`stop`, `tool-calls`, `max-tokens`, `error` or `aborted`."""
    detail: Json | None = None
    """The rest of DSH's `reason`, such as `failure`."""
    replay_state: Json | None = None
    extra: Json | None = None

    @property
    def failed(self) -> bool:
        return self.kind in ("error", "aborted")

    @property
    def complete(self) -> bool:
        """The model ended the reply itself: no limit, filter or failure cut it short."""
        reason = (self.detail or {}).get("finishReason") or "stop"
        return self.kind in ("stop", "tool-calls") and str(reason).lower() in _NORMAL_REASONS


class UnknownChunk(Struct, frozen=True):
    """Passes through, unseen by stages."""

    raw: Json


class Reclassify(Struct, frozen=True):
    """From a stage: the text in the blocks still open was reasoning after all.

    It changes the stored blocks. Deltas that were already shown cannot be taken back.
    """


Delta: TypeAlias = TextDelta | ReasoningDelta | ToolCallDelta
Chunk: TypeAlias = Delta | BlockStart | BlockEnd | Usage | Finish | UnknownChunk | Reclassify
