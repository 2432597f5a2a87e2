"""One replay, from a recording to its outcome."""

import gc
import hashlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count
from typing import Any

from dsh_core.api.spec import Finding
from dsh_core.frontends.replay.playback import Clock, Counts, Playback, Recording
from dsh_core.model.errors import InputError
from dsh_core.model.events import Activity
from dsh_core.model.jsonio import dump_json
from dsh_core.model.requests import Request
from dsh_core.runtime.host import Host
from dsh_core.runtime.sessions.frontend import Frontend
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.steps.request_sizes import is_request
from dsh_core.storage.archive import private_folder
from dsh_core.storage.locks import exclusively

_FRONTEND_NAME = "replay"
_SAVE_LOCK = "replay.lock"


@dataclass(frozen=True)
class Outcome:
    session: Session
    counts: Counts
    activities: list[Activity]
    findings: list[tuple[str, Finding]]
    notes: list[str]

    @property
    def effects(self) -> list[Activity]:
        """The activities, less the host's row for each request."""
        return [activity for activity in self.activities if not is_request(activity)]


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Nearly everything that a replay makes stays alive, so looking for cycles is wasted time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_rare_collections()
def replay(
    host: Host,
    recording: Recording,
    *,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    save: bool = False,
    on_request: Callable[[Request], None] | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Outcome:
    # The recorded id may be a live session's. One made of the input keeps the report repeatable.
    digest = hashlib.sha256(recording.digest + dump_json(settings or {}))
    id_ = f"replay-{digest.hexdigest()[:12]}"
    clock = Clock(recording.started)
    # Two saves of one input would share an id and a folder.
    with exclusively(host.home / _SAVE_LOCK) if save else nullcontext():
        session = host.session(
            _vacate(host, id_) if save else id_,
            cwd=recording.header.cwd,
            parent=recording.header.parent,
            frontend=Frontend(
                _FRONTEND_NAME,
                workspace=False,
                injects=False,
                autosave=False,
                live_settings=False,
                clock=clock,
            ),
            settings=settings,
            stored=save,
        )
        playback = Playback(session, clock, on_request or (lambda request: None))
        try:
            session.settings.checked()
            for share in recording.play(playback):
                on_progress(share)
            session.inbox.take_messages()  # Reports what still waits for a step.
            findings = session.review()
            if save and not (session.data.memory.stored and session.save()):
                raise InputError(f"the replay could not be saved in {host.store.path}")
        except BaseException:
            if save:  # Closing the host would store half a replay.
                session.data.memory.stored = False
                shutil.rmtree(private_folder(host.home, session.id), ignore_errors=True)
            raise
    return Outcome(session, playback.counts, playback.activities, findings, playback.notes)


def _vacate(host: Host, wanted: str) -> str:
    """A free id. An earlier replay of the same input gives way, unless it has been added to."""
    stored = host.store.sessions
    for number in count(1):
        id_ = wanted if number == 1 else f"{wanted}-{number}"
        host.close_session(id_)
        info = stored.info(id_)
        if info is None or (info.frontend == _FRONTEND_NAME and stored.revision(id_) == 1):
            break
    stored.delete(id_)
    shutil.rmtree(private_folder(host.home, id_), ignore_errors=True)
    return id_
