"""Merges the layers of settings, and remembers where each value came from.

defaults < settings.yaml < saved < environment < provider < parent sessions < session < this run
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dsh_core.api.words import Language, Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.phrase import Phrase
from dsh_core.model.settings_bytes import read_settings_bytes
from dsh_core.runtime.plugins.discovery import CORE, PLUGIN_ERRORS, describe
from dsh_core.runtime.settings.expectations import reason
from dsh_core.runtime.settings.spelling import did_you_mean, find_name, nearest_name, nearest_or_all
from dsh_core.runtime.settings.values import (
    checked_value,
    display_key,
    environment_values,
    parse_value,
    unknown_key,
)
from dsh_core.storage.database import StoreError
from dsh_core.storage.overrides import GLOBAL, scope_of
from dsh_core.storage.settings_file import SETTINGS_NAME, parse_yaml
from dsh_core.storage.store import Store

MAX_PARENTS = 8
_CACHED_RESULTS = 64
_AT = Words("{place}: {problem}", "{place}：{problem}")
_NOT_APPLIED = Words("saved settings are not applied: {error}", "已保存的设置未生效：{error}")
_NOT_ACTIVE = Words("no active plugin is named {name}{hint}", "没有名为 {name} 的已加载插件{hint}")
_NOT_INSTALLED = Words(
    "no installed plugin is named {name}{hint}", "没有安装名为 {name} 的插件{hint}"
)
_NO_NAMESPACE = Words(
    "unknown key {key} (write NAMESPACE.KEY){hint}", "没有 {key} 这项设置（请写成 插件名.键）{hint}"
)
_NO_VALUE = Words("expected NAMESPACE.KEY=VALUE, not {text}", "应写成 插件名.键=值，而不是 {text}")
_DEFAULTS_USED = Words("{clash}; its defaults are used", "{clash}；已改用默认值")
_TWICE = Words("{key} is given twice, in two spellings", "{key} 以两种写法出现了两次")
_NO_SECTIONS = Words("expected one mapping of settings per plugin", "每个插件应有一组键和值")
_NO_MAPPING = Words("{name} must be a mapping of keys to values", "{name} 之下应是键和值")


@dataclass
class Resolved:
    """Every namespace's settings for one provider and session."""

    values: dict[str, Any] = field(default_factory=dict)
    """A settings model by namespace."""
    origins: dict[str, dict[str, str]] = field(default_factory=dict)
    """By namespace and field: `default`, `settings.yaml`, `saved`, `environment`, `provider:ID`,
    `parent:ID`, `session:ID` or `this run`."""
    wrong: list[Phrase] = field(default_factory=list)
    """Wrong values. The last good ones stand in for them."""
    clashes: dict[str, Phrase] = field(default_factory=dict)
    """By namespace, why values that are each right are wrong together."""
    unreadable: set[str] = field(default_factory=set)
    """The namespaces in which a wrong value has no last good one to stand in for it."""
    ignored: list[Phrase] = field(default_factory=list)
    """What was left out, such as an unknown key."""
    language: Language = "en"

    @property
    def errors(self) -> list[str]:
        """`wrong`, in English."""
        return [problem.say("en") for problem in self.wrong]

    @property
    def warnings(self) -> list[str]:
        """`ignored`, in English."""
        return [problem.say("en") for problem in self.ignored]

    @property
    def problems(self) -> list[Phrase]:
        """All that the user should hear of."""
        return self.wrong + self.ignored

    def field_named(self, namespace: str, written: str) -> str | None:
        """The field that `written` spells, in camelCase or snake_case."""
        return find_name(written, type(self.values[namespace]).model_fields)

    def key_of(self, namespace: str, field: str) -> str:
        """A setting as people write it."""
        return f"{namespace}.{display_key(field)}"

    def checked(self) -> "Resolved":
        """For commands, which should stop at a wrong value where a running agent goes on."""
        if self.errors:
            raise InputError("\n".join(self.errors))
        return self


