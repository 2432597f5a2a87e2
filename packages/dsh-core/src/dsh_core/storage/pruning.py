"""Removes old sessions, and the files that no other session names."""

import os
import stat
import time
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.storage.archive import PARTIAL_PREFIX, private_folder
from dsh_core.storage.database import StoreError, from_key
from dsh_core.storage.overrides import scope_of
from dsh_core.storage.sessions import FILE_RECORD, SESSION_TABLES, SessionInfo
from dsh_core.storage.store import Store

_UNDELETED = "prune.undeleted"
"""Files whose sessions are gone. They are noted with the removal, so a crash orphans none."""
_CLOCK_SLACK_SECONDS = 60
_WRITE_SECONDS = 3600
"""A partial file older than this is no longer being written."""


class OldSession(NamedTuple):
    info: SessionInfo
    updated: float
    size: int


@dataclass
class Plan:
    sessions: list[OldSession] = field(default_factory=list)
    needed: dict[str, str] = field(default_factory=dict)
    """Sessions that were chosen but stay, each with a kept session that builds on it."""
    detached: list[SessionInfo] = field(default_factory=list)
    """Forks of a session that was named. Each keeps a copy of the past that it shares."""
    bases: list[str] = field(default_factory=list)
    """Sessions that stay, and hold the past of a fork that was named."""
    files: dict[Path, int] = field(default_factory=dict)
    """With their sizes."""
    shared_files: list[Path] = field(default_factory=list)
    changed_files: list[Path] = field(default_factory=list)
    """Edited or replaced since their sessions last ran, so no longer only ours."""
    problems: list[str] = field(default_factory=list)


def plan_pruning(store: Store, before: float, only: Collection[str] = ()) -> Plan:
    """What `prune` would remove: sessions last saved `before` then, and in `only` if given."""
    return _plan(store, before, only)[0]


def prune(store: Store, before: float, only: Collection[str] = ()) -> Plan:
    """Returns what was removed. What could not be is in `problems`, and the next run tries it."""
    # One transaction, so that no session is resumed or forked between the choice and the removal.
    with store.database.transaction():
        plan, last_used = _plan(store, before, only)
        for fork in plan.detached:
            store.sessions.detach(fork)
        for session in plan.sessions:
            store.sessions.delete(session.info.header.id)
        families = {info.family for info, _ in store.sessions.recent()}
        for name in {session.info.header.id for session in plan.sessions} - families:
            store.overrides.remove(scope_of(session=name))
        _note_undeleted(store, last_used)
    private = _private_root(store)
    for path in list(plan.files):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            plan.problems.append(f"{path}: {error.strerror}")
            del plan.files[path]
        else:
            del last_used[path]
    for folder in {path.parent for path in plan.files}:
        with suppress(OSError):  # It is not empty.
            while private in folder.parents:
                folder.rmdir()
                folder = folder.parent
    try:
        _note_undeleted(store, last_used)
        _give_space_back(store)
    except StoreError as error:
        plan.problems.append(f"the store keeps its size for now: {error}")
    return plan


def _plan(store: Store, before: float, only: Collection[str]) -> tuple[Plan, dict[Path, float]]:
    """Also returns when each file that is to go was last in use."""
    stored = {info.header.id: (info, updated) for info, updated in store.sessions.recent()}
    if unknown := [name for name in only if name not in stored]:
        raise InputError(f"no session {unknown[0]} is stored; `dsh-plugins sessions` lists them")
    chosen = {name for name in only or stored if stored[name][1] < before}
    infos = {name: info for name, (info, _) in stored.items()}
    plan = Plan(needed=_needed(infos, chosen, forks_count=not only))
    going = chosen - plan.needed.keys()
    sizes = _sizes(store)
    plan.sessions = [OldSession(*row, sizes[name]) for name, row in stored.items() if name in going]
    staying = [info for name, info in infos.items() if name not in going]
    plan.detached = [info for info in staying if info.base and info.base.session in going]
    plan.bases = _bases(infos, going) if only else []
    last_used = _undeleted(store)
    kept: set[Path] = set()
    for fork in plan.detached:
        records = store.sessions.records(fork)
        kept.update(Path(load_json(row.body)) for row in records if row.kind == FILE_RECORD)
    for name, recorded in store.sessions.files():
        path = _present_place(Path(recorded), infos.get(name))
        if name in going:
            last_used[path] = max(stored[name][1], last_used.get(path, 0))
        else:
            kept.add(path)
    folders = {path.parent for path in (*last_used, *kept)}
    private = _private_root(store)
    last_used |= _partial_files(folders.union(private.glob("*/"), private.glob("*/*/")))
    last_used = _unrecorded_files(store, plan, staying, 0 if only else before) | last_used
    return plan, _sort_files(plan, last_used, kept)


