"""What a reader is, and how a recorded session is named."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from dsh_core.frontends.replay.playback import Recording
from dsh_core.model.jsonio import Json


@dataclass(frozen=True)
class Log:
    """Where one session is recorded."""

    path: Path
    changed: float
    """In Unix seconds."""
    size: int
    """Roughly, in bytes."""
    stamp: str
    """Differs after any change."""
    session: str = ""
    """Set where the path holds many sessions."""

    def __str__(self) -> str:
        return f"{self.path} ({self.session})" if self.session else str(self.path)


@dataclass(frozen=True)
class Reader:
    name: str
    """As `--agent` takes it."""
    agent: str
    """As people know it."""
    next_command: str
    """What puts the plugins to work for this agent."""
    sniff: Callable[[Json], bool]
    """Whether one of a file's first rows shows it to be this agent's."""
    home: Callable[[], Path]
    """The agent's own folder on this machine."""
    places: Callable[[Path], Iterable[Path]]
    """Given that, the folders and files in which it keeps its sessions."""
    read: Callable[[Log], Recording]


def log_in_file(path: Path) -> Log:
    status = path.stat()
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Log(path, status.st_mtime, status.st_size, stamp)


def folder_from(variable: str, usual: str | Path) -> Path:
    """The folder that an environment variable names, or else the usual one."""
    return Path(os.environ.get(variable) or usual).expanduser()
