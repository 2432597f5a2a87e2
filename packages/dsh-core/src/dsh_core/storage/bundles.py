"""Moves a session's older rows into one. Together they compress to half, and need no index."""

import sqlite3
from typing import Any, TypeAlias

import msgspec

from dsh_core.storage.database import Database
from dsh_core.storage.packing import packed, unpacked

FILE_RECORD = ".file"
"""The kind of record that holds the path of a file which a plugin wrote. It is never bundled."""
Row: TypeAlias = tuple[Any, ...]
"""It begins with the number that orders it, and ends with its body."""

_COLUMNS = {
    "events": ("seq", "body"),
    "records": ("id", "plugin", "kind", "format", "body"),
    "activities": ("id", "body"),
}
_FEWEST_ROWS = 64
_MOST_ROWS = 512
"""Of each table, in one bundle."""
_split = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_decode_rows = msgspec.msgpack.Decoder(list[Row]).decode


def rows_of(database: Database, table: str, session: bytes) -> list[Row]:
    """In order and unpacked, whether bundled or not. Raises `ValueError` if one is damaged."""
    columns = _COLUMNS[table]
    padding = ", NULL" * (len(columns) - 2)
    # One statement, since another process may be moving rows from the one table to the other.
    found = database.query(
        f"""SELECT 0, id{padding}, body FROM bundles WHERE session = ?
            UNION ALL SELECT 1, {", ".join(columns)} FROM {table} WHERE session = ?""",
        (session, session),
    )
    rows: list[Row] = []
    for is_loose, *cells, body in sorted(found):
        rows += [(*cells, unpacked(body))] if is_loose else _rows_in(body, table)
    # Two processes may save the same event, and then the first counts.
    return sorted({row[0]: row for row in reversed(rows)}.values())


def bundle_older_rows(connection: sqlite3.Connection, session: bytes) -> None:
    """Each table keeps the session's newest row, from which the numbers go on."""
    while True:
        try:
            tables = {table: _older_rows(connection, table, session) for table in _COLUMNS}
        except ValueError:
            return  # The damage is reported when the session is read.
        if sum(map(len, tables.values())) < _FEWEST_ROWS:
            return
        connection.execute(
            "INSERT INTO bundles VALUES (NULL, ?, ?, ?)",
            (session, len(tables["records"]), packed(msgspec.msgpack.encode(tables))),
        )
        for table, rows in tables.items():
            sql = f"DELETE FROM {table} WHERE session = ? AND {_COLUMNS[table][0]} = ?"
            connection.executemany(sql, ((session, row[0]) for row in rows))


def unbundle(database: Database, session: bytes) -> None:
    """Call it before changing a session's rows. Raises `ValueError` if one is damaged."""
    with database.transaction() as connection:
        for table, columns in _COLUMNS.items():
            connection.executemany(
                f"""INSERT OR REPLACE INTO {table} (session, {", ".join(columns)})
                    VALUES (?{", ?" * len(columns)})""",
                (
                    (session, *row[:-1], packed(row[-1]))
                    for row in rows_of(database, table, session)
                ),
            )
        connection.execute("DELETE FROM bundles WHERE session = ?", (session,))


def _older_rows(connection: sqlite3.Connection, table: str, session: bytes) -> list[Row]:
    columns = _COLUMNS[table]
    may_move = f"AND kind != '{FILE_RECORD}'" if table == "records" else ""
    rows = connection.execute(
        f"""SELECT {", ".join(columns)} FROM {table} WHERE session = ? {may_move}
            ORDER BY {columns[0]} LIMIT {_MOST_ROWS + 1}""",
        (session,),
    ).fetchall()
    return [(*row[:-1], unpacked(row[-1])) for row in rows[:-1]]


def _rows_in(bundle: bytes, table: str) -> list[Row]:
    return _decode_rows(_split(unpacked(bundle)).get(table, b""))
