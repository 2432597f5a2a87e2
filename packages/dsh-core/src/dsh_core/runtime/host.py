"""The entry to the runtime: plugins, their settings and sessions, with no global state."""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import event_from_json
from dsh_core.model.errors import InputError
from dsh_core.model.events import Activity, Header
from dsh_core.model.history import History
from dsh_core.model.jsonio import load_json
from dsh_core.runtime.context import Surroundings
from dsh_core.runtime.discovery import CORE, Plugin, discover
from dsh_core.runtime.dispatch import Dispatcher, log
from dsh_core.runtime.frontend import Frontend
from dsh_core.runtime.memory import Mark, Memory
from dsh_core.runtime.session import Session
from dsh_core.runtime.settings_layers import MAX_PARENTS, Resolved, SettingsLayers
from dsh_core.runtime.settings_values import CoreSettings
from dsh_core.storage.archive import Archive, ScratchArchive, private_folder
from dsh_core.storage.database import StoreError
from dsh_core.storage.home import is_profile_folder, plugins_home
from dsh_core.storage.sessions import SessionInfo, Stored
from dsh_core.storage.store import Store

LIVE_SESSIONS = 32
"""Kept in memory beyond those in use. Any other is read from the store when it is next needed."""
_Given = Mapping[str, Mapping[str, Any]]
_LIBRARY = Frontend()


