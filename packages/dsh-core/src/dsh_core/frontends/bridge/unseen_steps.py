"""Looks in DSH's own logs for steps that ran in a process which never loaded the bridge."""

from contextlib import suppress
from pathlib import Path

from dsh_core.formats.dsh_log import DshLog
from dsh_core.model.errors import InputError
from dsh_core.model.events import Event

_NEWEST_LOGS = 10


def steps_since(dsh_home: Path, since: float) -> list[float]:
    """The times of the steps in turns that began after `since`. All times are in seconds."""
    changed = {path: path.stat().st_mtime for path in dsh_home.glob("sessions/*/*/session*.jsonl*")}
    newest = sorted(changed, key=changed.__getitem__)[-_NEWEST_LOGS:]
    return [time for path in newest if changed[path] > since for time in _steps(path, since)]


def _steps(path: Path, since: float) -> list[float]:
    times: list[float] = []
    turn_began = 0.0
    with suppress(InputError, OSError):  # A log that we cannot read proves nothing.
        for entry in DshLog(path).entries():
            if not isinstance(entry, Event):
                continue
            if entry.type == "turn/start":
                turn_began = entry.time / 1000
            elif entry.type == "step/start" and turn_began > since:
                times.append(entry.time / 1000)
    return times
