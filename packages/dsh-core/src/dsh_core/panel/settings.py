"""Settings as the interface shows and changes them, made from the plugins' models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2s
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from dsh_core.api.settings import RoutePattern, Settings
from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json, dump_json
from dsh_core.model.phrase import Phrase
from dsh_core.model.requests import Route
from dsh_core.model.text import clip
from dsh_core.panel.inputs import inputs_of
from dsh_core.runtime.host import Host
from dsh_core.runtime.settings.layers import Resolved
from dsh_core.runtime.settings.values import about_field, display_key
from dsh_core.storage.database import StoreError
from dsh_core.storage.overrides import scope_of

_NONE_CHOSEN = Words("Does nothing yet: “{label}” is empty.", "尚未起作用：“{label}”为空。")
_NOT_CHOSEN = Words(
    "Does nothing here: {route} is not in “{label}”.", "在此不起作用：“{label}”中没有 {route}。"
)
_CHANGED_ELSEWHERE = Words(
    "{name} has been changed elsewhere, to {value}, so nothing was saved.",
    "{name} 已在别处改为 {value}，因此没有保存。",
)


class StaleError(InputError):
    """A page would overwrite a value that it has not shown."""


class Scope(NamedTuple):
    """Whose settings: one session's, one provider's, or with neither, everyone's."""

    session: str | None = None
    provider: str | None = None
    route: Route | None = None
    """Of the session's next step, if its agent has said. Otherwise the last one counts."""

    @property
    def name(self) -> str:
        return scope_of(session=self.session, provider=self.provider)

    def resolve(self, host: Host) -> Resolved:
        provider = self.route.provider if self.route else self.provider
        return host.resolve(session=self.session, provider=provider)


def settings_view(
    host: Host, scope: Scope, live_routes: Sequence[Route] | None, language: str
) -> Json:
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
        idle = _why_idle(resolved.values[namespace], scope)
        for name, field in fields.items():
            field["saved"] = name in saved.get(namespace, ())
        sections.append(
            {
                "name": namespace,
                "version": plugin and plugin.version,
                "about": plugin and plugin.spec.about,
                "idle": idle and idle.say(language),
                "fields": list(fields.values()),
            }
        )
    return {
        "sections": sections,
        "saved": _still_known(host, saved),
        "inactive": [{"name": plugin.name, "reason": plugin.reason} for plugin in host.inactive],
        "problems": [problem.say(language) for problem in resolved.problems],
        "route": scope.route,
        "stamp": _view_stamp(resolved, scope),
        "routes": routes,
        "routesAreLive": live_routes is not None,
        "providers": sorted(providers),
    }


def badge(host: Host, scope: Scope, language: str) -> Json:
    """Cheap enough to poll. `stamp` changes whenever the settings' view would."""
    resolved = scope.resolve(host)
    broken = [f"{plugin.name}: {plugin.reason}" for plugin in host.inactive if plugin.broken]
    return {
        "rules": active_rules(resolved, scope),
        "problems": [problem.say(language) for problem in resolved.problems] + broken,
        "stamp": _view_stamp(resolved, scope),
    }


def fields_of(host: Host, resolved: Resolved, namespace: str) -> dict[str, Json]:
    model = host.settings.models[namespace]
    inputs, values = inputs_of(model), resolved.values[namespace]
    fields = {}
    for name, info in model.model_fields.items():
        about = about_field(model, name)
        value = _as_json(getattr(values, name))
        fields[name] = {
            "key": display_key(name),
            "label": about.label,
            "help": about.help,
            "parent": about.parent and display_key(about.parent),
            "rule": about.rule,
            "perProvider": about.per_provider,
            "selects": about.selects,
            "input": inputs[name],
            "value": value,
            "stamp": _stamp(resolved.key_of(namespace, name), value),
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


def _still_known(host: Host, saved: dict[str, Json]) -> dict[str, Json]:
    """The saved values that could be saved again, to undo a reset."""
    return {
        namespace: {name: v for name, v in saved[namespace].items() if name in model.model_fields}
        for namespace, model in host.settings.models.items()
        if namespace in saved
    }


def _values(resolved: Resolved) -> Json:
    return {
        resolved.key_of(namespace, name): _as_json(getattr(values, name))
        for namespace, values in resolved.values.items()
        for name in type(values).model_fields
    }


def _stamp(*parts: object) -> str:
    return blake2s(dump_json(parts), digest_size=6).hexdigest()


def _view_stamp(resolved: Resolved, scope: Scope) -> str:
    return _stamp(_values(resolved), resolved.origins, resolved.problems, scope.route)


def _why_idle(values: BaseModel, scope: Scope) -> Phrase | None:
    """Why a plugin does nothing although it is enabled."""
    for name in type(values).model_fields:
        about, chosen = about_field(type(values), name), getattr(values, name)
        if not about.selects:
            continue
        if not chosen:
            return _NONE_CHOSEN.fill(label=about.label.fill())
        patterns = [entry for entry in chosen if isinstance(entry, RoutePattern)]
        if patterns and scope.route and not any(p.matches(scope.route) for p in patterns):
            return _NOT_CHOSEN.fill(route=scope.route, label=about.label.fill())
    return None


def active_rules(resolved: Resolved, scope: Scope) -> int:
    """The number on the badge."""
    return sum(
        about_field(type(values), name).rule and bool(getattr(values, name))
        for values in resolved.values.values()
        if isinstance(values, Settings) and values.enabled and not _why_idle(values, scope)
        for name in type(values).model_fields
    )


@contextmanager
def only_if_seen(host: Host, scope: Scope, seen: str | None) -> Iterator[None]:
    """Takes back a change that replaces a value whose stamp is not in `seen`.

    A page sends the stamps of the values that it shows. A script sends none, and is not checked.
    """
    with host.store.database.transaction():
        before = _values(scope.resolve(host))
        yield
        after = _values(scope.resolve(host))
        for name, value in before.items():
            if seen is not None and value != after[name] and _stamp(name, value) not in seen:
                shown = clip(dump_json(value).decode(), 200)
                raise StaleError(_CHANGED_ELSEWHERE.fill(name=name, value=shown))


def reset_settings(host: Host, scope: Scope, name: str | None) -> None:
    """Remove what the scope saved for `NAMESPACE.KEY`, for a namespace, or for everything."""
    if name is None or name in host.settings.models:
        host.store.overrides.remove(scope.name, name)
    else:
        host.store.overrides.remove(scope.name, *host.settings.locate(name))
