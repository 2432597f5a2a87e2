"""A released store opens whole, also after a kill at any statement of its migration."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from dsh_core.storage.migrations import MIGRATIONS
from dsh_core.storage.store import Store

STORES = sorted(Path(__file__).parent.rglob("*.sqlite3"))

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


def copy_of(released, home):
    home.mkdir()
    shutil.copy(released, home / "store.sqlite3")
    return home


def contents(home):
    with closing(Store(home)) as store:
        assert store.database.query("PRAGMA integrity_check") == [("ok",)]
        sessions = store.sessions
        links = store.database.query("SELECT * FROM links")
        return links, [
            (info, sessions.events(info), sessions.records(info), sessions.states(info.header.id))
            for info, _ in sessions.recent()
        ]


def open_until_killed(home, statements):
    connect = sqlite3.connect
    seen = count()

    def trace(_):
        if next(seen) == statements:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")  # So that half-done work reaches the disk.
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced
    Store(home).database.close()


@pytest.mark.parametrize("released", STORES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_killed_migration_loses_nothing(released, tmp_path):
    whole = contents(copy_of(released, tmp_path / "whole"))
    assert all(events for _, events, _, _ in whole[1])
    for statements in count():
        home = copy_of(released, tmp_path / str(statements))
        child = multiprocessing.get_context("fork").Process(
            target=open_until_killed, args=(home, statements)
        )
        child.start()
        child.join()
        assert contents(home) == whole
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
    with closing(sqlite3.connect(f"{released.as_uri()}?immutable=1", uri=True)) as store:
        is_current = store.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
    assert is_current or statements > 5
