"""The store's schema. Entry N takes a store from `user_version` N to N + 1.

A released entry never changes: add another. Text from users and models is kept inside JSON blobs,
or through `as_key` as bytes, because sqlite3 refuses strings with lone surrogates.
"""

import sqlite3
from collections.abc import Callable
from contextlib import suppress

from dsh_core.model.jsonio import dump_json, load_json

_COPY_KINDS = {"client": "same", "stored": "reply", "amends": "notice"}


def _name_client_copies(connection: sqlite3.Connection) -> None:
    """Version 1 of the gateway packed `kind:seq:keys` into a message's id. Ids stay as they are."""
    for session, info in connection.execute("SELECT id, info FROM sessions").fetchall():
        if b'"frontend":"gateway"' not in info:
            continue
        rows = connection.execute("SELECT rowid, body FROM events WHERE session = ?", (session,))
        for rowid, body in rows.fetchall():
            with suppress(ValueError, AttributeError):  # A damaged row is reported when it is read.
                event = load_json(body)
                data = event.get("data", {})
                kind, _, keys = str(data.get("message", data).get("id")).split(":")
                if kind in _COPY_KINDS:
                    event["clientCopy"] = (keys.partition(".")[0], _COPY_KINDS[kind])
                    sql = "UPDATE events SET body = ? WHERE rowid = ?"
                    connection.execute(sql, (dump_json(event), rowid))


MIGRATIONS: tuple[tuple[str | Callable[[sqlite3.Connection], None], ...], ...] = (
    (
        """CREATE TABLE sessions (
            id BLOB PRIMARY KEY, info BLOB NOT NULL,
            updated REAL NOT NULL, revision INTEGER NOT NULL)""",
        "CREATE INDEX sessions_by_age ON sessions (updated)",
        """CREATE TABLE events (
            session BLOB NOT NULL, seq INTEGER NOT NULL, body BLOB NOT NULL,
            UNIQUE (session, seq))""",
        """CREATE TABLE states (
            session BLOB NOT NULL, plugin TEXT NOT NULL, format INTEGER NOT NULL,
            body BLOB NOT NULL, PRIMARY KEY (session, plugin))""",
        """CREATE TABLE records (
            id INTEGER PRIMARY KEY, session BLOB NOT NULL, plugin TEXT NOT NULL,
            kind TEXT NOT NULL, format INTEGER NOT NULL, body BLOB NOT NULL)""",
        "CREATE INDEX records_by_session ON records (session)",
        """CREATE TABLE activities (
            id INTEGER PRIMARY KEY, session BLOB NOT NULL, body BLOB NOT NULL)""",
        "CREATE INDEX activities_by_session ON activities (session)",
        """CREATE TABLE overrides (
            scope BLOB NOT NULL, namespace TEXT NOT NULL, key TEXT NOT NULL,
            value BLOB NOT NULL, PRIMARY KEY (scope, namespace, key))""",
        "CREATE TABLE links (key BLOB PRIMARY KEY, session BLOB NOT NULL, body BLOB NOT NULL)",
        "CREATE INDEX links_by_session ON links (session)",
        "CREATE TABLE routes (route BLOB PRIMARY KEY)",
        "CREATE TABLE meta (key TEXT PRIMARY KEY, body BLOB NOT NULL)",
    ),
    (_name_client_copies,),  # From here on, long events are also compressed.
    # From here on, events, records, activities and links may be compressed as in `packing`.
    (
        "CREATE TABLE digests (session BLOB PRIMARY KEY, body BLOB NOT NULL)",
        """CREATE TABLE bundles (
            id INTEGER PRIMARY KEY, session BLOB NOT NULL,
            records INTEGER NOT NULL, body BLOB NOT NULL)""",
        "CREATE INDEX bundles_by_session ON bundles (session)",
    ),
)
