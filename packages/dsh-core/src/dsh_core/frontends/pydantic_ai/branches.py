"""Finds the session that a `message_history` carries on.

A history can be run again after a failure, or be the start of many conversations. So only a history
that holds its session's newest message goes on in that session, and any other gets a branch.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from weakref import WeakSet

from pydantic_ai.messages import ModelMessage, ModelResponse

from dsh_core.engine import Entry, Frontend, Host, Run, Session

_SESSION_KEY = "dsh_session"
"""In each response's `metadata`."""
_FRONTEND = Frontend("pydantic-ai", keeps_everything=True)
# Not per capability: a server may build an agent for each request, on one host.
_running: WeakSet[Session] = WeakSet()
_lock = threading.Lock()


def open_run(
    host: Host, name: str | None, cwd: str | PathLike[str] | None, history: Sequence[Entry]
) -> Run:
    """A run that has its session to itself, until `close_run`."""
    with _lock:
        run = Run(host, host.session(name, cwd=cwd, frontend=_FRONTEND))
        if run.session in _running or not _goes_on(run, history):
            run = run.branch(history)
        _running.add(run.session)
        return run


def close_run(run: Run, history: list[ModelMessage]) -> None:
    if history and session_named_in(history) is None:  # A compaction has taken every response.
        history[-1].metadata = (history[-1].metadata or {}) | {_SESSION_KEY: run.session.id}
    run.session.save()
    _running.discard(run.session)


def stamped(response: ModelResponse, session_id: str) -> ModelResponse:
    return replace(response, metadata=(response.metadata or {}) | {_SESSION_KEY: session_id})


def session_named_in(history: Sequence[ModelMessage]) -> str | None:
    for message in reversed(history):
        if message.metadata and _SESSION_KEY in message.metadata:
            return str(message.metadata[_SESSION_KEY])
    return None


def _goes_on(run: Run, history: Sequence[Entry]) -> bool:
    known = run.known
    if not known:
        return not run.history.events
    return any(entry.key == known[-1].key for entry in reversed(history))
