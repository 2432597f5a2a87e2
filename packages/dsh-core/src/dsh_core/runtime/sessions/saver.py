"""Keeps the store in step with one session. It can outlive the session, to save what is left."""

from msgspec.structs import replace

from dsh_core.formats.dsh_messages import event_to_json, other_fields
from dsh_core.model.events import Event
from dsh_core.model.history import History
from dsh_core.model.jsonio import dump_json
from dsh_core.runtime.sessions.memory import Memory
from dsh_core.storage.sessions import SessionInfo, Unsaved
from dsh_core.storage.store import Store


class Saver:
    """Whatever reads or writes the store may raise `StoreError`."""

    def __init__(
        self, store: Store, info: SessionInfo, history: History, memory: Memory, revision: int
    ) -> None:
        self.info = info
        self._store = store
        self._history = history
        self._memory = memory
        self._revision = revision
        self._saved_info = info if revision else None

    def add(self, event: Event) -> None:
        if self._memory.stored:
            self._memory.unsaved.events.append(self._row(event))

    def save(self) -> None:
        memory = self._memory
        if not memory.stored or (memory.unsaved == Unsaved() and self.info is self._saved_info):
            return
        with self._store.database.transaction():
            if not self._has_foundation():
                self.start_afresh()
            revision = self._store.sessions.save(self.info, memory.unsaved)
        # After a gap another process has saved too, and the next refresh reads its changes.
        self._revision = revision if revision == self._revision + 1 else revision - 1
        memory.unsaved, self._saved_info = Unsaved(), self.info

    def is_behind(self) -> bool:
        """Whether another process has saved the session since."""
        return 0 < self._revision < self._store.sessions.revision(self.info.header.id)

    def catch_up(self) -> None:
        """Take the plugins' state and records from the store. Save first."""
        stored, id_ = self._store.sessions, self.info.header.id
        self._revision = stored.revision(id_)
        self._memory.load(stored.states(id_), stored.records(self.info))

    def _has_foundation(self) -> bool:
        """What this save builds on may have been pruned or, for a fork, never have been saved."""
        if self._revision:
            return bool(self._store.sessions.revision(self.info.header.id))
        return self.info.base is None or self._store.sessions.holds(self.info.base)

    def start_afresh(self) -> None:
        """Have the next save write everything, so that the session builds on no other."""
        memory = self._memory
        self.info, self._revision = replace(self.info, base=None), 0
        memory.unsaved.events = list(map(self._row, self._history.events))
        memory.unsaved.states, memory.unsaved.records = dict(memory.states), memory.records[:]

    def _row(self, event: Event) -> tuple[int, bytes]:
        if event.type == "tool/call":
            call = self._history.call(str(event.data.get("callId")))
            is_newest = event.seq + 1 == self._history.next_seq
            if call and is_newest and call.arguments == event.data.get("arguments"):
                # The reply holds them too, and the history puts them back.
                event = replace(event, data=other_fields(event.data, "arguments") or {})
        return event.seq, dump_json(event_to_json(event))
