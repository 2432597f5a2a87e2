"""Settings saved by `config set` or the panel, so that settings.yaml is never rewritten."""

from collections.abc import Mapping, Sequence
from typing import Any

from dsh_core.model.jsonio import Json, dump_json, load_json
from dsh_core.storage.database import Database, StoreError, as_key, from_key

GLOBAL = "global"


def scope_of(*, session: str | None = None, provider: str | None = None) -> str:
    if session is not None:
        return f"session:{session}"
    return GLOBAL if provider is None else f"provider:{provider}"


class OverrideStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, scopes: Sequence[str]) -> dict[str, dict[str, Json]]:
        """Values by scope, namespace and field."""
        marks = ", ".join("?" * len(scopes))
        sql = f"SELECT scope, namespace, key, value FROM overrides WHERE scope IN ({marks})"
        found: dict[str, dict[str, Json]] = {}
        for scope, namespace, key, value in self._database.query(sql, [*map(as_key, scopes)]):
            values = found.setdefault(from_key(scope), {}).setdefault(namespace, {})
            try:
                values[key] = load_json(value)
            except ValueError as error:
                raise StoreError(f"the store {self._database.path} is damaged: {error}") from None
        return found

    def scopes(self) -> list[str]:
        rows = self._database.query("SELECT DISTINCT scope FROM overrides ORDER BY scope")
        return [from_key(scope) for (scope,) in rows]

    def write(self, scope: str, namespace: str, values: Mapping[str, Any]) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO overrides VALUES (?, ?, ?, ?)",
                [(as_key(scope), namespace, k, dump_json(v)) for k, v in values.items()],
            )

    def copy(self, source: str, target: str) -> None:
        """Values that `target` has already stay."""
        sql = """INSERT OR IGNORE INTO overrides
                 SELECT ?, namespace, key, value FROM overrides WHERE scope = ?"""
        with self._database.transaction() as connection:
            connection.execute(sql, (as_key(target), as_key(source)))

    def remove(self, scope: str, namespace: str | None = None, key: str | None = None) -> int:
        """Remove one value, a namespace's or the scope's, and return how many there were."""
        sql = """DELETE FROM overrides WHERE scope = ?
                 AND namespace = coalesce(?, namespace) AND key = coalesce(?, key)"""
        with self._database.transaction() as connection:
            return connection.execute(sql, (as_key(scope), namespace, key)).rowcount
