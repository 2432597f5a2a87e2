"""Reads opencode's own store, which it may be writing: SQLite, or in old versions JSON files."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from dsh_core.frontends.replay.readers.reader import Log, log_in_file
from dsh_core.frontends.replay.readers.rows import object_of, seconds_of
from dsh_core.model.errors import InputError, UnknownFormatError
from dsh_core.model.jsonio import Json, load_json

_SQLITE_MAGIC = b"SQLite format 3\0"
_TABLES = {"session", "message", "part"}
_TRIES = 5
_USUAL_PART_BYTES = 2000
_T = TypeVar("_T")


def is_store(path: Path) -> bool:
    """Whether it is a folder of opencode's JSON files, or any SQLite database."""
    if path.is_dir():
        return all((path / name).is_dir() for name in _TABLES)
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def logs_in_store(path: Path) -> list[Log]:
    if path.is_dir():
        return [_log_in_folder(path, file) for file in path.glob("session/*/*.json")]
    return _query(path, lambda database: _logs_in_database(database, path))


def export_from_store(log: Log) -> Json:
    """What `opencode export` would print."""
    if log.path.is_dir():
        return _export_from_folder(log)
    return _query(log.path, lambda database: _export_from_database(database, log.session))


def _query(path: Path, read: Callable[[sqlite3.Connection], _T]) -> _T:
    """Runs `read` on one state of the database. It writes no file there, and stops no writer."""
    path = path.resolve()
    problem = "it keeps changing"
    for _ in range(_TRIES):
        try:
            before = log_in_file(path).stamp
            if not Path(f"{path}-wal").exists():
                # Nobody has it open. An ordinary reader would make journal files, and leave them.
                result = _read_with(path, "immutable=1", read)
                if log_in_file(path).stamp == before:
                    return result
            elif Path(f"{path}-shm").exists():
                return _read_with(path, "mode=ro&readonly_shm=1", read)
            else:
                with TemporaryDirectory() as folder:  # SQLite must make an index of the journal.
                    shutil.copyfile(f"{path}-wal", Path(folder, "copy-wal"))
                    copy = shutil.copyfile(path, Path(folder, "copy"))
                    return _read_with(copy, "mode=ro", read)
        except sqlite3.Error as error:
            problem = str(error)
    raise InputError(f"the database cannot be read: {problem}")


def _read_with(path: Path, options: str, read: Callable[[sqlite3.Connection], _T]) -> _T:
    with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)) as database:
        database.row_factory = sqlite3.Row
        database.execute("BEGIN")
        return read(database)


def _logs_in_database(database: sqlite3.Connection, path: Path) -> list[Log]:
    if not {name for (name,) in database.execute("SELECT name FROM sqlite_master")} >= _TABLES:
        raise UnknownFormatError("a database, but not opencode's")
    changes = "SELECT session_id, count(*), max(time_updated) FROM {} GROUP BY session_id"
    messages, parts = (
        {id_: (count, time) for id_, count, time in database.execute(changes.format(table))}
        for table in ("message", "part")
    )
    logs = []
    for id_, updated in database.execute("SELECT id, time_updated FROM session"):
        part_count, last_part = parts.get(id_, (0, None))
        changed = max(seconds_of(time) or 0 for time in (updated, last_part))
        stamp = f"{updated} {messages.get(id_)} {parts.get(id_)}"
        logs.append(Log(path, changed, part_count * _USUAL_PART_BYTES, stamp, str(id_)))
    return logs


def _export_from_database(database: sqlite3.Connection, session: str) -> Json:
    row = dict(database.execute("SELECT * FROM session WHERE id = ?", [session]).fetchone() or {})
    info = {
        "id": session,
        "directory": row.get("directory"),
        "parentID": row.get("parent_id"),
        "revert": _parsed(row.get("revert")),
    }
    sql = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    messages: dict[str, Json] = {
        id_: {"info": _parsed(data) | {"id": id_}, "parts": []}
        for id_, data in database.execute(sql, [session])
    }
    sql = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
    for message_id, data in database.execute(sql, [session]):
        if message_id in messages:
            messages[message_id]["parts"].append(_parsed(data))
    return {"info": info, "messages": list(messages.values())}


def _log_in_folder(storage: Path, session_file: Path) -> Log:
    files = [session_file, *(storage / "message" / session_file.stem).glob("*.json")]
    changed = max(file.stat().st_mtime for file in files)
    size = len(files) * _USUAL_PART_BYTES
    return Log(storage, changed, size, f"{len(files)} {changed}", session_file.stem)


def _export_from_folder(log: Log) -> Json:
    def documents(*folder: str) -> list[tuple[str, Json]]:
        files = sorted(log.path.joinpath(*folder).glob("*.json"))
        return [(file.stem, _parsed(file.read_bytes())) for file in files]

    info = {"id": log.session}
    for project in log.path.glob("session/*"):
        if (file := project / f"{log.session}.json").exists():
            info = _parsed(file.read_bytes())
    messages = [
        {"info": message, "parts": [part for _, part in documents("part", id_)]}
        for id_, message in documents("message", log.session)
    ]
    return {"info": info, "messages": messages}


def _parsed(data: Any) -> Json:
    """The reader counts an empty object as an unknown row."""
    try:
        return object_of(load_json(data)) if isinstance(data, str | bytes) else {}
    except InputError:
        return {}
