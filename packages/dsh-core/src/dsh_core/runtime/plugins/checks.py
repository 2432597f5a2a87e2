"""Refuses at load, with advice, the mistakes that would later be obscure or silent."""

import inspect
from collections.abc import Mapping

import msgspec
import pluggy
from pydantic import BaseModel

from dsh_core.api.settings import About, Settings
from dsh_core.api.spec import API_VERSION, PluginSpec
from dsh_core.api.words import Words
from dsh_core.model.jsonio import dump_json


def check_hooks(source: object, calls: Mapping[str, pluggy.HookCaller]) -> None:
    if inspect.isroutine(source):
        raise TypeError("the entry point names a function; name the module that holds it")
    for hook, call in calls.items():
        if not call.get_hookimpls() and inspect.isroutine(getattr(source, hook, None)):
            raise TypeError(f"{hook} is not marked; decorate it with dsh_core.hookimpl")
        for impl in call.get_hookimpls():
            if impl.wrapper or impl.hookwrapper:
                raise TypeError(
                    f"{hook} is a wrapper, but plugins are called one at a time; "
                    "use a plain @hookimpl and PluginSpec(order=…)"
                )
            _check_synchronous(hook, impl.function)


def check_spec(spec: object) -> None:
    if not isinstance(spec, PluginSpec):
        raise TypeError(f"plugin_spec returned {type(spec).__name__}, not a PluginSpec")
    if spec.api_version != API_VERSION:
        raise TypeError(f"it needs API version {spec.api_version}; dsh-core has {API_VERSION}")
    if not (isinstance(spec.order, int) and isinstance(spec.format_version, int)):
        raise TypeError("order and format_version must be whole numbers")
    limit = spec.max_call_chars
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise TypeError("max_call_chars must be a whole number above 0, or None for any size")
    if not isinstance(spec.about, Words | None):
        raise TypeError('write about=Words("…")')
    _check_settings(spec.settings)
    try:
        dump_json(msgspec.convert({}, spec.state))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"state must be a dataclass whose fields have defaults and JSON types ({error})"
        ) from None
    for tool in spec.tools:
        if not (_extends(tool.arguments, BaseModel) and isinstance(tool.description, str)):
            raise TypeError(f"{tool.name} needs a text as description and a pydantic model")
        _check_synchronous(tool.name, tool.run)
        dump_json(tool.schema)  # Frontends read it where no plugin is on the stack to blame.


def _check_settings(model: type[Settings]) -> None:
    if not _extends(model, Settings):
        raise TypeError("settings must extend dsh_core.Settings")
    for key, field in model.model_fields.items():
        if field.is_required():
            raise TypeError(f"the setting {key} has no default")
        if field.validation_alias not in (None, key):
            raise TypeError(f"remove the alias of the setting {key}: camelCase works without it")
        for about in (item for item in field.metadata if isinstance(item, About)):
            if not (isinstance(about.label, Words) and isinstance(about.help, Words | None)):
                raise TypeError(f'write About(Words("…")) for the setting {key}')


def _check_synchronous(name: str, function: object) -> None:
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{name} is async, but plugins are synchronous; write a plain def")


def _extends(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)
