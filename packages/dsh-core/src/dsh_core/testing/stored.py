"""For tests that a secret is stored nowhere. Rows are compressed, so the files do not show it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from dsh_core.storage.database import STORE_NAME
from dsh_core.storage.packing import unpacked
from dsh_core.storage.sessions import SESSION_TABLES


def stored_bytes(home: Path) -> bytes:
    """Every file in `home`, and each row of its store as it was before compression."""
    parts = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    for path in home.rglob(STORE_NAME):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as store:
            for table in SESSION_TABLES:
                parts += [unpacked(body) for (body,) in store.execute(f"SELECT body FROM {table}")]
    return b"\0".join(parts)
