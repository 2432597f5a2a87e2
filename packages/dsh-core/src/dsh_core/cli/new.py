"""`dsh-plugins new`."""

import re
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from dsh_core import __version__
from dsh_core.model.errors import InputError
from dsh_core.runtime.plugins.discovery import CORE, ENTRY_POINT_GROUP

_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_MAX_NAME = 48
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "src/$module/__init__.py",
    "test_plugin.py": "tests/test_plugin.py",
}


@click.command("new")
@click.argument("name")
def new_command(name: str) -> None:
    """Write a working plugin package, with a test, into the new folder dsh-NAME."""
    if not _NAME.fullmatch(name) or len(name) > _MAX_NAME or name in (CORE, f"dsh-{CORE}"):
        raise InputError(
            f"{name!r} cannot name a plugin: use up to {_MAX_NAME} lower-case letters, digits "
            f"and hyphens, such as tidy-words, and not {CORE}"
        )
    folder = Path(name if name.startswith("dsh-") else f"dsh-{name}")
    major, minor, *_ = __version__.split(".")
    values = {
        "name": name,
        "distribution": folder.name,
        "module": folder.name.replace("-", "_"),
        "core_versions": f">={major}.{minor},<{major}.{int(minor) + 1}",
    }
    if folder.exists():
        raise InputError(f"{folder} already exists; choose another name or move it away")
    for source, target in _FILES.items():
        template = files("dsh_core.cli").joinpath("new_plugin", f"{source}.in").read_text("utf-8")
        path = folder / Template(target).substitute(values)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(template).substitute(values), "utf-8")
    if entry_points(group=ENTRY_POINT_GROUP, name=name):
        click.echo(f"Warning: installing it would displace the installed plugin {name}.", err=True)
    click.echo(f"Wrote {folder}. In the environment that has dsh-core:\n")
    click.echo(f"  pip install -e ./{folder} pytest\n  pytest {folder}\n  dsh-plugins list")
