"""Sessions in the store: their events, and what plugins keep and report."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from dsh_core.model.events import Activity, Header
from dsh_core.model.jsonio import dump_json, load_json
from dsh_core.model.requests import NO_ROUTE, Route
from dsh_core.storage.bundles import FILE_RECORD as FILE_RECORD
from dsh_core.storage.bundles import Row, bundle_older_rows, rows_of, unbundle
from dsh_core.storage.database import Database, StoreError, as_key, from_key
from dsh_core.storage.packing import packed, unpacked

SESSION_TABLES = ("events", "states", "records", "activities", "bundles", "links", "digests")
"""Those whose rows belong to one session."""
_SAVES_BETWEEN_BUNDLES = 16
_T = TypeVar("_T")


class Base(Struct, frozen=True):
    """The start of another session, which a fork shares rather than copies."""

    session: str
    events: int
    """Events with a lower seq."""
    records: int


class SessionInfo(Struct, frozen=True):
    header: Header
    frontend: str
    created: float
    workspace: bool = False
    """Archives go under `header.cwd`."""
    family: str | None = None
    """The session that a line of forks began with. Its settings apply to them all."""
    base: Base | None = None
    title: str = ""
    route: Route | None = None
    agent: str = ""
    """The program that ran it, if that is not the frontend itself."""
    name: str = ""
    """What that program calls the session."""
    source: str = ""
    """The file that it was replayed from."""


class Stored(NamedTuple):
    """A plugin's state, or one of its records."""

    plugin: str
    kind: str
    format: int
    body: bytes


class Unsaved(Struct):
    """What one transaction will write."""

    events: list[tuple[int, bytes]] = field(default_factory=list)
    states: dict[str, Stored] = field(default_factory=dict)
    records: list[Stored] = field(default_factory=list)
    activities: list[Activity] = field(default_factory=list)


class SessionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def info(self, session: str) -> SessionInfo | None:
        rows = self._select("SELECT info FROM sessions WHERE id = ?", session)
        return self._decode(rows[0][0], SessionInfo) if rows else None

    def revision(self, session: str) -> int:
        """Grows with every save, so that a process notices another one's."""
        rows = self._select("SELECT revision FROM sessions WHERE id = ?", session)
        return int(rows[0][0]) if rows else 0

    def recent(self, limit: int = -1) -> list[tuple[SessionInfo, float]]:
        """Sessions with the time of their last save, newest first."""
        sql = "SELECT info, updated FROM sessions ORDER BY updated DESC LIMIT ?"
        rows = self._database.query(sql, (limit,))
        return [(self._decode(info, SessionInfo), updated) for info, updated in rows]

    def events(self, info: SessionInfo) -> list[bytes]:
        """Each event's JSON, oldest first, beginning with those that a fork shares."""
        return [body for _, body in self._inherited_events(info)]

    def records(self, info: SessionInfo) -> list[Stored]:
        records: list[Stored] = []
        for ancestor in self.lineage(info):
            if ancestor.base:
                del records[ancestor.base.records :]
            records += [Stored(*row[1:]) for row in self._rows("records", ancestor.header.id)]
        return records

    def files(self) -> list[tuple[str, str]]:
        """Each session's id beside the path of each file that it wrote."""
        sql = "SELECT session, body FROM records WHERE kind = ?"
        rows = self._database.query(sql, (FILE_RECORD,))
        return [(from_key(key), self._decode(body, str)) for key, body in rows]

    def states(self, session: str) -> dict[str, Stored]:
        sql = "SELECT plugin, 'state', format, body FROM states WHERE session = ?"
        states = {row[0]: Stored(*row) for row in self._select(sql, session)}
        for row in states.values():
            self._decode(row.body, object)  # Damage is the store's fault, not the plugin's.
        return states

    def activities(self, session: str) -> list[Activity]:
        return [self._decode(body, Activity) for _, body in self._rows("activities", session)]

    def inherited_activities(self, info: SessionInfo) -> list[Activity]:
        """Oldest first: those that a fork shares, and then its own."""
        found: list[Activity] = []
        for ancestor in self.lineage(info):
            if ancestor.base:
                found = [activity for activity in found if activity.seq < ancestor.base.events]
            found += self.activities(ancestor.header.id)
        return found

    def routes(self) -> list[Route]:
        """Every route that a stored session has used."""
        rows = self._database.query("SELECT route FROM routes ORDER BY route")
        return [self._decode(route, Route) for (route,) in rows]

    def lineage(self, info: SessionInfo) -> list[SessionInfo]:
        """The sessions that `info` was forked from, oldest first, then itself."""
        line = {info.header.id: info}
        while info.base and info.base.session not in line:
            if (base := self.info(info.base.session)) is None:
                break
            line[base.header.id] = info = base
        return list(reversed(line.values()))

    def holds(self, base: Base) -> bool:
        """Whether all that a fork would share has been saved."""
        if (info := self.info(base.session)) is None:
            return False
        shared = info.base or Base("", 0, 0)
        [(last,)] = self._select("SELECT max(seq) FROM events WHERE session = ?", base.session)
        [(loose,)] = self._select("SELECT count(*) FROM records WHERE session = ?", base.session)
        sql = "SELECT total(records) FROM bundles WHERE session = ?"
        [(bundled,)] = self._select(sql, base.session)
        events = shared.events if last is None else last + 1
        return bool(events >= base.events and shared.records + loose + bundled >= base.records)

    def save(self, info: SessionInfo, unsaved: Unsaved) -> int:
        """Write all or nothing, and return the session's new revision."""
        key = as_key(info.header.id)
        with self._database.transaction() as connection:
            connection.execute(
                """INSERT INTO sessions VALUES (?, ?, ?, 1) ON CONFLICT (id) DO UPDATE SET
                   info = excluded.info, updated = excluded.updated, revision = revision + 1""",
                (key, dump_json(info), time.time()),
            )
            _insert_events(connection, key, unsaved.events)
            connection.executemany(
                """INSERT INTO states VALUES (?, ?, ?, ?) ON CONFLICT (session, plugin) DO UPDATE
                   SET format = excluded.format, body = excluded.body
                   WHERE format <= excluded.format""",
                ((key, row.plugin, row.format, row.body) for row in unsaved.states.values()),
            )
            _insert_records(connection, key, unsaved.records)
            connection.executemany(
                "INSERT INTO activities VALUES (NULL, ?, ?)",
                ((key, packed(dump_json(activity))) for activity in unsaved.activities),
            )
            if info.route and info.route.provider != NO_ROUTE.provider:
                sql = "INSERT OR IGNORE INTO routes VALUES (?)"
                connection.execute(sql, (dump_json(info.route),))
            revision = self.revision(info.header.id)
            if revision % _SAVES_BETWEEN_BUNDLES == 0:
                bundle_older_rows(connection, key)
            return revision

    def detach(self, info: SessionInfo) -> None:
        """Give a fork its own copy of what it shares, so that its base can be deleted."""
        if info.base is None:
            return
        key = as_key(info.header.id)
        with self._database.transaction() as connection, self._damage_explained():
            unbundle(self._database, key)
            records = self.records(info)
            _insert_events(connection, key, self._inherited_events(info))
            connection.execute("DELETE FROM records WHERE session = ?", (key,))
            _insert_records(connection, key, records)
            sql = "UPDATE sessions SET info = ? WHERE id = ?"
            connection.execute(sql, (dump_json(replace(info, base=None)), key))

    def delete(self, session: str) -> None:
        """Remove a session's rows. Its settings and its files are not touched."""
        key = as_key(session)
        with self._database.transaction() as connection:
            for table in SESSION_TABLES:
                connection.execute(f"DELETE FROM {table} WHERE session = ?", (key,))
            connection.execute("DELETE FROM sessions WHERE id = ?", (key,))

    def delete_events(self, session: str, first_seq: int) -> None:
        with self._database.transaction() as connection, self._damage_explained():
            unbundle(self._database, as_key(session))
            sql = "DELETE FROM events WHERE session = ? AND seq >= ?"
            connection.execute(sql, (as_key(session), first_seq))

    def _select(self, sql: str, session: str) -> list[Any]:
        return self._database.query(sql, (as_key(session),))

    def _rows(self, table: str, session: str) -> list[Row]:
        with self._damage_explained():
            return rows_of(self._database, table, as_key(session))

    def _inherited_events(self, info: SessionInfo) -> list[tuple[int, bytes]]:
        rows: list[tuple[int, bytes]] = []
        for ancestor in self.lineage(info):
            while ancestor.base and rows and rows[-1][0] >= ancestor.base.events:
                rows.pop()
            rows += self._rows("events", ancestor.header.id)
        return rows

    def _decode(self, body: bytes, kind: type[_T]) -> _T:
        with self._damage_explained():
            return msgspec.convert(load_json(unpacked(body)), kind)

    @contextmanager
    def _damage_explained(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except ValueError as error:
            raise StoreError(f"the store {self._database.path} is damaged: {error}") from None


def _insert_events(
    connection: sqlite3.Connection, key: bytes, events: list[tuple[int, bytes]]
) -> None:
    connection.executemany(
        "INSERT OR IGNORE INTO events VALUES (?, ?, ?)",
        ((key, seq, packed(body)) for seq, body in events),
    )


def _insert_records(connection: sqlite3.Connection, key: bytes, records: list[Stored]) -> None:
    connection.executemany(
        "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?)",
        ((key, row.plugin, row.kind, row.format, packed(row.body)) for row in records),
    )
