"""Finds the session that a `message_history` carries on.

A history can be run again after a failure, or be the start of many conversations. So each run ends
with a mark, and a run that does not begin at its session's end forks from the last mark it holds.
"""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from weakref import WeakSet

import msgspec
from pydantic_ai.messages import ModelMessage, ModelResponse

from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.memory import CORE_FORMAT, Snapshot
from dsh_core.runtime.sessions.session import Session
from dsh_core.storage.sessions import Stored

_SESSION_KEY = "dsh_session"
"""In each response's `metadata`."""
_RUN_END = ".run-end"
_FRONTEND = Frontend("pydantic-ai")
# Not per capability: a server may build an agent for each request, on one host.
_running: WeakSet[Session] = WeakSet()
_lock = threading.Lock()


class Branches:
    def __init__(self, host: Host, cwd: str | PathLike[str] | None) -> None:
        self._host = host
        self._cwd = cwd

    def open(
        self, conversation_id: str | None, history: Sequence[ModelMessage], ids: Collection[str]
    ) -> Session:
        """`ids` are those of the history's entries."""
        with _lock:
            session = self._session(_named_in(history) or conversation_id)
            busy, end = session in _running, session.history.next_seq
            if (mark := _last_mark(session, ids)) is None:
                session = self._session(None) if busy or end else session
            elif busy or (mark.base.session, mark.base.events) != (session.id, end):
                session = self._host.fork(mark, frontend=_FRONTEND)
            _running.add(session)
            return session

    def close(self, session: Session, history: Sequence[ModelMessage], last_id: str | None) -> None:
        if history and _named_in(history) is None:  # A compaction has taken every response.
            history[-1].metadata = (history[-1].metadata or {}) | {_SESSION_KEY: session.id}
        if last_id:
            body = dump_json((last_id, session.snapshot()))
            session.data.memory.append(Stored(CORE, _RUN_END, CORE_FORMAT, body))
        session.save()
        _running.discard(session)

    def _session(self, id: str | None) -> Session:
        return self._host.session(id, cwd=self._cwd, frontend=_FRONTEND)


def stamped(response: ModelResponse, session_id: str) -> ModelResponse:
    return replace(response, metadata=(response.metadata or {}) | {_SESSION_KEY: session_id})


def _named_in(history: Sequence[ModelMessage]) -> str | None:
    for message in reversed(history):
        if _SESSION_KEY in (message.metadata or ()):
            return str((message.metadata or {})[_SESSION_KEY])
    return None


def _last_mark(session: Session, ids: Collection[str]) -> Snapshot | None:
    for row in reversed(session.data.memory.records):
        if row.kind == _RUN_END and row.plugin == CORE:
            last_id, mark = load_json(row.body)
            if last_id in ids:
                return msgspec.convert(mark, Snapshot)
    return None
