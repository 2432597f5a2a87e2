"""Settings as the interface shows and changes them, made from the plugins' models."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from dsh_core.api.settings import Settings
from dsh_core.model.jsonio import Json
from dsh_core.model.requests import Route
from dsh_core.panel.inputs import inputs_of
from dsh_core.runtime.host import Host
from dsh_core.runtime.settings.layers import Resolved
from dsh_core.runtime.settings.values import about_field, display_key
from dsh_core.storage.database import StoreError
from dsh_core.storage.overrides import scope_of


class Scope(NamedTuple):
    """Whose settings: one session's, one provider's, or with neither, everyone's."""

    session: str | None = None
    provider: str | None = None

    @property
    def name(self) -> str:
        return scope_of(session=self.session, provider=self.provider)

    def resolve(self, host: Host) -> Resolved:
        return host.resolve(session=self.session, provider=self.provider)


def settings_view(host: Host, scope: Scope, live_routes: Sequence[Route] | None) -> Json:
    """`live_routes` is DSH's model list. Without one, the routes seen so far are offered."""
    resolved = scope.resolve(host)
    saved: dict[str, Json] = {}
    seen: list[Route] = []
    scopes: list[str] = []
    with suppress(StoreError):  # `resolved` already says so.
        if host.store.exists:
            saved = host.store.overrides.read([scope.name]).get(scope.name, {})
            seen, scopes = host.store.sessions.routes(), host.store.overrides.scopes()
    routes = seen if live_routes is None else live_routes
    providers = {route.provider for route in (*routes, *seen)}
    providers |= {name.partition(":")[2] for name in scopes if name.startswith("provider:")}
    plugins = {plugin.name: plugin for plugin in host.plugins}
    sections = []
    for namespace in sorted(host.settings.models, key=lambda name: name not in plugins):
        plugin = plugins.get(namespace)
        fields = fields_of(host, resolved, namespace)
        for name, field in fields.items():
            field["saved"] = name in saved.get(namespace, ())
        sections.append(
            {
                "name": namespace,
                "version": plugin and plugin.version,
                "about": plugin and plugin.spec.about,
                "fields": list(fields.values()),
            }
        )
    return {
        "sections": sections,
        "inactive": [{"name": plugin.name, "reason": plugin.reason} for plugin in host.inactive],
        "problems": [*resolved.errors, *resolved.warnings],
        "routes": routes,
        "routesAreLive": live_routes is not None,
        "providers": sorted(providers),
    }


def fields_of(host: Host, resolved: Resolved, namespace: str) -> dict[str, Json]:
    model = host.settings.models[namespace]
    inputs, values = inputs_of(model), resolved.values[namespace]
    fields = {}
    for name, info in model.model_fields.items():
        about = about_field(model, name)
        fields[name] = {
            "key": display_key(name),
            "label": about.label,
            "help": about.help,
            "parent": about.parent and display_key(about.parent),
            "rule": about.rule,
            "perProvider": about.per_provider,
            "input": inputs[name],
            "value": _as_json(getattr(values, name)),
            "default": _as_json(info.get_default(call_default_factory=True, validated_data={})),
            "origin": resolved.origins[namespace][name],
        }
    return fields


def _as_json(value: Any) -> Any:
    # Before 2.14, pydantic cannot serialize a nested model whose build was deferred.
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, BaseModel):
            item.model_rebuild()
    return to_jsonable_python(value, serialize_unknown=True, inf_nan_mode="strings")


def active_rules(resolved: Resolved) -> int:
    """The number on the badge."""
    return sum(
        about_field(type(values), name).rule and bool(getattr(values, name))
        for values in resolved.values.values()
        if isinstance(values, Settings) and values.enabled
        for name in type(values).model_fields
    )


def reset_settings(host: Host, scope: Scope, name: str | None) -> None:
    """Remove what the scope saved for `NAMESPACE.KEY`, for a namespace, or for everything."""
    if name is None or name in host.settings.models:
        host.store.overrides.remove(scope.name, name)
    else:
        host.store.overrides.remove(scope.name, *host.settings.locate(name))
