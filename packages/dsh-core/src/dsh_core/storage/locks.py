"""A lock between processes. SQLite's works on every platform, and ends with its process."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dsh_core.storage.database import StoreError, create_private


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Wait for whoever holds the empty file `path`, then hold it."""
    create_private(path)
    try:
        # Short waits, since Ctrl-C cannot interrupt one.
        connection = sqlite3.connect(path, timeout=0.1, isolation_level=None)
    except sqlite3.Error as error:
        raise StoreError(f"cannot open {path}: {error}") from None
    with closing(connection):
        while not connection.in_transaction:
            try:
                connection.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise StoreError(f"cannot lock {path}: {error}") from None
        yield
