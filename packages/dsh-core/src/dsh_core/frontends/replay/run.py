"""One replay, from a recording to its outcome."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count
from typing import Any

from dsh_core.api.bill import Bill
from dsh_core.api.spec import Finding
from dsh_core.engine import Frontend, Host, Run, Session
from dsh_core.frontends.replay.playback import Clock, Counts, Playback, Recording
from dsh_core.model.errors import InputError
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import dump_json
from dsh_core.model.requests import Request

_FRONTEND_NAME = "replay"
_SAVE_LOCK = "replay.lock"


@dataclass(frozen=True)
class Outcome:
    session: Session
    counts: Counts
    activities: list[Activity]
    findings: list[tuple[str, Finding]]
    notes: list[str]
    bills: dict[str, Bill]
    """By route."""
    unknown_rows: Counter[str]
    time_zero: int
    """Taken off the times in a report, so that one of an undated recording is repeatable."""

    @property
    def bill(self) -> Bill:
        return sum(self.bills.values(), Bill())

    @property
    def effects(self) -> list[Activity]:
        """The activities, less the host's row for each request."""
        return [activity for activity in self.activities if not activity.is_request]


def replay(
    host: Host,
    recording: Recording,
    *,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    save: bool = False,
    name: str = "",
    source: str = "",
    copied: int = 0,
    on_request: Callable[[Request], None] | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """`name` and `source` are as for `Session.describe`, and `copied` is as for `Playback`."""
    header = recording.header

    def replay_id(recorded_id: str) -> str:
        """Never a live session's. A subagent can work out its parent's."""
        named = [recording.agent, recorded_id or recording.digest.hex(), settings or {}]
        return f"replay-{hashlib.sha256(dump_json(named)).hexdigest()[:12]}"

    id_ = replay_id(header.id)
    clock = Clock(recording.started)
    # Two saves of one input would share an id and a folder.
    with host.exclusively(_SAVE_LOCK) if save else nullcontext():
        session = host.session(
            _vacate(host, id_, recording) if save else id_,
            cwd=header.cwd,
            parent=header.parent and replay_id(header.parent),
            frontend=Frontend(
                _FRONTEND_NAME,
                workspace=False,
                injects=False,
                stops=False,
                sends_requests=False,
                autosave=False,
                live_settings=False,
                clock=clock,
            ),
            settings=settings,
            stored=save,
        )
        session.describe(agent=recording.agent, name=name or header.id, source=source)
        on_request = on_request or (lambda request: None)
        playback = Playback(Run(host, session), clock, on_request, copied)
        try:
            session.settings.checked()
            for share in recording.play(playback):
                on_progress(share)
            session.inbox.take_messages()  # Reports what still waits for a step.
            findings = session.review()
            bills = session.bills()
            if save and not (session.is_stored and session.save()):
                raise InputError(f"the replay could not be saved in {host.store.path}")
        except BaseException:
            if save:  # Closing the host would store half a replay.
                session.discard()
                host.delete_files(session.id)
            raise
    return Outcome(
        session,
        playback.counts,
        playback.activities,
        findings,
        playback.notes,
        bills,
        playback.unknown_rows,
        time_zero=0 if recording.is_dated else int(recording.started * 1000),
    )


def _vacate(host: Host, wanted: str, recording: Recording) -> str:
    """A free id. An earlier replay of the same session gives way, unless it has been added to."""
    stored = host.store.sessions
    for number in count(1):
        id_ = wanted if number == 1 else f"{wanted}-{number}"
        host.close_session(id_)
        info = stored.info(id_)
        if info is None:
            break
        # Two machines may have given one id to different sessions.
        is_same = info.created == recording.started or not recording.is_dated
        if is_same and info.frontend == _FRONTEND_NAME and stored.revision(id_) == 1:
            break
    stored.delete(id_)
    host.delete_files(id_)
    return id_
