"""The entry to the runtime: plugins, their settings and sessions, with no global state."""

import shutil
import threading
import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from dsh_core.model.errors import InputError
from dsh_core.model.events import Activity, Header
from dsh_core.runtime.plugins.discovery import CORE, discover
from dsh_core.runtime.plugins.dispatch import log
from dsh_core.runtime.plugins.required import check_required, remember_required
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.live import LiveSessions
from dsh_core.runtime.sessions.memory import Snapshot
from dsh_core.runtime.sessions.opener import Opener, Overrides, Resolver
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.settings.core import CoreSettings
from dsh_core.runtime.settings.layers import MAX_PARENTS, Resolved, SettingsLayers
from dsh_core.storage.archive import private_folder
from dsh_core.storage.database import StoreError
from dsh_core.storage.home import is_profile_folder, plugins_home
from dsh_core.storage.links import LinkStore
from dsh_core.storage.locks import exclusively
from dsh_core.storage.overrides import scope_of
from dsh_core.storage.sessions import SessionInfo
from dsh_core.storage.store import Store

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
        settings: Overrides | None = None,
        strict: bool = False,
        set_aside: Mapping[str, str] | None = None,
    ) -> None:
        self.home = plugins_home() if home is None else Path(home).absolute()
        self.plugins, self.inactive = discover(plugins, set_aside)
        if plugins is None:
            remember_required(self.home, self.plugins)
        self.store = Store(self.home)
        models = {CORE: CoreSettings} | {p.name: p.spec.settings for p in self.plugins}
        self.settings = SettingsLayers(
            self.home, self.store, models, [plugin.name for plugin in self.inactive]
        )
        self._given = settings
        self._opener = Opener(self.store, self.plugins, strict, self._resolver_for)
        self._live = LiveSessions()
        self._lock = threading.RLock()
        for plugin in self.inactive:
            if plugin.broken and strict:
                raise RuntimeError(f"{plugin.name} did not load: {plugin.reason}")
            if plugin.broken:
                log.warning("%s is set aside: %s", plugin.name, plugin.reason)

    @property
    def links(self) -> LinkStore:
        """A frontend's own index of sessions. Using it may raise `StoreError`."""
        return LinkStore(self.store.database)

    def has_hook(self, hook: str) -> bool:
        return any(hook in plugin.hooks for plugin in self.plugins)

    def has_required_plugin(self) -> bool:
        """Whether a required plugin is switched on, outside any session."""
        required = [plugin.name for plugin in self.plugins if plugin.spec.required]
        return any(self.resolve().values[name].enabled for name in required)

    def check_required(self) -> None:
        """Raises `RequiredPluginError` if a required plugin did not load."""
        check_required(self.home, self.inactive)

    def session(
        self,
        id: str | None = None,
        *,
        cwd: str | PathLike[str] | None = None,
        parent: str | None = None,
        frontend: Frontend = _LIBRARY,
        settings: Overrides | None = None,
        stored: bool = True,
    ) -> Session:
        """Open the session `id`, or begin it. One that is not `stored` leaves nothing on disk."""
        self.check_required()
        header = Header(id or str(uuid.uuid4()), None if cwd is None else str(cwd), parent)
        workspace = frontend.workspace and cwd is not None and not is_profile_folder(Path(cwd))
        info = SessionInfo(header, frontend.name, frontend.clock(), workspace)
        if not stored:
            return self._opener.begin(info, frontend, settings, stored=False, scratch=True)
        with self._lock:
            try:
                session = self._find(header.id, frontend, settings, info)
                session = session or self._opener.begin(info, frontend, settings)
            except StoreError as error:
                # Saving later could overwrite what could not be read.
                session = self._opener.begin(info, frontend, settings, stored=False)
                session.warn(f"{error}; this session is kept in memory only")
            return self._live.keep(session)

    def find_session(self, id: str, frontend: Frontend = _LIBRARY) -> Session | None:
        """A live or stored session. Raises `StoreError` if the store cannot be read."""
        with self._lock:
            session = self._find(id, frontend)
            return session and self._live.keep(session)

    def read_only_copy(self, id: str, settings: Overrides | None = None) -> Session | None:
        """A copy of a stored session, to read while another thread runs it. It saves nothing."""
        if session := self._opener.load(id, _LIBRARY, settings):
            session.data.memory.stored = False
        return session

    def activities(self, id: str) -> list[Activity]:
        """Oldest first: those that a fork shares, its own, and any that are not saved yet."""
        live = self._live.get(id)
        found: list[Activity] = []
        if self.store.exists and (info := self.store.sessions.info(id)):
            found = self.store.sessions.inherited_activities(info)
        return found + (live.data.memory.unsaved.activities if live else [])

    def fork(
        self,
        snapshot: Snapshot,
        id: str | None = None,
        frontend: Frontend = _LIBRARY,
        *,
        related: bool = True,
        stored: bool = True,
        origin: Session | None = None,
    ) -> Session:
        """A new session that has everything up to `snapshot`, and nothing after it.

        One that is not `related` merely began alike: it has its own settings, folder and copy of
        the past. One that is not `stored` is for a single request, and leaves no trace. Give
        the `origin` if it is at hand, as one that is not stored cannot be looked up.
        """
        origin = origin or self.find_session(snapshot.base.session, frontend)
        if origin is None:
            raise InputError(f"the session {snapshot.base.session} is gone")
        new_id = id or str(uuid.uuid4())
        session = self._opener.fork(origin, snapshot, new_id, frontend, related, stored)
        if not session.is_stored and not (stored and self._live.get(origin.id)):
            return session
        with self._lock:
            return self._live.keep(session)

    def branch(self, origin: str, id: str, seq: int) -> None:
        """Store the session `id` as one that the person branched from `origin`, before `seq`.

        It gets a copy of the settings saved for `origin`, and from then on has its own.
        """
        self.store.overrides.copy(scope_of(session=origin), scope_of(session=id))
        source = self.find_session(origin) if seq else None
        if source is None:
            return
        snapshot = source.snapshot()
        if any(event.type == "step/start" and event.seq >= seq for event in source.history.events):
            # What plugins have kept also tells of steps that the branch never took.
            snapshot = Snapshot(replace(snapshot.base, records=0), {})
        session = self.fork(replace(snapshot, base=replace(snapshot.base, events=seq)), id)
        session.saver.info = replace(session.info, family=None)
        self.close_session(id)

    def close_session(self, id: str) -> None:
        """Save a session and free its memory."""
        with self._lock:
            self._live.close(id)

    def rewind(self, id: str, seq: int) -> None:
        """Forget events from `seq` on, which their owner lost and is numbering anew."""
        self.close_session(id)
        if self.store.exists and seq:
            self.store.sessions.delete_events(id, seq)
        elif self.store.exists:
            self.store.sessions.delete(id)

    def delete_files(self, id: str) -> None:
        """Remove the files that plugins wrote in the home for one session."""
        shutil.rmtree(private_folder(self.home, id), ignore_errors=True)

    def exclusively(self, name: str) -> AbstractContextManager[None]:
        """A lock between the processes that share this home."""
        return exclusively(self.home / name)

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
        """Save the sessions and close the store. Leaving a `with` block does this."""
        with self._lock:
            self._live.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find(
        self,
        id: str,
        frontend: Frontend,
        given: Overrides | None = None,
        now: SessionInfo | None = None,
    ) -> Session | None:
        session = self._live.get(id)
        self._live.save_abandoned()
        return session or self._opener.load(id, frontend, given, now)

    def _resolver_for(self, info: SessionInfo, given: Overrides | None) -> Resolver:
        own, parents = [id_ for id_ in (info.family, info.header.id) if id_], self._parents(info)
        layers, top = self.settings, [self._given, given]
        return lambda provider: layers.resolve(
            provider=provider, sessions=own, parents=parents, given=top
        )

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
