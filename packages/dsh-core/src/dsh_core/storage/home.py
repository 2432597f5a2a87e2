"""Where DSH and the plugins keep their files."""

import os
from contextlib import suppress
from pathlib import Path

from dsh_core.storage.database import STORE_NAME


def dsh_home() -> Path:
    """DSH's own folder: `DSH_HOME`, or `~/.dsh`."""
    return Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()


def plugins_home() -> Path:
    chosen = os.environ.get("DSH_PLUGINS_HOME")
    return Path(chosen).expanduser().absolute() if chosen else dsh_home() / "dsh-plugins"


def size_of_home(home: Path) -> int:
    """The bytes of the store, its log and the sessions' files."""
    size = 0
    for path in (*home.glob(f"{STORE_NAME}*"), *home.glob("files/**/*")):
        with suppress(OSError):  # Another process has just removed it.
            size += path.stat().st_size if path.is_file() else 0
    return size


def is_profile_folder(path: Path) -> bool:
    """DSH's desktop app starts sessions in its own configuration folder, which is no project."""
    profile = os.environ.get("DSH_PROFILE_DIR")
    return bool(profile and Path(profile).resolve() == path.resolve())
