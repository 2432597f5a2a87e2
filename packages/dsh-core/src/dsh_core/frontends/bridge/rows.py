"""The plugin rows that a DSH profile would load, as far as its files tell."""

from pathlib import Path
from typing import Any

from dsh_core.frontends.bridge.install import patch_path
from dsh_core.frontends.bridge.patch_file import PatchFile, inserts
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json


def enabled_rows(dsh_home: Path, profile: str | None) -> dict[str, str]:
    """Module names by row id. DSH's own bundles are inside its binary, and are not listed."""
    rows: dict[str, dict[str, Any]] = {}
    for patch in _patches(dsh_home, profile):
        if "insert" in patch:
            rows |= {str(row.get("id", row.get("name"))): row for row in inserts(patch)}
        elif "disabled" in patch and str(patch.get("id")) in rows:
            rows[str(patch["id"])]["disabled"] = patch["disabled"]
    return {
        row_id: str(row.get("name"))
        for row_id, row in rows.items()
        if str(row.get("disabled")).lower() != "true"
    }


def is_disabled(dsh_home: Path, profile: str | None, row_id: str) -> bool:
    """Whether a patch turns off one of DSH's own rows."""
    patches = (patch for patch in _patches(dsh_home, profile) if patch.get("id") == row_id)
    values = [patch["disabled"] for patch in patches if "disabled" in patch]
    return bool(values) and str(values[-1]).lower() == "true"


def _patches(dsh_home: Path, profile: str | None) -> list[dict[str, Any]]:
    """In the order in which DSH applies them."""
    paths = [patch_path(dsh_home, None)]
    if profile is not None:
        own = patch_path(dsh_home, profile)
        paths = [*_bundle_patches(own.parent), own, *paths]
    return [patch for path in paths for patch in PatchFile(path).patches]


def _bundle_patches(profile: Path) -> list[Path]:
    folders = (profile / "node_modules" / name for name in _listed(profile, "profile", "bundles"))
    return [folder / name for folder in folders for name in _listed(folder, "bundle", "patch")]


def _listed(folder: Path, section: str, key: str) -> list[str]:
    """The text or texts at `dsh.<section>.<key>` in a package.json."""
    path = folder / "package.json"
    try:
        value = load_json(path.read_bytes())["dsh"][section][key]
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError):
        return []
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]
