"""Puts the bridge into a DSH home, and takes it out again."""

import os
import shutil
import sys
from pathlib import Path

from dsh_core.frontends.bridge.patch_file import PATCH_NAME, PatchFile
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json

ROW_ID = "dsh-plugins"
LINK_NAME = "link.json"
LINK_FORMAT = 1
_SOURCE = Path(__file__).with_name("js")


def bridge_folder(home: Path) -> Path:
    """DSH loads this copy, so that it still starts when the Python environment is gone."""
    return home / "bridge"


def bridge_files() -> dict[str, bytes]:
    """This release's JavaScript. The manifest is last: DSH does not start if it names no file."""
    paths = sorted(_SOURCE.iterdir(), key=lambda path: (path.name == "package.json", path.name))
    return {path.name: path.read_bytes() for path in paths if path.is_file()}


def patch_path(dsh_home: Path, profile: str | None) -> Path:
    """One profile's patch file, or the one for every profile."""
    if profile is None:
        return dsh_home / PATCH_NAME
    if profile in ("", ".", "..", "node_modules") or any(c in profile for c in "/\\:\0"):
        raise InputError(f"{profile!r} cannot be the name of a DSH profile")
    return dsh_home / "profiles" / profile / PATCH_NAME


def linked_files(dsh_home: Path) -> dict[str | None, PatchFile]:
    """The patch files that hold our row, by profile. One that does not name it is left unparsed."""
    paths: dict[str | None, Path] = {None: patch_path(dsh_home, None)}
    paths |= {path.parent.name: path for path in sorted(dsh_home.glob(f"profiles/*/{PATCH_NAME}"))}
    named = {k: p for k, p in paths.items() if p.is_file() and ROW_ID.encode() in p.read_bytes()}
    files = {profile: PatchFile(path) for profile, path in named.items()}
    return {profile: file for profile, file in files.items() if file.inserted(ROW_ID)}


def link(dsh_home: Path, home: Path, profile: str | None = None) -> list[str | None]:
    """Returns the profiles that are now linked, where None is all of them."""
    folder = bridge_folder(home)
    module = str(folder / "index.mjs")
    target, files = patch_path(dsh_home, profile), linked_files(dsh_home)
    if None not in files and profile not in files:
        files[profile] = PatchFile(target)
        files[profile].add(ROW_ID, module)
    # A row for all profiles replaces the others, or DSH would load the bridge twice.
    profiles: list[str | None] = [None] if None in files else list(files)
    for name, file in files.items():
        if name not in profiles:
            file.remove(ROW_ID)
        elif file.inserted(ROW_ID)[0].get("name") != module:
            file.rename(ROW_ID, module)

    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    record = dump_json({"format": LINK_FORMAT, "python": sys.executable})
    contents = {LINK_NAME: record} | bridge_files()
    for name, content in contents.items():
        _write(folder / name, content)
    for path in folder.iterdir():
        if path.is_file() and path.name not in contents:
            path.unlink()
    for name in sorted(files, key=lambda name: name in profiles):
        _save(files[name])
    return profiles


def unlink(dsh_home: Path, home: Path) -> list[Path]:
    """Returns the patch files that changed. Settings and stored sessions stay."""
    files = linked_files(dsh_home).values()
    for file in files:
        file.remove(ROW_ID)
    for file in files:
        _save(file)
    if (bridge_folder(home) / LINK_NAME).exists():
        shutil.rmtree(bridge_folder(home))
    return [file.path for file in files]


def _save(file: PatchFile) -> None:
    if file.content or file.path.is_symlink():
        _write(file.path, file.content or b"[]\n")
    else:
        file.path.unlink()


def _write(path: Path, content: bytes) -> None:
    """All at once, as a running DSH watches these files. A link and the file's mode stay."""
    path = path.resolve()
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(0o600)
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
