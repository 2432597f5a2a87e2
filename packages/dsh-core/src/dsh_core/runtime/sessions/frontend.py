"""What a frontend tells the runtime about itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Frontend:
    """How a frontend differs from a plain loop in the user's own process."""

    name: str = "library"
    workspace: bool = True
    """Archives may be written under the session's directory, where the model can open them."""
    injects: bool = True
    """Injected messages enter the history. In a replay they are only reported."""
    continues: bool = True
    """It takes another step when a plugin asks for one."""
    sends_requests: bool = True
    """False for a replay, whose events need not be saved before a request is shortened."""
    stops: bool = True
    """A `Stop` ends the turn. In a replay it is only reported."""
    keeps_everything: bool = False
    """The client's history also holds injected messages and the calls of plugins' tools.

    Nothing is then hidden from it. It answers those calls through `Run.call_tool`, and each reply
    reaches the session with the next `add` or `sync`.
    """
    closes_cut_calls: bool = False
    """A call's `BlockEnd` may close JSON that was cut, so what it adds is not the model's."""
    autosave: bool = True
    """Save at every boundary. Without it the frontend calls `Session.save` itself."""
    live_settings: bool = True
    """Read the settings at every step. A replay sees one set throughout."""
    hook_seconds: float | None = None
    """A deadline for each tool and hook, other than `quick_hooks`. Passing it is a fault."""
    stage_seconds: float | None = None
    """The same for each chunk that a stage is fed, unless its plugin has `quick_stages`."""
    clock: Callable[[], float] = time.time