class SettingsLayers:
    def __init__(
        self, home: Path, store: Store, models: Mapping[str, type[BaseModel]], absent: Sequence[str]
    ) -> None:
        self.path = home / SETTINGS_NAME
        self.models = models
        self.page_language: Language | None = None
        """Of DSH's web page, once one is open."""
        self._store = store
        self._absent = absent
        self._last_data: bytes | None = None
        self._good_document: Any = None
        self._good_in_file: dict[tuple[str, str], Any] = {}
        self._results: dict[str, Resolved] = {}

    def resolve(
        self,
        *,
        provider: str | None = None,
        sessions: Sequence[str] = (),
        parents: Sequence[str] = (),
        given: Sequence[Mapping[str, Any] | None] = (),
    ) -> Resolved:
        """Read every layer afresh. In `sessions`, `parents` and `given`, later entries win."""
        scoped = {scope_of(provider=provider): f"provider:{provider}"} if provider else {}
        scoped |= {scope_of(session=id_): f"parent:{id_}" for id_ in parents}
        scoped |= {scope_of(session=id_): f"session:{id_}" for id_ in sessions}
        result = Resolved()
        data, saved = None, {}
        try:
            data = read_settings_bytes(self.path)
        except InputError as error:
            result.wrong.append(error.phrase)
        try:
            saved = self._store.overrides.read([GLOBAL, *scoped]) if self._store.exists else {}
        except StoreError as error:
            result.ignored.append(_NOT_APPLIED.fill(error=error))
        if data != self._last_data:  # What stands in for a wrong value depends on the file's past.
            self._last_data, self._results = data, {}
        upper = [(origin, saved[scope]) for scope, origin in scoped.items() if scope in saved]
        key = repr((data, saved.get(GLOBAL), upper, given, result.problems))
        key += self.page_language or ""
        if (cached := self._results.get(key)) is not None:
            return cached
        layers = [
            (SETTINGS_NAME, self._document(data, result)),
            ("saved", saved.get(GLOBAL)),
            ("environment", self._environment(result)),
            *upper,
            *(("this run", layer) for layer in given),
        ]
        self._merge(layers, result)
        if len(self._results) >= _CACHED_RESULTS:
            self._results.clear()
        self._results[key] = result
        return result

    def locate(self, dotted: str) -> tuple[str, str]:
        """`NAMESPACE.KEY` as a namespace and a field. The shared settings need no namespace."""
        written, _, key = dotted.rpartition(".")
        namespace = find_name(written or CORE, self.models)
        if namespace is None:
            hint = nearest_or_all(written, self.models)
            raise InputError(_NOT_ACTIVE.fill(name=written, hint=hint))
        if (name := find_name(key, self.models[namespace].model_fields)) is None:
            if written:
                raise InputError(unknown_key(self.models[namespace], namespace, key))
            raise InputError(_NO_NAMESPACE.fill(key=key, hint=did_you_mean(self._meant_by(key))))
        return namespace, name

    def parse(self, assignments: Sequence[str]) -> dict[str, Json]:
        """Typed `NAMESPACE.KEY=VALUE` texts as checked values by namespace and field."""
        values: dict[str, Json] = {}
        for assignment in assignments:
            dotted, equals, text = assignment.partition("=")
            if not equals:
                raise InputError(_NO_VALUE.fill(text=assignment))
            namespace, name = self.locate(dotted)
            value = parse_value(self.models[namespace], namespace, name, text)
            values.setdefault(namespace, {})[name] = value
        return values

    def save(self, scope: str, namespace: str, values: Mapping[str, Any]) -> None:
        """Check `values`, whose keys may have any spelling, and store all or none of them."""
        self.save_all(scope, {namespace: values})

    def save_all(self, scope: str, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """`save`, for values by namespace."""
        checked: dict[str, Json] = {}
        for written, values in changes.items():
            for key, value in values.items():
                namespace, name = self.locate(f"{written}.{key}")
                value = checked_value(self.models[namespace], namespace, name, value)
                checked.setdefault(namespace, {})[name] = value
        with self._store.database.transaction():
            for namespace, values in checked.items():
                self._store.overrides.write(scope, namespace, values)
            # Values that clash would put the whole plugin back to its defaults.
            kind, _, id_ = scope.partition(":")
            provider = id_ if kind == "provider" else None
            sessions = [id_] if kind == "session" else []
            clashes = self.resolve(provider=provider, sessions=sessions).clashes
            for namespace in checked.keys() & clashes.keys():
                raise InputError(clashes[namespace])

    def _meant_by(self, written: str) -> Phrase | None:
        """The settings or the plugin that a key without its namespace comes nearest to."""
        full_names = {namespace: [namespace] for namespace in self.models}
        for namespace, model in self.models.items():
            for key in map(display_key, model.model_fields):
                full_names.setdefault(key, []).append(f"{namespace}.{key}")
        nearest = nearest_name(written, full_names)
        if nearest is None:
            return None
        if find_name(written, self.models):
            return Phrase(f"{nearest}.enabled")
        return Phrase.join(full_names[nearest], " or ", " 或 ")

    def _document(self, data: bytes | None, result: Resolved) -> Any:
        try:
            if data is not None:
                self._good_document = parse_yaml(data, str(self.path)) if data else None
        except InputError as error:
            result.wrong.append(error.phrase)
        if result.wrong and self._good_document is None:
            result.unreadable.update(self.models)
        return self._good_document

    def _environment(self, result: Resolved) -> Json:
        layer = {}
        for namespace, model in self.models.items():
            try:
                layer[namespace] = environment_values(namespace, model)
            except InputError as error:
                result.wrong.append(error.phrase)
                result.unreadable.add(namespace)
        return layer

    def _merge(self, layers: list[tuple[str, Any]], result: Resolved) -> None:
        merged: dict[str, Json] = {namespace: {} for namespace in self.models}
        for namespace, model in self.models.items():
            result.origins[namespace] = dict.fromkeys(model.model_fields, "default")
        for origin, layer in layers:
            for (namespace, name), value in self._read_layer(origin, layer, result).items():
                merged[namespace][name] = value
                result.origins[namespace][name] = origin
        for namespace, model in self.models.items():
            try:
                result.values[namespace] = model.model_validate(merged[namespace])
            except PLUGIN_ERRORS as error:
                invalid = error.errors() if isinstance(error, ValidationError) else None
                why = reason(invalid[0]) if invalid else describe(error)
                clash = _AT.fill(place=namespace, problem=why)
                result.clashes[namespace] = clash
                result.unreadable.add(namespace)
                result.wrong.append(_DEFAULTS_USED.fill(clash=clash))
                result.values[namespace] = model.model_construct()
                result.origins[namespace] = dict.fromkeys(model.model_fields, "default")
        result.language = result.values[CORE].chosen_language(self.page_language)

    def _read_layer(self, origin: str, layer: Any, result: Resolved) -> dict[tuple[str, str], Any]:
        place = str(self.path) if origin == SETTINGS_NAME else origin
        values: dict[tuple[str, str], Any] = {}
        for namespace, key, value in self._entries(place, layer, result):
            model = self.models[namespace]
            if (name := find_name(key, model.model_fields)) is None:
                unknown = unknown_key(model, namespace, key)
                result.ignored.append(_AT.fill(place=place, problem=unknown))
                continue
            try:
                value = checked_value(model, namespace, name, value)
                if values.get((namespace, name), value) != value:
                    raise InputError(_TWICE.fill(key=f"{namespace}.{key}"))
                values[namespace, name] = value
                if origin == SETTINGS_NAME:
                    self._good_in_file[namespace, name] = value
            except PLUGIN_ERRORS as error:
                crash = f"{namespace}: {describe(error)}"
                why = error.phrase if isinstance(error, InputError) else crash
                result.wrong.append(_AT.fill(place=place, problem=why))
                if origin == SETTINGS_NAME and (namespace, name) in self._good_in_file:
                    values[namespace, name] = self._good_in_file[namespace, name]
                else:
                    result.unreadable.add(namespace)
        return values

    def _entries(self, place: str, layer: Any, result: Resolved) -> list[tuple[str, Any, Any]]:
        """A layer as (namespace, key as written, value). A key left blank is not set."""
        if not isinstance(layer, Mapping | None):
            result.wrong.append(_AT.fill(place=place, problem=_NO_SECTIONS.fill()))
            result.unreadable.update(self.models)
            return []
        entries = []
        for written, section in (layer or {}).items():
            namespace = find_name(written, self.models)
            if namespace and isinstance(section, Mapping):
                entries += [(namespace, key, value) for key, value in section.items()]
            elif namespace and section is not None:
                result.wrong.append(_AT.fill(place=place, problem=_NO_MAPPING.fill(name=written)))
                result.unreadable.add(namespace)
            elif find_name(written, self.models[CORE].model_fields):
                entries.append((CORE, written, section))
            elif not namespace and not find_name(written, self._absent):
                hint = did_you_mean(nearest_name(written, self.models))
                unknown = _NOT_INSTALLED.fill(name=written, hint=hint)
                result.ignored.append(_AT.fill(place=place, problem=unknown))
        return [entry for entry in entries if entry[2] is not None]
