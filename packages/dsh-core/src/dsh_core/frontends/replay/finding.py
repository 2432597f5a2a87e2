"""Finds recorded sessions: in a folder, or where the agents keep them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from dsh_core.frontends.replay.readers import dsh
from dsh_core.frontends.replay.readers.opencode_store import is_store, logs_in_store
from dsh_core.frontends.replay.readers.reader import Log, Reader, log_in_file
from dsh_core.frontends.replay.recordings import READERS, blamed_on, open_recording
from dsh_core.model.errors import InputError, UnknownFormatError

_LOG_SUFFIXES = (".jsonl", ".ndjson", ".zst", ".zstd")
_DOCUMENT_SUFFIXES = (".json", ".txt")
_DATABASE_SUFFIXES = (".db", ".sqlite")
_OTHERS_FOLDERS = (".git", ".venv", "node_modules")


@dataclass
class Found:
    logs: list[Log] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    places: list[Path] = field(default_factory=list)
    """Where it looked."""

    def newest_first(self) -> list[Log]:
        return sorted(set(self.logs), key=lambda log: (-log.changed, str(log)))

    def add(self, path: Path, suffixes: tuple[str, ...]) -> None:
        """A file, or what a folder holds under these suffixes."""
        self.places.append(path)
        if not path.is_dir():
            self._add_file(path)
            return
        for folder, folders, names in os.walk(path, onerror=self._note):
            if is_store(Path(folder)):
                self._add_file(Path(folder))
                folders.clear()
                continue
            folders[:] = sorted(name for name in folders if name not in _OTHERS_FOLDERS)
            for name in sorted(set(names) - dsh.superseded(names)):
                if name.lower().endswith(suffixes) and not name.startswith("."):
                    self._add_file(Path(folder, name))

    def add_places(self, reader: Reader) -> None:
        for place in dict.fromkeys(reader.places(reader.home())):
            if os.path.exists(place):  # noqa: PTH110 (`Path.exists` raises without permission.)
                self.add(place, _LOG_SUFFIXES)
            else:
                self.places.append(place)

    def _add_file(self, path: Path) -> None:
        try:
            with blamed_on(path):
                may_be_store = path.is_dir() or path.suffix.lower() in _DATABASE_SUFFIXES
                if may_be_store and (path.is_dir() or path.is_file()) and is_store(path):
                    self.logs += logs_in_store(path)
                elif (log := log_in_file(path)).size or path in self.places:
                    self.logs.append(log)  # Agents leave empty logs, which are no news.
        except (InputError, OSError) as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        self.problems.append(described(error))


def described(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)


def logs_in(*paths: Path) -> Found:
    found = Found()
    homes = {reader.home().absolute(): reader for reader in READERS}
    for path in paths:
        # An agent's home also holds its settings and keys, which need not be opened.
        count = len(found.logs)
        if reader := homes.get(path.absolute()):
            found.add_places(reader)
        if len(found.logs) == count:
            found.add(path, (*_LOG_SUFFIXES, *_DOCUMENT_SUFFIXES, *_DATABASE_SUFFIXES))
    return found


def logs_in_usual_places(readers: Iterable[Reader]) -> Found:
    found = Found()
    for reader in readers:
        found.add_places(reader)
    return found


def chosen_log(path: Path | None, session: str | None = None) -> Log:
    """The log for `replay`. Of several, the newest that has a reply and is no subagent's."""
    found = logs_in(path) if path else logs_in_usual_places([dsh.READER])
    if not path and (session or not found.logs):
        found = logs_in_usual_places(READERS)
    logs = [log for log in found.newest_first() if not session or log.session == session]
    if path and not path.is_dir():
        if found.problems:
            raise InputError(found.problems[0])
        if logs and not logs[0].session:
            return logs[0]
    second_best = []
    for log in logs:
        try:
            with blamed_on(log):
                recording = open_recording(log)
        except UnknownFormatError:
            continue
        if recording.has_replies and not recording.header.parent:
            return log
        second_best.append(log)
    if second_best:
        return second_best[0]
    places = ", ".join(map(str, found.places))
    if session:
        raise InputError(f"no opencode session {session} is in {places}")
    hint = "" if path else "; name a path, or try `dsh-plugins replay --example`"
    raise InputError(f"no session is in {places}{hint}")
