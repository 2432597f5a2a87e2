"""The gateway's links: from the hash of a client's history to a moment in a stored session."""

import secrets
from collections.abc import Iterable, Sequence

from dsh_core.storage.database import Database, as_key


class LinkStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def salt(self) -> bytes:
        """Made on first use. It keeps a link's key from confirming a guess at an API key."""
        with self._database.transaction() as connection:
            sql = "INSERT OR IGNORE INTO meta VALUES ('gateway-salt', ?)"
            connection.execute(sql, (secrets.token_bytes(32),))
            sql = "SELECT body FROM meta WHERE key = 'gateway-salt'"
            return bytes(connection.execute(sql).fetchone()[0])

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        sql = f"SELECT key, body FROM links WHERE key IN ({', '.join('?' * len(keys))})"
        return dict(self._database.query(sql, keys))

    def write(self, links: Iterable[tuple[bytes, str, bytes]]) -> None:
        """Each is a key, a session id and a body."""
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO links VALUES (?, ?, ?)",
                ((key, as_key(session), body) for key, session, body in links),
            )
