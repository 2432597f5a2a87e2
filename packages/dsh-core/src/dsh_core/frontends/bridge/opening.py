"""Finds or begins our copy of a DSH session, and brings it in line with DSH's log."""

from contextlib import suppress

from dsh_core.api.words import Words
from dsh_core.engine import Frontend, Host, Session, StoreError
from dsh_core.model.jsonio import Json

FRONTEND = Frontend("dsh", closes_cut_calls=True)
_IN_MEMORY = Words("{error}; this session is kept in memory only", "{error}；本会话只保存在内存中")


def open_session(host: Host, params: Json) -> Session:
    """`times` are those of DSH's events, by seq.

    `parent` is the session of which this is a subagent, and `origin` the one that it branched from.
    """
    host.check_required()
    with suppress(StoreError):  # Opening the session reports it.
        if params.get("origin") and host.find_session(params["session"], FRONTEND) is None:
            _begin_branch(host, params)
    session = _session(host, params)
    shared = _shared_events(session, params["times"])
    if shared < session.history.next_seq:
        # DSH was killed before it wrote events that we have, or the id has been used again.
        try:
            host.rewind(session.id, shared)
            session = _session(host, params)
        except StoreError as error:
            session = _session(host, params, stored=False)
            session.warn(_IN_MEMORY.fill(error=error))
    if params.get("parent") and not session.history.events:
        with suppress(StoreError):
            _copy_inherited_events(host, session, params)
    return session


def _session(host: Host, params: Json, stored: bool = True) -> Session:
    return host.session(
        params["session"],
        cwd=params.get("cwd"),
        parent=params.get("parent"),
        frontend=FRONTEND,
        stored=stored,
    )


def _begin_branch(host: Host, params: Json) -> None:
    origin = host.find_session(params["origin"], FRONTEND)
    shared = _shared_events(origin, params["times"]) if origin else 0
    host.branch(params["origin"], params["session"], shared)


def _copy_inherited_events(host: Host, session: Session, params: Json) -> None:
    """A forked subagent begins with results that `tool_result` has had already."""
    parent = host.find_session(params["parent"], FRONTEND)
    if parent is None:
        return
    shared = _shared_events(parent, params["times"])
    for event in parent.history.events[:]:
        if event.seq < shared:
            session.record(event, past=True, checked=True)


def _shared_events(session: Session, times: list[int]) -> int:
    """The seq up to which `session` has the same events as DSH's log."""
    shared = 0
    for event in session.history.events:
        if event.seq >= len(times) or event.time != times[event.seq]:
            break
        shared = event.seq + 1
    return shared
