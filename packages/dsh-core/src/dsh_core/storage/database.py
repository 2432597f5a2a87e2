"""One SQLite file that the bridge, gateway, panel and command line use at once."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dsh_core.model.errors import InputError
from dsh_core.storage.migrations import MIGRATIONS

STORE_NAME = "store.sqlite3"
BUSY_SECONDS = 5.0
_KEPT_LOG_BYTES = 16 << 20


class StoreError(InputError):
    """The store cannot be opened, read or written."""


def as_key(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def from_key(key: bytes) -> str:
    return key.decode("utf-8", "surrogatepass")


def create_private(path: Path) -> None:
    # Closing a file ends the process's locks on it, so one that exists is never opened here.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDONLY, 0o600))


class Database:
    """A connection that threads may share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            create_private(path)  # It holds transcripts. Its journal files get the same mode.
            self._connection = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except StoreError:
            self.close()
            raise

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """One opened inside another is part of it."""
        with self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection:
                # IMMEDIATE waits for other writers; a plain BEGIN fails when it turns to writing.
                self._connection.execute("BEGIN IMMEDIATE")
                self._version()  # A newer release may have converted it while it was open here.
                yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot use the store {self.path}: {error}") from error

    def _version(self) -> int:
        version: int = self.query("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"the store {self.path} has format {version}, from a newer release; this one "
                f"reads up to {len(MIGRATIONS)}. Upgrade dsh-core."
            )
        return version

    def _prepare(self) -> None:
        current = self._version() == len(MIGRATIONS)
        self.query("PRAGMA synchronous = NORMAL")
        # Otherwise the log keeps the size of the largest save for as long as any process runs.
        self.query(f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")
        if current:
            return
        # For a new store. Each table and index takes a page, and most rows are short.
        self.query("PRAGMA page_size = 2048")
        self._enter_wal_mode()
        with self.transaction() as connection:
            for migration in MIGRATIONS[self._version() :]:
                for statement in migration:
                    if isinstance(statement, str):
                        connection.execute(statement)
                    else:
                        statement(connection)
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _enter_wal_mode(self) -> None:
        """SQLite does not wait here for another process that is doing the same."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
            except StoreError as error:
                code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
                if code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return
