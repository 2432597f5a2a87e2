"""The settings that a session ran with, kept so that it is later reviewed as it was."""

from dataclasses import replace
from enum import Enum
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from dsh_core.api.settings import RoutePattern
from dsh_core.model.jsonio import Json
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.settings.layers import Resolved

SETTINGS_RECORD = "settings"
_HARMLESS = (bool, int, float, type(None), Enum, RoutePattern)


def settings_to_keep(resolved: Resolved) -> dict[str, Json]:
    """By namespace, what is not at its default.

    Of the shared settings only this run's own count, so that prices added later apply.
    """
    kept = {}
    for namespace, values in resolved.values.items():
        model: type = type(values)
        names = {
            name
            for name, origin in resolved.origins[namespace].items()
            if (origin == "this run" if namespace == CORE else origin != "default")
        }
        if names := names & _keepable(model):
            kept[namespace] = values.model_dump(mode="json", include=names)
    return kept


def as_it_ran(today: Resolved, kept: dict[str, Json]) -> Resolved:
    """`today`, with what `settings_to_keep` gave. What was not kept stays as it is today."""
    values = {}
    for namespace, current in today.values.items():
        model: type = type(current)
        replaced = frozenset() if namespace == CORE else _keepable(model)
        fields = {name: value for name, value in current if name not in replaced}
        try:
            values[namespace] = current.model_validate(fields | kept.get(namespace, {}))
        except ValidationError:  # Another version of the plugin took them.
            values[namespace] = current
    return replace(today, values=values)


@cache
def _keepable(model: type[BaseModel]) -> frozenset[str]:
    """Free text is never kept, since it may be a key."""
    fields = model.model_fields.items()
    return frozenset(name for name, field in fields if _is_harmless(field.annotation))


def _is_harmless(kind: Any) -> bool:
    origin = get_origin(kind)
    if origin is Literal or kind is Ellipsis:
        return True
    if origin is Annotated:
        return _is_harmless(get_args(kind)[0])
    if origin:
        return all(map(_is_harmless, get_args(kind)))
    return isinstance(kind, type) and issubclass(kind, _HARMLESS)
