"""The gateway's links: from the hash of a client's history to a moment in a stored session."""

import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress

from dsh_core.storage.database import Database, as_key
from dsh_core.storage.packing import packed, unpacked

_SALT = "gateway-salt"


class LinkStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def salt(self) -> bytes:
        """Made on first use. It keeps a link's key from confirming a guess at an API key."""
        while not (rows := self._database.query("SELECT body FROM meta WHERE key = ?", [_SALT])):
            with self._database.transaction() as connection:
                sql = "INSERT OR IGNORE INTO meta VALUES (?, ?)"
                connection.execute(sql, (_SALT, secrets.token_bytes(32)))
        return bytes(rows[0][0])

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        sql = f"SELECT key, body FROM links WHERE key IN ({', '.join('?' * len(keys))})"
        return dict(_readable(self._database.query(sql, keys)))

    def newest(self, prefix: bytes, count: int) -> list[tuple[bytes, bytes]]:
        """The keys that begin with `prefix` and their bodies, the last written first."""
        sql = "SELECT key, body FROM links WHERE key BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?"
        return _readable(self._database.query(sql, (prefix, prefix + b"\xff" * 32, count)))

    def write(self, links: Iterable[tuple[bytes, str, bytes]]) -> None:
        """Each is a key, a session id and a body."""
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO links VALUES (?, ?, ?)",
                ((key, as_key(session), packed(body)) for key, session, body in links),
            )


def _readable(rows: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    """A damaged link leads nowhere, and its conversation begins afresh."""
    readable = []
    for key, body in rows:
        with suppress(ValueError):
            readable.append((key, unpacked(body)))
    return readable
