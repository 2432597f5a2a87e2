"""Puts a session together: a new one, one from the store, or a fork."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import event_from_json
from dsh_core.model.events import Activity
from dsh_core.model.history import History
from dsh_core.model.jsonio import load_json
from dsh_core.runtime.billing.request_log import RequestLog
from dsh_core.runtime.plugins.context import SessionData
from dsh_core.runtime.plugins.discovery import Plugin
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.memory import Memory, Snapshot
from dsh_core.runtime.sessions.saver import Saver
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.settings.layers import Resolved
from dsh_core.storage.archive import Archive, ScratchArchive, private_folder
from dsh_core.storage.database import StoreError
from dsh_core.storage.sessions import SessionInfo, Stored
from dsh_core.storage.store import Store

Overrides = Mapping[str, Mapping[str, Any]]
"""Settings for one run, by namespace."""
Resolver = Callable[[str | None], Resolved]
"""A session's settings for a provider."""


@dataclass
class Opener:
    store: Store
    plugins: Sequence[Plugin]
    strict: bool
    resolver_for: Callable[[SessionInfo, Overrides | None], Resolver]

    def begin(
        self,
        info: SessionInfo,
        frontend: Frontend,
        given: Overrides | None,
        *,
        stored: bool = True,
        scratch: bool = False,
    ) -> Session:
        """With `scratch`, its files stay in memory too."""
        history, memory = History(info.header), Memory(stored)
        return self._build(info, history, memory, frontend, given, scratch=scratch)

    def load(
        self, id: str, frontend: Frontend, given: Overrides | None, now: SessionInfo | None = None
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
            return self._build(info, history, memory, frontend, given, revision)
        except StoreError:
            raise
        except ValueError as error:
            raise StoreError(f"the store {self.store.path} is damaged: {error}") from None

    def fork(
        self,
        origin: Session,
        snapshot: Snapshot,
        id: str,
        frontend: Frontend,
        related: bool,
        stored: bool,
    ) -> Session:
        info = replace(
            origin.info,
            header=replace(origin.info.header, id=id),
            created=frontend.clock(),
            family=(origin.info.family or origin.id) if related else None,
            base=snapshot.base,
        )
        memory = Memory(stored and origin.data.memory.stored)
        memory.load({}, origin.data.memory.records[: snapshot.base.records])
        for plugin, (version, body) in snapshot.states.items():
            memory.set_state(Stored(plugin, "state", version, body.encode()))
        history = History(info.header)
        for event in origin.history.events[:]:
            if event.seq < snapshot.base.events:
                history.apply(event)
        session = self._build(info, history, memory, frontend, None)
        if not related:
            session.saver.start_afresh()
        return session

    @cached_property
    def _by_hook(self) -> dict[str, list[Plugin]]:
        hooks = {hook for plugin in self.plugins for hook in plugin.hooks}
        return {
            hook: sorted((p for p in self.plugins if hook in p.hooks), key=lambda p: p.rank(hook))
            for hook in hooks
        }

    def _stored_activities(self, info: SessionInfo) -> list[Activity]:
        return self.store.sessions.inherited_activities(info) if self.store.exists else []

    def _build(
        self,
        info: SessionInfo,
        history: History,
        memory: Memory,
        frontend: Frontend,
        given: Overrides | None,
        revision: int = 0,
        scratch: bool = False,
    ) -> Session:
        header, resolve = info.header, self.resolver_for(info, given)
        if not frontend.live_settings:
            resolve = cache(resolve)
        private = private_folder(self.store.path.parent, info.family or header.id)
        workspace = Path(header.cwd).absolute() if info.workspace and header.cwd else None
        data = SessionData(
            history,
            memory,
            ScratchArchive(private) if scratch else Archive(private, workspace),
            frontend,
            resolve(info.route.provider if info.route else None),
            info.route,
            frozenset(plugin.name for plugin in self.plugins if plugin.spec.required),
        )
        if revision or info.base:
            data.requests = RequestLog(partial(self._stored_activities, info))
        dispatcher = Dispatcher(data, self._by_hook, self.strict)
        saver = Saver(self.store, info, history, memory, revision)
        return Session(dispatcher, self.plugins, saver, resolve)
