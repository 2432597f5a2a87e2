"""Reads the settings of the JavaScript plugins that ours replace."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import load_json
from dsh_core.model.settings_bytes import read_settings_bytes
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, Plugin, describe
from dsh_core.runtime.settings.spelling import find_name
from dsh_core.runtime.settings.values import checked_value
from dsh_core.storage.overrides import GLOBAL
from dsh_core.storage.settings_file import COMPUTED, parse_yaml

_Section = tuple[Plugin, str, Any]
"""A plugin, a scope, and what the file holds for them."""


class Imported(NamedTuple):
    scope: str
    namespace: str
    field: str
    value: Any


def read_original_settings(
    path: Path, plugins: Sequence[Plugin]
) -> tuple[list[Imported], list[str]]:
    """The values that differ from the originals' defaults, and notes on what was skipped."""
    replacing = {plugin.name: plugin for plugin in plugins if plugin.spec.original}
    found, skipped = [], []
    for plugin, scope, values in _sections(path, replacing):
        if not isinstance(values, Mapping):
            raise InputError(f"{path}: the settings of {plugin.name} are not a mapping")
        model = plugin.spec.settings
        defaults = plugin.spec.original.defaults if plugin.spec.original else {}
        for key, value in values.items():
            default = defaults.get(find_name(key, defaults) or "")
            if value is None or value == default:
                continue
            if value is COMPUTED:
                skipped.append(f"{plugin.name}.{key}: DSH computes its value")
            elif (field := find_name(key, model.model_fields)) is None:
                skipped.append(f"{plugin.name}.{key}: there is no such setting here")
            else:
                try:
                    value = checked_value(model, plugin.name, field, value)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from None
                if value != default:
                    found.append(Imported(scope, plugin.name, field, value))
    return found, skipped


def _sections(path: Path, plugins: Mapping[str, Plugin]) -> list[_Section]:
    data = read_settings_bytes(path)
    if path.suffix.lower() == ".json":
        return _state_file(path, data, plugins)
    document = parse_yaml(data, str(path), dsh_tags=True)
    named: dict[str, Any] = {}
    if isinstance(document, list):
        ids: dict[str, str] = {}
        for row in _patch_rows(document):
            row_id = str(row.get("id"))
            name = ids.get(row_id) or _named_in(f"{row_id} {row.get('name')}", plugins)
            if name:
                ids[row_id] = name
                # As in DSH, a later row's config replaces an earlier one's whole.
                named[name] = row.get("config", named.get(name))
    elif isinstance(document, dict):
        named = {n: values for key, values in document.items() if (n := _named_in(key, plugins))}
    if not named:
        known = ", ".join(plugins) or "none is installed"
        raise InputError(f"{path}: holds no settings of a plugin that can be imported ({known})")
    return [(plugins[name], GLOBAL, values or {}) for name, values in named.items()]


def _state_file(path: Path, data: bytes, plugins: Mapping[str, Plugin]) -> list[_Section]:
    readers = {
        name: plugin.spec.original.read_state_file
        for name, plugin in plugins.items()
        if plugin.spec.original and plugin.spec.original.read_state_file
    }
    if (name := _named_in(path.stem, readers)) is None:
        known = " or ".join(f"{name}.json" for name in readers) or "a plugin that is installed"
        raise InputError(f"{path}: the name must say whose settings these are: {known}")
    try:
        if not isinstance(document := load_json(data), dict):
            raise InputError("expected a JSON object")
        return [(plugins[name], *section) for section in readers[name](document).items()]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PLUGIN_ERRORS as error:
        raise InputError(f"{path}: not as {name} writes it ({describe(error)})") from None


def _patch_rows(rows: list[Any]) -> Iterator[dict[str, Any]]:
    for row in rows:
        if isinstance(row, dict):
            inserted = row.get("insert")
            yield from _patch_rows(inserted) if isinstance(inserted, list) else [row]


def _named_in(text: object, names: Mapping[str, object]) -> str | None:
    """The plugin that a row id, package name or file name such as `@x/dsh-NAME` refers to."""
    words = re.split(r"[^\w-]+", str(text).lower().replace("_", "-"))
    return next((n for n in names if n in words or f"dsh-{n}" in words), None)
