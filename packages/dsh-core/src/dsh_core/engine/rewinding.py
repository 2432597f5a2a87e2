"""Finds the point at which a history left a session, so that a branch can begin there."""

from collections.abc import Sequence

import msgspec

from dsh_core.engine.entries import Entry
from dsh_core.runtime.sessions.memory import Snapshot
from dsh_core.runtime.sessions.session import Session

_RECORD = "run-end"


def note_turn_end(session: Session, last_key: str) -> None:
    session.keep(_RECORD, (last_key, session.snapshot()))


def last_shared_turn_end(session: Session, sent: Sequence[Entry]) -> tuple[str, Snapshot] | None:
    """The newest end of a turn whose last message is in `sent`, with that message's key."""
    keys = {entry.key for entry in sent}
    for key, snapshot in session.kept(_RECORD):
        if key in keys:
            return key, msgspec.convert(snapshot, Snapshot)
    return None