class Host:
    """Loads `plugins` (modules or objects, by name), or else every installed one.

    `settings` outranks all other layers. With `strict`, a plugin's exception is raised rather than
    contained, which suits tests. Plugins in `set_aside` are not even imported, for the
    reason given there.
    """

    def __init__(
        self,
        plugins: Mapping[str, object] | None = None,
        *,
        home: str | PathLike[str] | None = None,
        settings: _Given | None = None,
        strict: bool = False,
        set_aside: Mapping[str, str] | None = None,
    ) -> None:
        self.home = plugins_home() if home is None else Path(home).absolute()
        self.plugins, self.inactive = discover(plugins, set_aside)
        self.store = Store(self.home)
        models = {CORE: CoreSettings} | {p.name: p.spec.settings for p in self.plugins}
        self.settings = SettingsLayers(
            self.home, self.store, models, [plugin.name for plugin in self.inactive]
        )
        self.suspended: dict[str, str] = {}
        """Plugins that are off in every session for now, with the reason."""
        self._given = settings
        self._strict = strict
        self._by_hook = _by_hook(self.plugins)
        self._recent: OrderedDict[str, Session] = OrderedDict()
        self._live: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._lock = threading.RLock()
        for plugin in self.inactive:
            if plugin.broken and strict:
                raise RuntimeError(f"{plugin.name} did not load: {plugin.reason}")
            if plugin.broken:
                log.warning("%s is set aside: %s", plugin.name, plugin.reason)

    def session(
        self,
        id: str | None = None,
        *,
        cwd: str | PathLike[str] | None = None,
        parent: str | None = None,
        frontend: Frontend = _LIBRARY,
        settings: _Given | None = None,
        stored: bool = True,
    ) -> Session:
        """Open the session `id`, or begin it. One that is not `stored` leaves nothing on disk."""
        header = Header(id or str(uuid.uuid4()), None if cwd is None else str(cwd), parent)
        workspace = frontend.workspace and cwd is not None and not is_profile_folder(Path(cwd))
        info = SessionInfo(header, frontend.name, frontend.clock(), workspace)
        if not stored:
            return self._build(info, Memory(stored=False), frontend, settings, scratch=True)
        with self._lock:
            if (session := self._live.get(header.id)) is None:
                try:
                    session = self._load(header.id, frontend, settings, info)
                    session = session or self._build(info, Memory(stored=True), frontend, settings)
                except StoreError as error:
                    # Saving later could overwrite what could not be read.
                    session = self._build(info, Memory(stored=False), frontend, settings)
                    session.warn(f"{error}; this session is kept in memory only")
            return self._keep_live(session)

    def find_session(self, id: str, frontend: Frontend = _LIBRARY) -> Session | None:
        """A live or stored session. Raises `StoreError` if the store cannot be read."""
        with self._lock:
            session = self._live.get(id) or self._load(id, frontend, None)
            return session and self._keep_live(session)

    def snapshot(self, id: str, settings: _Given | None = None) -> Session | None:
        """A copy of a stored session, to read while another thread runs it. It saves nothing."""
        if session := self._load(id, _LIBRARY, settings):
            session.around.memory.stored = False
        return session

    def activities(self, id: str) -> list[Activity]:
        """Oldest first: those that a fork shares, its own, and any that are not saved yet."""
        live = self._live.get(id)
        found: list[Activity] = []
        if self.store.exists and (info := self.store.sessions.info(id)):
            for ancestor in self.store.sessions.lineage(info):
                if ancestor.base:
                    found = [activity for activity in found if activity.seq < ancestor.base.events]
                found += self.store.sessions.activities(ancestor.header.id)
        return found + (live.around.memory.unsaved.activities if live else [])

    def fork(
        self, mark: Mark, id: str | None = None, frontend: Frontend = _LIBRARY, *, kin: bool = True
    ) -> Session:
        """A new session that shares everything up to `mark`, and nothing after it.

        One that is not `kin` merely began alike, and has settings and a folder of its own.
        """
        if (origin := self.find_session(mark.base.session, frontend)) is None:
            raise InputError(f"the session {mark.base.session} is gone")
        info = replace(
            origin.info,
            header=replace(origin.info.header, id=id or str(uuid.uuid4())),
            created=frontend.clock(),
            family=(origin.info.family or origin.id) if kin else None,
            base=mark.base,
        )
        memory = Memory(origin.around.memory.stored)
        memory.load({}, origin.around.memory.records[: mark.base.records])
        for plugin, (version, body) in mark.states.items():
            memory.set_state(Stored(plugin, "state", version, body.encode()))
        history = History(info.header)
        for event in origin.history.events[:]:
            if event.seq < mark.base.events:
                history.apply(event)
        with self._lock:
            return self._keep_live(self._build(info, memory, frontend, None, history))

    def close_session(self, id: str) -> None:
        """Save a session and free its memory."""
        with self._lock:
            if session := self._live.pop(id, None):
                self._recent.pop(id, None)
                session.save()

    def rewind(self, id: str, seq: int) -> None:
        """Forget events from `seq` on, which their owner lost and is numbering anew."""
        self.close_session(id)
        if self.store.exists and seq:
            self.store.sessions.delete_events(id, seq)
        elif self.store.exists:
            self.store.sessions.delete(id)

    def resolve(self, *, session: str | None = None, provider: str | None = None) -> Resolved:
        """The settings that the next step would get. A session need not exist yet."""
        info = self._info(session) if session else None
        if info and info.route:
            provider = provider or info.route.provider
        own = [id_ for id_ in (info and info.family, session) if id_]
        return self.settings.resolve(
            provider=provider, sessions=own, parents=self._parents(info), given=[self._given]
        )

    def close(self) -> None:
        for id_ in list(self._live):
            self.close_session(id_)
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_live(self, session: Session) -> Session:
        self._live[session.id] = self._recent[session.id] = session
        self._recent.move_to_end(session.id)
        if len(self._recent) > LIVE_SESSIONS:
            # It saved itself at its last boundary, and may be in use in another thread.
            self._recent.popitem(last=False)
        return session

    def _info(self, id: str) -> SessionInfo | None:
        if session := self._live.get(id):
            return session.info
        try:
            return self.store.sessions.info(id) if self.store.exists else None
        except StoreError:
            return None  # Reading the saved settings reports it.

    def _parents(self, info: SessionInfo | None) -> list[str]:
        """A subagent's ancestors, the most distant first."""
        parents: list[str] = []
        while info and info.header.parent and len(parents) < MAX_PARENTS:
            parents.insert(0, info.header.parent)
            info = self._info(info.header.parent)
        return parents

    def _load(
        self, id: str, frontend: Frontend, given: _Given | None, now: SessionInfo | None = None
    ) -> Session | None:
        if not self.store.exists or (info := (stored := self.store.sessions).info(id)) is None:
            return None
        if now and now.workspace:  # The project may have moved, or the session was a replay.
            info = replace(info, header=replace(info.header, cwd=now.header.cwd), workspace=True)
        revision, memory, history = stored.revision(id), Memory(stored=True), History(info.header)
        memory.load(stored.states(id), stored.records(info))
        try:
            for body in stored.events(info):
                history.apply(event_from_json(load_json(body)))
            return self._build(info, memory, frontend, given, history, revision)
        except StoreError:
            raise
        except ValueError as error:
            raise StoreError(f"the store {self.store.path} is damaged: {error}") from None

    def _build(
        self,
        info: SessionInfo,
        memory: Memory,
        frontend: Frontend,
        given: _Given | None,
        history: History | None = None,
        revision: int = 0,
        scratch: bool = False,
    ) -> Session:
        header, parents = info.header, self._parents(info)
        own = [id_ for id_ in (info.family, header.id) if id_]
        layers, top = self.settings, [self._given, given]

        def resolve(provider: str | None) -> Resolved:
            return layers.resolve(provider=provider, sessions=own, parents=parents, given=top)

        if not frontend.live_settings:
            resolve = cache(resolve)
        private = private_folder(self.home, own[0])
        workspace = Path(header.cwd).absolute() if info.workspace and header.cwd else None
        around = Surroundings(
            history or History(header),
            memory,
            ScratchArchive(private) if scratch else Archive(private, workspace),
            frontend,
            resolve(info.route.provider if info.route else None),
            info.route,
        )
        dispatcher = Dispatcher(around, self._by_hook, self._strict, self.suspended)
        return Session(info, dispatcher, self.plugins, self.store, resolve, revision)


def _by_hook(plugins: list[Plugin]) -> dict[str, list[Plugin]]:
    hooks = {hook for plugin in plugins for hook in plugin.hooks}
    return {
        hook: sorted((p for p in plugins if hook in p.hooks), key=lambda p: p.rank(hook))
        for hook in hooks
    }
