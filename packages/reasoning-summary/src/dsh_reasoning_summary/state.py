"""What the plugin keeps of a session. It survives a restart."""

from dataclasses import dataclass, field


@dataclass
class State:
    route: tuple[str, str] | None = None
    """The newest step's provider and model."""
    admitted: bool = False
    """The newest step is asked for a summary."""
    calls: list[str] = field(default_factory=list)
    """The ids of the calls that the newest step made."""
    proven_at: int | None = None
    """When `route` last completed a tool step, in milliseconds."""
    suppressed: bool = False
    """After a spin, until a tool step completes."""
    misses: int = 0
    """Tool steps in a row without a complete summary."""
    turn: int = 0
    continuations: int = 0
    """In `turn`."""
    counts: dict[str, int] = field(default_factory=dict)
    """How often each thing has happened, for the review."""

    def count(self, what: str) -> None:
        self.counts[what] = self.counts.get(what, 0) + 1
