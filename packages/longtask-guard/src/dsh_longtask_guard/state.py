"""What the plugin remembers of a session."""

from dataclasses import dataclass, field
from typing import TypeAlias

from dsh_core import Context, input_cost
from dsh_longtask_guard.settings import GuardSettings


@dataclass
class Bill:
    """Characters of history over all steps, and those that a prompt cache would have held."""

    sent: int = 0
    cached: int = 0

    def add(self, sent: int, cached: int) -> None:
        self.sent += sent
        self.cached += cached

    def cost(self, cached_price: float) -> float:
        return input_cost(self.sent, self.cached, cached_price)


@dataclass
class GuardState:
    actual: Bill = field(default_factory=Bill)
    plain: Bill = field(default_factory=Bill)
    """Had nothing been moved out."""
    cache_breaks: int = 0
    last_length: int = 0
    """Messages in the last step's request."""
    last_message: str = ""
    """The id of the newest of them."""
    last_size: int = 0
    last_saving: int = 0
    batches: int = 0
    last_batch_time: float = 0
    last_batch_size: int = 0
    cooldown_from: str | None = None
    """The id of the newest message when a batch was last tried."""
    offered: bool = False
    """The last step offered the model the tool that reads stubs back."""
    asked: bool = False
    """A tool call asked for a batch."""
    obstacle: str = ""
    """Why old text stays in the request, as a key of `texts.OBSTACLES`."""
    empty_turns: int = 0
    rescues: int = 0


GuardContext: TypeAlias = Context[GuardSettings, GuardState]
