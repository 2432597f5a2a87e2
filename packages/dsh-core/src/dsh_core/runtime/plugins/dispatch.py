"""Calls plugins one at a time, and contains their faults."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from dsh_core.api.effects import Deny, Stop
from dsh_core.api.words import Words
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import Json
from dsh_core.model.phrase import Phrase
from dsh_core.model.requests import Request
from dsh_core.runtime.plugins.context import HookContext, SessionData
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, Plugin, describe
from dsh_core.runtime.plugins.inbox import Inbox
from dsh_core.runtime.plugins.results import as_list
from dsh_core.runtime.plugins.threads import in_thread

MAX_FAULTS = 3
log = logging.getLogger("dsh_core")
_T = TypeVar("_T")
_FAILED = Words("failed in {where}: {reason}", "在 {where} 中出错：{reason}")
_SWITCHED_OFF = Words(
    "{fault}; after {count} faults it is off for this session",
    "{fault}；已出错 {count} 次，本会话中不再运行",
)
_REQUIRED_FAILED = Words(
    "The turn was stopped, because the required plugin {plugin} failed in {where} ({error}).",
    "必需插件 {plugin} 在 {where} 中出错（{error}），本轮已停止。",
)


class Dispatcher:
    """Every call into a plugin of one session goes through here."""

    def __init__(
        self, data: SessionData, by_hook: Mapping[str, Sequence[Plugin]], strict: bool
    ) -> None:
        self.data = data
        self.listeners: list[Callable[[Activity], None]] = []
        self.unheard: deque[Activity] = deque(maxlen=16)
        """Warnings from before anyone listened, such as those from opening the session."""
        self.inbox = Inbox(data, self.report)
        self.switched_off: dict[str, str] = {}
        """Plugins set aside for this session, with the reason."""
        self._by_hook = by_hook
        self._strict = strict
        self._faults: Counter[str] = Counter()
        self._warned: set[tuple[str, str]] = set()
        self._late_calls: dict[str, Future[Any]] = {}

    def is_enabled(self, plugin: Plugin) -> bool:
        enabled: bool = self.data.settings.values[plugin.name].enabled
        return enabled

    def why_off(self, plugin: Plugin) -> str | None:
        """What keeps an enabled plugin from running now."""
        late = self._late_calls.get(plugin.name)
        if late and not late.done():
            return "an earlier call has not returned"
        if plugin.spec.required and plugin.name in self.data.settings.unreadable:
            return "its settings cannot be read, and its defaults may allow more"
        return self.switched_off.get(plugin.name)

    def runs(self, plugin: Plugin) -> bool:
        """A required plugin is never skipped: if it is off, calling it fails."""
        return self.is_enabled(plugin) and (plugin.spec.required or not self.why_off(plugin))

    def plugins_for(self, hook: str) -> list[Plugin]:
        return [plugin for plugin in self._by_hook.get(hook, ()) if self.runs(plugin)]

    def plugins_for_reply(self, hook: str, request: Request) -> list[Plugin]:
        """A reply that is no step of the task, such as a summary, is for required plugins only."""
        is_step = request.purpose == "step"
        return [plugin for plugin in self.plugins_for(hook) if is_step or plugin.spec.required]

    def any_required(self) -> bool:
        return any(plugin.spec.required for plugin in self.plugins_for("plugin_spec"))

    def invoke(self, plugin: Plugin, work: Callable[[], _T], seconds: float | None) -> _T:
        """Run a plugin's code. After `seconds` it is left behind, and this raises."""
        if reason := self.why_off(plugin):
            raise RuntimeError(reason)
        if seconds is None:
            return work()
        future = in_thread(work)
        try:
            future.exception(seconds)
        except TimeoutError:
            self._late_calls[plugin.name] = future
            raise TimeoutError(f"it did not return within {seconds:g} s") from None
        return future.result()

    def call(self, context: HookContext, hook: str, **arguments: Any) -> list[Any]:
        """All that one plugin's hook returns or yields."""

        def work() -> list[Any]:
            results = context.plugin.hooks[hook](ctx=context, **arguments)
            return [item for result in results for item in as_list(result)]

        seconds = None if context.plugin.spec.quick_hooks else self.data.frontend.hook_seconds
        return self.invoke(context.plugin, work, seconds)

    def notify(self, hook: str, **arguments: Any) -> None:
        """Call a hook that returns effects, and commit each plugin's work."""
        for plugin in self.plugins_for(hook):
            self.commit(self.gather(plugin, hook, **arguments))

    def gather(
        self,
        plugin: Plugin,
        hook: str,
        answers: tuple[type, ...] = (),
        check: Callable[[Any], object] = lambda answer: None,
        **arguments: Any,
    ) -> HookContext:
        """Call one plugin, and commit nothing.

        A result of a type in `answers` becomes the context's `answer`, unless `check` raises.
        Of several the last counts, but nothing undoes a `Deny`.
        """
        context = HookContext(plugin, self.data)
        try:
            for item in self.call(context, hook, **arguments):
                if isinstance(item, answers):
                    check(item)
                    if not isinstance(context.answer, Deny):
                        context.answer = item
                else:
                    context.take_effect(item, answers)
        except PLUGIN_ERRORS as error:
            self.fault(context, hook, error)
        return context

    def keep_state(self, context: HookContext) -> None:
        """The first half of `commit`: state and records, and no reports or effects yet."""
        if context.failed:
            return
        try:
            context.keep()
        except PLUGIN_ERRORS as error:
            self.fault(context, "its state", error)

    def commit(self, context: HookContext) -> None:
        self.keep_state(context)
        if context.failed:
            return
        for kind, text, data in context.reports:
            self.report(context.plugin.name, kind, text, data)
        for effect in context.effects:
            self.inbox.put(context.plugin.name, effect)

    def fault(self, context: HookContext, where: str, error: BaseException) -> None:
        """Drop the plugin's uncommitted work and say why. A required plugin stops the turn."""
        if self._strict:
            raise error
        name = context.plugin.name
        context.failed = True
        self.data.caches.pop(name, None)
        self._faults[name] += 1
        # The report is stored, and a result that a required plugin did not check must not be.
        is_secret = context.plugin.spec.required and where == "tool_result"
        reason = type(error).__name__ if is_secret else describe(error)
        report = _FAILED.fill(where=where, reason=reason)
        if context.plugin.spec.required:
            # The model reads this too, and the error's own words may quote what it must not see.
            told = _REQUIRED_FAILED.say(
                context.language, plugin=name, where=where, error=type(error).__name__
            )
            self.inbox.stop_turn(name, Stop(told), failed=True)
        elif self._faults[name] >= MAX_FAULTS:
            report = _SWITCHED_OFF.fill(fault=report, count=MAX_FAULTS)
            self.switched_off[name] = report.say("en")
        log.debug("%s %s", name, report.say("en"), exc_info=error)
        self.report(name, "fault", report)

    def warn_once(self, plugin: str, text: str | Phrase) -> None:
        key = (plugin, text if isinstance(text, str) else text.say("en"))
        if key not in self._warned:
            self._warned.add(key)
            self.report(plugin, "warning", text)

    def report(self, plugin: str, kind: str, words: str | Phrase, data: Json | None = None) -> None:
        history = self.data.history
        text = words if isinstance(words, str) else words.say(self.data.settings.language)
        activity = Activity(
            plugin,
            kind,
            text,
            data or {},
            time=int(self.data.frontend.clock() * 1000),
            seq=history.next_seq - 1,
            turn=history.turn,
            step=history.step,
            phrase=None if isinstance(words, str) else words,
        )
        if activity.is_request:
            self.data.requests.add(activity)
        if self.data.memory.stored:
            self.data.memory.unsaved.activities.append(activity)
        if kind in ("fault", "warning"):
            log.warning("%s: %s", plugin, text)
        if kind == "warning" and not self.listeners:
            self.unheard.append(activity)
        for listener in self.listeners:
            listener(activity)
