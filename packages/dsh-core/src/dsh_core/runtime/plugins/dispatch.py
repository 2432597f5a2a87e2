"""Calls plugins one at a time, and contains their faults."""

import logging
from collections import ChainMap, Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.runtime.plugins.context import HookContext, SessionData
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, Plugin, describe
from dsh_core.runtime.plugins.inbox import Inbox
from dsh_core.runtime.plugins.results import as_list

MAX_FAULTS = 3
log = logging.getLogger("dsh_core")


class Dispatcher:
    def __init__(
        self,
        data: SessionData,
        by_hook: Mapping[str, Sequence[Plugin]],
        strict: bool,
        suspended: dict[str, str],
    ) -> None:
        self.data = data
        self.listeners: list[Callable[[Activity], None]] = []
        self.unheard: deque[Activity] = deque(maxlen=16)
        """Warnings from before anyone listened, such as those from opening the session."""
        self.inbox = Inbox(data, self.report)
        self.switched_off = ChainMap({}, suspended)
        """Plugins set aside for this session or by the host, with the reason."""
        self._by_hook = by_hook
        self._strict = strict
        self._faults: Counter[str] = Counter()
        self._warned: set[tuple[str, str]] = set()

    def runs(self, plugin: Plugin) -> bool:
        enabled: bool = self.data.settings.values[plugin.name].enabled
        return enabled and plugin.name not in self.switched_off

    def plugins_for(self, hook: str) -> list[Plugin]:
        return [plugin for plugin in self._by_hook.get(hook, ()) if self.runs(plugin)]

    def notify(self, hook: str, **arguments: Any) -> None:
        """Call a hook that returns effects, and commit each plugin's work."""
        for plugin in self.plugins_for(hook):
            self.commit(self.gather(plugin, hook, **arguments))

    def gather(self, plugin: Plugin, hook: str, **arguments: Any) -> HookContext:
        context = HookContext(plugin, self.data)
        try:
            for result in plugin.hooks[hook](ctx=context, **arguments):
                for effect in as_list(result):
                    context.take_effect(effect)
        except PLUGIN_ERRORS as error:
            self.fault(context, hook, error)
        return context

    def commit(self, context: HookContext) -> None:
        if context.failed:
            return
        try:
            context.keep()
        except PLUGIN_ERRORS as error:
            self.fault(context, "its state", error)
            return
        for kind, text, data in context.reports:
            self.report(context.plugin.name, kind, text, data)
        for effect in context.effects:
            self.inbox.put(context.plugin.name, effect)

    def fault(self, context: HookContext, where: str, error: BaseException) -> None:
        """Drop the plugin's uncommitted work and say why."""
        if self._strict:
            raise error
        name = context.plugin.name
        context.failed = True
        self.data.caches.pop(name, None)
        self._faults[name] += 1
        text = f"failed in {where}: {describe(error)}"
        if self._faults[name] >= MAX_FAULTS:
            text += f"; after {MAX_FAULTS} faults it is off for this session"
            self.switched_off[name] = text
        log.debug("%s %s", name, text, exc_info=error)
        self.report(name, "fault", text)

    def warn_once(self, plugin: str, text: str) -> None:
        if (plugin, text) not in self._warned:
            self._warned.add((plugin, text))
            self.report(plugin, "warning", text)

    def report(self, plugin: str, kind: str, text: str, data: Json | None = None) -> None:
        history, now = self.data.history, int(self.data.frontend.clock() * 1000)
        activity = Activity(
            plugin, kind, text, data or {}, now, history.next_seq - 1, history.turn, history.step
        )
        if self.data.memory.stored:
            self.data.memory.unsaved.activities.append(activity)
        if kind in ("fault", "warning"):
            log.warning("%s: %s", plugin, text)
        if kind == "warning" and not self.listeners:
            self.unheard.append(activity)
        for listener in self.listeners:
            listener(activity)
