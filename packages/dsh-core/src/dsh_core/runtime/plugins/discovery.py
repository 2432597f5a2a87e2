"""Finds and loads plugins, one at a time, so that a broken one costs only itself."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import pluggy

from dsh_core.api import hookspecs
from dsh_core.api.spec import PluginSpec
from dsh_core.runtime.plugins.checks import check_hooks, check_spec

ENTRY_POINT_GROUP = "dsh_core.plugins"
"""The group of entry points in which plugins are installed."""
CORE = "core"
"""The namespace of the host's own settings and reports."""
PLUGIN_ERRORS = (Exception, SystemExit)
"""What is contained. Cancellation and Ctrl-C pass through."""

_PLUGIN_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)
_TOOL_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)


@dataclass(frozen=True, eq=False)
class Plugin:
    name: str
    version: str
    spec: PluginSpec
    hooks: Mapping[str, pluggy.HookCaller]
    """Only those that it implements. Each calls this plugin alone."""

    def rank(self, hook: str) -> tuple[int, int, str]:
        impl = self.hooks[hook].get_hookimpls()[0]
        return int(impl.trylast) - int(impl.tryfirst), self.spec.order, self.name


@dataclass(frozen=True)
class Inactive:
    name: str
    version: str
    reason: str
    broken: bool = True
    required: bool = False
    """It got as far as saying so."""


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except PLUGIN_ERRORS:
        return type(error).__name__


def discover(
    given: Mapping[str, object] | None, set_aside: Mapping[str, str] | None = None
) -> tuple[list[Plugin], list[Inactive]]:
    """Load `given`, or else what is installed. The result does not depend on install order."""
    found: list[tuple[str, str, Callable[[], object]]]
    if given is None:
        points = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda p: (p.name, p.value))
        found = [(p.name, p.dist.version if p.dist else "", p.load) for p in points]
    else:
        found = [(name, "", partial(given.__getitem__, name)) for name in sorted(given)]
    disabled = {_folded(name) for name in os.environ.get("DSH_PLUGINS_DISABLE", "").split(",")}
    active: list[Plugin] = []
    inactive: list[Inactive] = []
    for name, version, load in found:
        if _folded(name) in disabled:
            inactive.append(Inactive(name, version, "left out by DSH_PLUGINS_DISABLE", False))
            continue
        if set_aside and name in set_aside:
            inactive.append(Inactive(name, version, set_aside[name]))
            continue
        source = None
        try:
            with redirect_stdout(sys.stderr):  # A banner would corrupt a command's output.
                source = load()
                source = source() if isinstance(source, type) else source
                plugin = _load(name, version, source)
            _check_names(plugin, active)
            active.append(plugin)
        except PLUGIN_ERRORS as error:
            required = _says_required(source)
            inactive.append(Inactive(name, version, describe(error), required=required))
    return sorted(active, key=lambda plugin: (plugin.spec.order, plugin.name)), inactive


def _folded(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _says_required(source: Any) -> bool:
    """Of a plugin that was imported, and then failed a check."""
    with suppress(*PLUGIN_ERRORS), redirect_stdout(sys.stderr):
        return not inspect.iscoroutinefunction(source.plugin_spec) and source.plugin_spec().required
    return False


def _load(name: str, version: str, source: Any) -> Plugin:
    # A manager each: in a shared one, one plugin's exception discards every plugin's result.
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(source, name)
    manager.check_pending()
    check_hooks(source, vars(manager.hook))
    hooks = {hook: call for hook, call in vars(manager.hook).items() if call.get_hookimpls()}
    specs = manager.hook.plugin_spec()
    spec = specs[0] if specs else PluginSpec()
    check_spec(spec)
    return Plugin(name, version, spec, hooks)


def _check_names(plugin: Plugin, others: list[Plugin]) -> None:
    if not _PLUGIN_NAME.fullmatch(plugin.name):
        raise ValueError("a plugin's name may hold only letters, digits, - and _")
    if _folded(plugin.name) in {CORE, *(_folded(other.name) for other in others)}:
        raise ValueError(f"the name {plugin.name} is taken")
    taken = {tool.name: other.name for other in others for tool in other.spec.tools}
    for tool in plugin.spec.tools:
        if not _TOOL_NAME.fullmatch(tool.name):
            raise ValueError(f"the tool name {tool.name!r} may hold only letters, digits, - and _")
        if tool.name in taken:
            raise ValueError(f"the tool name {tool.name} is taken by {taken[tool.name]}")
        taken[tool.name] = plugin.name
