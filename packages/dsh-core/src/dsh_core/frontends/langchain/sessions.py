"""Finds the session that a history carries on.

Each reply is stamped with a moment in its session. Only the newest stamp goes on in that session.
An older one, as after time travel, gets a fork from its own moment, and so has nothing later.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from uuid import uuid4
from weakref import WeakSet

import msgspec

from dsh_core import Json
from dsh_core.engine import Edit, Entry, Frontend, Host, Run, Session, Snapshot, StoreError

STAMP = "dsh_plugins"
"""A key in a message's `response_metadata`, and in the agent's state."""
_FRONTEND = Frontend("langchain")
_RECORD = "langchain-reply"
# Not per middleware: a server may build an agent for each request, on one host.
_running: WeakSet[Session] = WeakSet()
_lock = threading.Lock()


def open_run(
    host: Host, cwd: str | PathLike[str] | None, history: Sequence[Entry], last_stamp: Json | None
) -> Run:
    """A run that has its session to itself, until `close_run`. `last_stamp` is the state's."""
    host.check_required()
    replies = (entry.source for entry in reversed(history) if entry.role == "assistant")
    stamp = next(filter(None, (reply.response_metadata.get(STAMP) for reply in replies)), None)
    summarized = summary_in(history) is not None
    stamp = last_stamp if summarized and not stamp else stamp
    with _lock:
        session, moment, is_newest = _find(host, stamp) or (None, None, False)
        if session is None or moment is None:
            session = host.session(cwd=cwd, frontend=_FRONTEND)
        elif (
            not is_newest or session in _running or _went_elsewhere(host, session, moment, history)
        ):
            session = host.fork(moment, frontend=_FRONTEND, origin=session)
        _running.add(session)
        return Run(host, session)


def close_run(run: Run) -> None:
    run.session.save()
    _running.discard(run.session)


def new_stamp(session: Session) -> Json:
    reply = uuid4().hex
    session.keep(_RECORD, (reply, session.snapshot()))
    return {"session": session.id, "reply": reply}


def summary_in(history: Sequence[Entry]) -> int | None:
    """Where `SummarizationMiddleware` has put its summary."""
    for at, entry in enumerate(history):
        if entry.role != "system":
            is_summary = entry.source.additional_kwargs.get("lc_source") == "summarization"
            return at if is_summary else None
    return None


def _find(host: Host, stamp: Json | None) -> tuple[Session, Snapshot, bool] | None:
    """The stamp's session and moment, and whether no reply has come since."""
    with suppress(StoreError):  # Beginning a new session reports it.
        for _ in range(2) if stamp else ():
            assert stamp
            session = host.find_session(stamp["session"], _FRONTEND)
            if session is None:
                return None
            for age, (reply, moment) in enumerate(session.kept(_RECORD)):
                if reply == stamp["reply"]:
                    return session, msgspec.convert(moment, Snapshot), age == 0
            host.close_session(session.id)  # Another process has carried it on, so read it anew.
    return None


def _went_elsewhere(
    host: Host, session: Session, moment: Snapshot, history: Sequence[Entry]
) -> bool:
    """A request that failed has left input in the session, and `history` lacks it."""
    if session.history.next_seq == moment.base.events:
        return False
    changes = Run(host, session).changes(history)
    return any(isinstance(change, Edit) and change.rewinds for change in changes)
