"""What a frontend tells the runtime about itself."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Frontend:
    name: str = "library"
    workspace: bool = True
    """Archives may be written under the session's directory, where the model can open them."""
    injects: bool = True
    """Injected messages enter the history. In a replay they are only reported."""
    continues: bool = True
    """It takes another step when a plugin asks for one."""
    autosave: bool = True
    """Save at every boundary. Without it the frontend calls `Session.save` itself."""
    live_settings: bool = True
    """Read the settings at every step. A replay sees one set throughout."""
    clock: Callable[[], float] = time.time
