"""Where DSH and the plugins keep their files."""

import os
from pathlib import Path


def dsh_home() -> Path:
    """DSH's own folder: `DSH_HOME`, or `~/.dsh`."""
    return Path(os.environ.get("DSH_HOME") or "~/.dsh").expanduser().absolute()


def plugins_home() -> Path:
    chosen = os.environ.get("DSH_PLUGINS_HOME")
    return Path(chosen).expanduser().absolute() if chosen else dsh_home() / "dsh-plugins"


def is_profile_folder(path: Path) -> bool:
    """DSH's desktop app starts sessions in its own configuration folder, which is no project."""
    profile = os.environ.get("DSH_PROFILE_DIR")
    return bool(profile and Path(profile).resolve() == path.resolve())
