"""The `ctx` of one hook call, or of one plugin's part in a reply: a small transaction."""

import errno
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import msgspec

from dsh_core.api.bill import Bill
from dsh_core.api.effects import Effect, Stop
from dsh_core.api.words import Language
from dsh_core.model.history import History
from dsh_core.model.incremental import Incremental
from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.model.model_info import ModelInfo
from dsh_core.model.phrase import Phrase
from dsh_core.model.requests import Route
from dsh_core.runtime.billing.request_log import RequestLog
from dsh_core.runtime.plugins.discovery import CORE, Plugin
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.memory import Memory, current_value
from dsh_core.runtime.settings.layers import Resolved
from dsh_core.runtime.settings.models import model_info
from dsh_core.storage.archive import Archive, ScratchArchive
from dsh_core.storage.sessions import FILE_RECORD, Stored


@dataclass
class SessionData:
    """The parts of a session that contexts read."""

    history: History
    memory: Memory
    archive: Archive
    frontend: Frontend
    settings: Resolved
    route: Route | None = None
    required_plugins: frozenset[str] = frozenset()
    caches: dict[str, dict[str, Any]] = field(default_factory=dict)
    windows: dict[Route, int] = field(default_factory=dict)
    """The context windows that the frontend has been told."""
    save: Callable[[], bool] = lambda: True
    """Set by the session. Returns whether its events are safe."""
    requests: RequestLog = field(default_factory=RequestLog)
    requests_left_alone: bool = False
    """Only required plugins may inject messages or edit requests."""
    kept_edits: set[str] = field(default_factory=set)
    """What `keep_edits` was given, until the frontend takes it."""
    earlier_work: dict[str, Incremental] = field(default_factory=lambda: defaultdict(Incremental))
    """By name, what the engine made of the last request."""

    def bills(self) -> dict[str, Bill]:
        """By route. Most sessions never ask, so they load neither this code nor the prices."""
        from dsh_core.runtime.billing.account import bills_by_route

        settings = self.settings.values[CORE]
        return bills_by_route(
            self.requests.read(), self.history, lambda route: model_info(route, settings)
        )


class HookContext:
    """Implements `Context`."""

    def __init__(self, plugin: Plugin, data: SessionData) -> None:
        self.plugin = plugin
        self.settings = data.settings.values[plugin.name]
        self.session = data.history
        self.effects: list[Effect] = []
        self.reports: list[tuple[str, str | Phrase, Json]] = []
        self.appended: list[Stored] = []
        self.written: set[Path] = set()
        self.answer: Any = None
        """What the hook returned beside effects, such as an edited request."""
        self.stops = False
        """One of `effects` is a `Stop`."""
        self.failed = False
        self.data = data
        self._state: Any = None
        self._state_as_read = b""

    @property
    def state(self) -> Any:
        if self._state is None:
            spec = self.plugin.spec
            row = self.data.memory.states.get(self.plugin.name)
            self._state = self._as_state(current_value(row, spec) if row else {})
            self._state_as_read = row.body if row else dump_json(self._state)
        return self._state

    @property
    def cache(self) -> dict[str, Any]:
        if self.failed:  # It was left behind in its thread, and must not touch the next call's.
            return {}
        return self.data.caches.setdefault(self.plugin.name, {})

    @property
    def records(self) -> "_Records":
        return _Records(self)

    @property
    def files(self) -> "_Files":
        return _Files(self)

    @property
    def route(self) -> Route | None:
        return self.data.route

    @property
    def model(self) -> ModelInfo:
        route = self.data.route or Route("", "")
        return model_info(route, self.data.settings.values[CORE], self.data.windows.get(route))

    @property
    def bill(self) -> Bill:
        return sum(self.data.bills().values(), Bill())

    @property
    def now(self) -> float:
        return self.data.frontend.clock()

    @property
    def frontend(self) -> str:
        return self.data.frontend.name

    @property
    def language(self) -> Language:
        return self.data.settings.language

    def save_history(self) -> None:
        # One that was left behind in its thread must not touch the session.
        if self.failed or not self.data.save():
            raise OSError(errno.EIO, "the store cannot be written")

    def keep_edits(self, message_ids: Iterable[str]) -> None:
        if not self.failed:
            self.data.kept_edits.update(message_ids)

    def report(self, kind: str, text: str | Phrase, /, **data: Any) -> None:
        # Wording and encoding it now puts the blame for a wrong field or value where it belongs.
        if isinstance(text, Phrase):
            text = msgspec.convert(load_json(dump_json(text)), Phrase)
            for language in get_args(Language):
                text.say(language)
        else:
            text = str(text)
        self.reports.append((str(kind), text, load_json(dump_json(data))))

    def take_effect(self, effect: object, answers: tuple[type, ...] = ()) -> None:
        """`answers` are the other types that the hook may return, for the error's words."""
        if not isinstance(effect, Effect) or not isinstance(effect.text, str):
            others = "".join(f"{kind.__name__}, " for kind in answers)
            raise TypeError(
                f"expected {others}Inject, Continue, Show or Stop with a text, not {effect!r:.80}"
            )
        if isinstance(effect, Stop) and not effect.text.strip():
            effect = Stop(f"{self.plugin.name} stopped the turn.")
        if effect.text.strip():  # Providers refuse a blank message.
            self.effects.append(effect)
            self.stops = self.stops or isinstance(effect, Stop)

    def keep(self) -> None:
        """Make the changes to state and records the session's."""
        if self._state is not None and (body := dump_json(self._state)) != self._state_as_read:
            self._as_state(load_json(body))  # Once stored, a wrong type would fail every hook.
            self.data.memory.set_state(self.row("state", body))
            self._state_as_read = body
        for row in self.appended:
            self.data.memory.append(row)
        self.appended = []

    def row(self, kind: str, body: bytes) -> Stored:
        return Stored(self.plugin.name, kind, self.plugin.spec.format_version, body)

    def _as_state(self, value: Any) -> Any:
        return msgspec.convert(value, self.plugin.spec.state, str_keys=True)


class _Records:
    def __init__(self, context: HookContext) -> None:
        self._context = context

    def append(self, kind: str, value: Any) -> None:
        if not kind.isascii() or kind.startswith("."):
            raise ValueError("a record's kind must be ASCII, and not begin with a dot")
        self._context.appended.append(self._context.row(kind, dump_json(value)))

    def read(self, kind: str) -> Sequence[Any]:
        context = self._context
        kept = context.data.memory.read(context.plugin.name, kind, context.plugin.spec)
        fresh = [load_json(row.body) for row in context.appended if row.kind == kind]
        return kept + fresh if fresh else kept


class _Files:
    def __init__(self, context: HookContext) -> None:
        self._archive = context.data.archive
        self._context = context

    @property
    def on_disk(self) -> bool:
        return not isinstance(self._archive, ScratchArchive)

    @property
    def is_local(self) -> bool:
        return self._context.data.frontend.workspace

    def folder(self, setting: str | None) -> Path:
        return self._archive.folder(setting)

    def write(self, folder: str | None, name: str, text: str) -> Path:
        path = self._archive.write(folder, name, text)
        if not self._owns(path):
            self._context.written.add(path)
            self._context.appended.append(self._context.row(FILE_RECORD, dump_json(str(path))))
        return path

    def read(self, path: Path | str) -> str:
        if not self._owns(Path(path)):
            raise PermissionError(errno.EACCES, "not one of this session's files", str(path))
        return self._archive.read(Path(path))

    def _owns(self, path: Path) -> bool:
        context = self._context
        record = (context.plugin.name, dump_json(str(path)))
        return path in context.written or record in context.data.memory.files
