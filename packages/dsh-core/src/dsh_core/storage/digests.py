"""What the panel has worked out about each session. It can always be worked out again."""

from dsh_core.storage.database import Database, as_key, from_key


class DigestStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def versions(self) -> dict[str, tuple[int, float]]:
        """Each stored session's revision, and the time of its last save."""
        rows = self._database.query("SELECT id, revision, updated FROM sessions")
        return {from_key(key): (revision, updated) for key, revision, updated in rows}

    def version_of_all(self) -> str:
        """Changes whenever a session is saved or removed."""
        sql = "SELECT count(*), max(updated), sum(revision) FROM sessions"
        return str(self._database.query(sql)[0])

    def read(self, session: str) -> bytes | None:
        sql = "SELECT body FROM digests WHERE session = ?"
        rows = self._database.query(sql, (as_key(session),))
        return bytes(rows[0][0]) if rows else None

    def write(self, session: str, body: bytes) -> None:
        """Nothing is written for a session that has been pruned meanwhile."""
        sql = "INSERT OR REPLACE INTO digests SELECT id, ? FROM sessions WHERE id = ?"
        with self._database.transaction() as connection:
            connection.execute(sql, (body, as_key(session)))
