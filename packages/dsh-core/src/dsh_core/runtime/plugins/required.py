"""Remembers which installed plugins are required, since a broken one cannot say so itself."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dsh_core.model.errors import InputError
from dsh_core.runtime.plugins.discovery import Inactive, Plugin

REQUIRED_FOLDER = "required"
"""In the home. It has an empty file for each such plugin."""


class RequiredPluginError(InputError):
    """A required plugin did not load, so no session may run."""


def remember_required(home: Path, plugins: Iterable[Plugin]) -> None:
    for plugin in plugins:
        marker = home / REQUIRED_FOLDER / plugin.name
        with suppress(OSError):  # A home that cannot be written is reported by the first save.
            if plugin.spec.required:
                home.mkdir(mode=0o700, parents=True, exist_ok=True)
                marker.parent.mkdir(exist_ok=True)
                marker.touch()
            else:
                marker.unlink(missing_ok=True)


def is_required(home: Path, plugin: Inactive) -> bool:
    """Whether a plugin that did not load says that it is required, or said so when it last did."""
    return plugin.required or (home / REQUIRED_FOLDER / plugin.name).is_file()


def check_required(home: Path, inactive: Iterable[Inactive]) -> None:
    """Raises `RequiredPluginError`. Uninstalling or disabling a plugin is the user's own choice."""
    for plugin in inactive:
        if plugin.broken and is_required(home, plugin):
            raise RequiredPluginError(
                f"{plugin.name} is required, and did not load ({plugin.reason}); mend it, or go "
                f"on without it by setting DSH_PLUGINS_DISABLE={plugin.name}"
            )
