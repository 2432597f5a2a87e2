"""A recorded conversation, whichever agent wrote it down."""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from dsh_core.model.chunks import FinishKind
from dsh_core.model.messages import Message
from dsh_core.model.model_info import TokenUsage
from dsh_core.model.requests import NO_ROUTE, Route, ToolSchema

LAST_SECOND = 253_370_764_800
"""The year 9999, after which no date can be shown."""
MOST_TOKENS = 1 << 40


class Said(Struct, eq=False):
    """A message. The fields after `time` are those of a reply."""

    message: Message
    time: float | None = None
    """In Unix seconds."""
    route: Route = NO_ROUTE
    usage: TokenUsage | None = None
    finish: FinishKind | None = None
    """None for a reply that the model ended itself."""
    identity: str = ""
    """The same in each log that holds a copy of this reply, and in no other."""


class Compacted(Struct):
    """A summary took the place of the history, less the system prompt."""

    summary: str
    time: float | None = None
    usage: TokenUsage | None = None
    kept_from: Said | None = None
    """The first of the newest messages, which stayed as they were."""
    keeps_task: bool = False
    """What came before the first reply stayed too."""


class Cleared(Struct):
    """The agent put a placeholder in the place of old results."""

    call_ids: frozenset[str]
    time: float | None = None


class Interrupted(Struct):
    """The person or an error ended the turn."""

    time: float | None = None


Entry: TypeAlias = Said | Compacted | Cleared | Interrupted


class Transcript(Struct):
    entries: Sequence[Entry]
    tools: tuple[ToolSchema, ...] = ()
    """Those that are known to have been offered. Any that was called was offered too."""
    long_cache: bool = False
    """The client asked for the one-hour prompt cache."""
    inherited: int = 0
    """How many of the first replies the log itself marks as copied from another."""
