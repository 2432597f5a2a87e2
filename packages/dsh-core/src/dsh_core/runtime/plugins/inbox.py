"""Effects that wait for a legal moment. They are stored, so a restart loses none."""

import uuid
from collections.abc import Callable

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from dsh_core.api.effects import Continue, Effect, Inject, Show, Stop
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.messages import PLUGIN_SOURCE, Message, Text
from dsh_core.runtime.plugins.context import SessionData
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.memory import CORE_FORMAT
from dsh_core.storage.sessions import Stored

MAX_CONTINUATIONS = 8
"""Per turn, across all plugins. DSH itself sets no limit."""


class Stopped(Struct, frozen=True):
    """A `Stop` that holds until its turn ends."""

    plugin: str
    text: str
    failed: bool = False
    """A required plugin failed, and did not ask for it."""
    told: bool = False


class _Waiting(Struct, omit_defaults=True):
    messages: list[tuple[str, str, bool]] = field(default_factory=list)
    """Plugin, text, and whether to skip it while a copy is visible."""
    notices: list[tuple[str, str]] = field(default_factory=list)
    wants_step: bool = False
    continuations: int = 0
    stop: Stopped | None = None


def plugin_message(plugin: str, text: str) -> Message:
    """The one shape of injected message that DSH loads again."""
    source = {"kind": PLUGIN_SOURCE + plugin}
    return Message((Text(text),), role="user", id=str(uuid.uuid4()), source=source)


class Inbox:
    def __init__(self, data: SessionData, report: Callable[..., None]) -> None:
        self._data = data
        self._report = report
        self._only_reported: set[tuple[str, str]] = set()
        self.only_reported_chars = 0
        """Of messages that would be in the history, were this not a replay."""
        row = data.memory.states.get(CORE)
        self._waiting = msgspec.convert(load_json(row.body), _Waiting) if row else _Waiting()

    @property
    def wants_step(self) -> bool:
        return self._waiting.wants_step and not self._waiting.stop

    @property
    def stop(self) -> Stopped | None:
        return self._waiting.stop

    def can_continue(self, plugin: str) -> bool:
        """Whether a `Continue` from `plugin` would bring another step."""
        waiting = self._waiting
        if waiting.stop or not self._data.frontend.continues or self._is_muted(plugin):
            return False
        return waiting.wants_step or waiting.continuations < MAX_CONTINUATIONS

    def stop_turn(self, plugin: str, stop: Stop, failed: bool = False) -> None:
        """The first reason stands."""
        if not self._data.frontend.stops:
            self._report(plugin, "stop", stop.text)
        elif not self._waiting.stop:
            self._waiting.stop = Stopped(plugin, stop.text, failed)
            self._report(plugin, "stop", stop.text)
            self._keep()

    def tell_stop(self) -> list[str]:
        """The reason for stopping, unless the person has had it."""
        stop = self._waiting.stop
        if stop is None or stop.told:
            return []
        self._waiting.stop = replace(stop, told=True)
        self._keep()
        return [stop.text]

    def put(self, plugin: str, effect: Effect) -> None:
        waiting = self._waiting
        if isinstance(effect, Stop):
            self.stop_turn(plugin, effect)
        elif isinstance(effect, Show):
            waiting.notices.append((plugin, effect.text))
            self._report(plugin, "show", effect.text, {"apart": True})
        elif self._is_skipped(plugin, effect.text, isinstance(effect, Inject) and effect.once):
            return
        else:
            if isinstance(effect, Continue) and not waiting.wants_step:
                if waiting.continuations >= MAX_CONTINUATIONS:
                    return
                waiting.continuations += 1
                waiting.wants_step = self._data.frontend.continues
            waiting.messages.append((plugin, effect.text, getattr(effect, "once", False)))
        self._keep()

    def take_messages(self) -> list[Message]:
        if not self._waiting.messages:
            return []
        messages = []
        for plugin, text, once in dict.fromkeys(self._waiting.messages):
            if self._is_skipped(plugin, text, once):
                continue
            if not self._data.frontend.injects:
                self.only_reported_chars += len(text)
                self._only_reported.update([(plugin, text)] if once else ())
            messages.append(plugin_message(plugin, text))
            self._report(plugin, "inject", text)
        self._waiting.messages, self._waiting.wants_step = [], False
        self._keep()
        return messages

    def take_notices(self) -> list[Message]:
        notices, self._waiting.notices = self._waiting.notices, []
        if notices:
            self._keep()
        return [plugin_message(plugin, text) for plugin, text in notices]

    def turn_ended(self) -> None:
        """A continuation that came too late still reaches the model, with the next turn."""
        waiting = self._waiting
        if waiting.stop or waiting.continuations:
            if waiting.stop and not waiting.stop.told:
                waiting.notices.append((waiting.stop.plugin, waiting.stop.text))
            waiting.stop = None
            waiting.continuations = 0
            waiting.wants_step = False
            self._keep()

    def compacted(self) -> None:
        self._only_reported.clear()
        self.only_reported_chars = 0

    def _is_skipped(self, plugin: str, text: str, once: bool) -> bool:
        return self._is_muted(plugin) or (once and self._visible(plugin, text))

    def _is_muted(self, plugin: str) -> bool:
        return self._data.requests_left_alone and plugin not in self._data.required_plugins

    def _visible(self, plugin: str, text: str) -> bool:
        return self._data.history.shows(plugin, text) or (plugin, text) in self._only_reported

    def _keep(self) -> None:
        self._data.memory.set_state(Stored(CORE, "state", CORE_FORMAT, dump_json(self._waiting)))