def _bases(infos: Mapping[str, SessionInfo], going: set[str]) -> list[str]:
    bases: set[str] = set()
    for name in going:
        info = infos[name]
        while info.base and info.base.session in infos and info.base.session not in bases:
            bases.add(info.base.session)
            info = infos[info.base.session]
    return sorted(bases - going)


def _present_place(path: Path, info: SessionInfo | None) -> Path:
    """Where a recorded file is now, if the session has been resumed in a project that moved."""
    if info is None or not info.workspace or not info.header.cwd or os.path.lexists(path):
        return path
    # At least a folder and the name must match, so that no file of the user's is mistaken for it.
    places = (Path(info.header.cwd, *path.parts[at:]) for at in range(1, len(path.parts) - 1))
    return next(filter(os.path.lexists, places), path)


def _unrecorded_files(
    store: Store, plan: Plan, staying: list[SessionInfo], before: float
) -> dict[Path, float]:
    """All in the home's folders that no session keeps, since a kill may have lost their records."""

    def folder_of(info: SessionInfo) -> Path:
        return private_folder(store.path.parent, info.family or info.header.id)

    in_use = set(map(folder_of, staying))
    going = {folder_of(session.info) for session in plan.sessions}
    # A session that was never saved may be running now.
    cutoff = min(before, time.time() - _WRITE_SECONDS)
    found = {}
    for folder in set(_private_root(store).glob("*/")) - in_use:
        with suppress(OSError):
            for path in filter(Path.is_file, folder.rglob("*")):
                written = path.lstat().st_mtime
                if folder in going or written < cutoff:
                    found[path] = written
    return found


def _private_root(store: Store) -> Path:
    return private_folder(store.path.parent, "").parent


def _partial_files(folders: set[Path]) -> dict[Path, float]:
    """What killed processes left half written, with when."""
    found = {}
    for folder in folders:
        with suppress(OSError):
            for path in folder.glob(PARTIAL_PREFIX + "?" * 8):  # As mkstemp names them.
                if (written := path.lstat().st_mtime) < time.time() - _WRITE_SECONDS:
                    found[path] = written
    return found


def _needed(
    stored: Mapping[str, SessionInfo], chosen: set[str], forks_count: bool
) -> dict[str, str]:
    """A fork reads its base's rows; forks and subagents inherit their forebears' settings."""
    needed: dict[str, str] = {}
    waiting = [(name, name) for name in stored if name not in chosen]
    while waiting:
        name, kept = waiting.pop()
        info = stored[name]
        origins = (info.base and info.base.session, info.family) if forks_count else ()
        for forebear in (*origins, info.header.parent):
            if forebear and forebear in chosen and forebear not in needed:
                needed[forebear] = kept
                waiting.append((forebear, kept))
    return needed


def _sort_files(plan: Plan, last_used: Mapping[Path, float], kept: set[Path]) -> dict[Path, float]:
    # One file has many paths (through links, `..` or letter case), so compare what they lead to.
    names, shared = {path.name for path in last_used}, set()
    for path in (path for path in kept if path.name in names):
        with suppress(OSError):
            status = path.lstat()
            shared.add((status.st_dev, status.st_ino))
    going, sorted_already = {}, set()
    for path, used in sorted(last_used.items(), key=lambda item: -item[1]):
        try:
            status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            plan.problems.append(f"{path}: {error.strerror}")
            going[path] = used
            continue
        if (identity := (status.st_dev, status.st_ino)) in sorted_already:
            continue
        sorted_already.add(identity)
        if identity in shared:
            plan.shared_files.append(path)
        elif not stat.S_ISREG(status.st_mode) or status.st_mtime > used + _CLOCK_SLACK_SECONDS:
            plan.changed_files.append(path)
        else:
            plan.files[path], going[path] = status.st_size, used
    return going


def _sizes(store: Store) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for table in SESSION_TABLES:
        sql = f"SELECT session, sum(length(body)) FROM {table} GROUP BY session"
        sizes.update({from_key(key): size for key, size in store.database.query(sql)})
    return sizes


def _undeleted(store: Store) -> dict[Path, float]:
    rows = store.database.query("SELECT body FROM meta WHERE key = ?", (_UNDELETED,))
    return {Path(path): used for (body,) in rows for path, used in load_json(body).items()}


def _note_undeleted(store: Store, last_used: Mapping[Path, float]) -> None:
    body = dump_json({str(path): used for path, used in last_used.items()})
    store.database.query("INSERT OR REPLACE INTO meta VALUES (?, ?)", (_UNDELETED, body))


def _give_space_back(store: Store) -> None:
    if store.database.query("PRAGMA freelist_count")[0][0]:
        store.database.query("VACUUM")
    # In WAL mode the file shrinks only when the log is written back.
    store.database.query("PRAGMA wal_checkpoint(TRUNCATE)")
