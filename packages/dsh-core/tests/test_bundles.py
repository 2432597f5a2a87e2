"""A session reads the same whether or not its rows have been bundled."""

import multiprocessing
import os
import signal
from contextlib import closing
from itertools import count

import pytest

from dsh_core import dump_json
from dsh_core.model.events import Activity, Header
from dsh_core.storage.database import StoreError
from dsh_core.storage.sessions import FILE_RECORD, Base, SessionInfo, Stored, Unsaved
from dsh_core.storage.store import Store

FIRST = SessionInfo(Header("first"), "library", 0)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield store


def event(seq):
    return dump_json({"seq": seq, "text": "some words \ud83d " * (seq % 20)})


def record(number):
    return Stored("p", FILE_RECORD if number % 9 == 0 else "note", 1, dump_json(f"/{number}"))


def save(store, numbers, info=FIRST):
    for n in numbers:
        activity = Activity("p", "repair", f"#{n}", {}, 0, n, 0, 0)
        store.sessions.save(info, Unsaved([(n, event(n))], {}, [record(n)], [activity]))


def assert_holds(store, info, numbers):
    assert store.sessions.events(info) == list(map(event, numbers))
    assert store.sessions.records(info) == list(map(record, numbers))


def test_everything_comes_back_in_order(store):
    save(store, range(100))
    assert store.database.query("SELECT count(*) FROM events") == [(5,)]
    assert_holds(store, FIRST, range(100))
    assert [activity.seq for activity in store.sessions.activities("first")] == list(range(100))
    assert [path for _, path in store.sessions.files()] == [f"/{n}" for n in range(0, 100, 9)]
    assert store.sessions.holds(Base("first", 100, 100))
    assert not store.sessions.holds(Base("first", 100, 101))


def test_an_event_that_is_saved_again_stays_as_it_was(store):
    save(store, range(40))
    for _ in range(70):
        store.sessions.save(FIRST, Unsaved([(seq, b"{}") for seq in range(40)]))
        assert_holds(store, FIRST, range(40))


def test_a_fork_outlives_its_base(store):
    fork = SessionInfo(Header("fork"), "library", 0, base=Base("first", 20, 20))
    save(store, range(70))
    save(store, range(20, 90), fork)
    assert_holds(store, fork, range(90))
    store.sessions.detach(fork)
    store.sessions.delete("first")
    assert_holds(store, store.sessions.info("fork"), range(90))


def test_bundled_events_can_be_forgotten(store):
    save(store, range(70))
    save(store, range(70), SessionInfo(Header("other"), "library", 0))
    store.sessions.delete_events("first", 10)
    assert store.sessions.events(FIRST) == list(map(event, range(10)))
    assert store.sessions.records(FIRST) == list(map(record, range(70)))
    assert_holds(store, store.sessions.info("other"), range(70))


@pytest.mark.parametrize("body", [b"{", b"\x80", b"\x28\xb5\x2f\xfd cut"])
def test_a_damaged_bundle_is_named_as_damage(store, body):
    save(store, range(40))
    store.database.query("UPDATE bundles SET body = ?", [body])
    with pytest.raises(StoreError, match="is damaged"):
        store.sessions.events(FIRST)


def save_until_killed(home, statements):
    store = Store(home)
    seen = count()
    with store.database.transaction() as connection:
        connection.execute("PRAGMA cache_size = 1")  # So that half-done work reaches the disk.
    connection.set_trace_callback(
        lambda _: next(seen) == statements and os.kill(os.getpid(), signal.SIGKILL)
    )
    save(store, [31])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_kill_while_bundling_loses_nothing(store, tmp_path):
    save(store, range(31))
    for statements in count(0, 12):
        store.close()
        child = multiprocessing.get_context("fork").Process(
            target=save_until_killed, args=(tmp_path, statements)
        )
        child.start()
        child.join()
        assert_holds(store, FIRST, range(31 if child.exitcode else 32))
        if not child.exitcode:
            break
    assert statements > 80
