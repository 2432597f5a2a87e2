"""The store of one home, opened on first use."""

import os
import threading
from pathlib import Path

from dsh_core.storage.database import STORE_NAME, Database
from dsh_core.storage.digests import DigestStore
from dsh_core.storage.overrides import OverrideStore
from dsh_core.storage.sessions import SessionStore


class Store:
    """Each property may raise `StoreError`. Check `exists` first to read without creating it."""

    def __init__(self, home: Path) -> None:
        self.path = home / STORE_NAME
        self._database: Database | None = None
        self._lock = threading.Lock()

    @property
    def exists(self) -> bool:
        return self._database is not None or os.path.lexists(self.path)

    @property
    def database(self) -> Database:
        with self._lock:
            if self._database is None:
                self._database = Database(self.path)
            return self._database

    @property
    def sessions(self) -> SessionStore:
        return SessionStore(self.database)

    @property
    def overrides(self) -> OverrideStore:
        return OverrideStore(self.database)

    @property
    def digests(self) -> DigestStore:
        return DigestStore(self.database)

    def close(self) -> None:
        with self._lock:
            if self._database is not None:
                self._database.close()
            self._database = None
