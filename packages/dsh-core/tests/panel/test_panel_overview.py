import time
from datetime import date

import pytest

from dsh_core import Bill, Message, Route
from dsh_core.engine import Frontend, Run
from dsh_core.panel import pages
from dsh_core.panel.digest import session_figures
from dsh_core.storage.pruning import prune
from dsh_core.testing.streams import reply_chunks

DAY = 86_400
PRICED = Route("acme", "priced")
PRICES = {"models": [{"model": "priced", "inputPrice": 3, "outputPrice": 15}]}


def converse(run, session, *replies, task="Go.", route=PRICED):
    live = Run(run.host, session)
    for reply in replies:
        live.add(Message.of("user", task))
        step = live.step(route)
        for chunk in reply_chunks(reply):
            step.feed(chunk)
        step.finish()
    live.end()
    session.save()
    return session


def begin(run, id_, days_ago=0, **options):
    frontend = Frontend("loop", clock=lambda: time.time() - days_ago * DAY)
    return run.host.session(id_, frontend=frontend, **options)


def found(ask, **query):
    return [row["id"] for row in ask("GET", "/api/sessions", **query)["sessions"]]


def test_the_overview_is_the_sum_of_the_bills_over_its_period(ask, run):
    run.host.settings.save("global", "core", PRICES)
    old = converse(run, begin(run, "old", days_ago=40), "One.", "mend")
    new = converse(run, begin(run, "new"), "mend", "mend", "Three.")
    converse(run, begin(run, "unpriced", days_ago=1), "One.", route=Route("acme", "odd"))
    bill = sum((*old.bills().values(), *new.bills().values()), Bill())
    whole = ask("GET", "/api/overview", period="all")
    saving = bill.without_plugins.dollars - bill.with_plugins.dollars
    assert whole["figures"]["savedDollars"] == pytest.approx(saving)
    assert saving < 0
    assert (whole["figures"]["repairs"], whole["figures"]["unpricedSteps"]) == (3, 1)
    assert [day["figures"]["steps"] for day in whole["days"]] == [2, 1, 3]
    assert {row["name"]: row["conversations"] for row in whole["models"]} == {
        "acme/priced": 2,
        "acme/odd": 1,
    }
    usual = ask("GET", "/api/overview")
    assert (usual["period"], usual["figures"]["steps"]) == ("30", 4)
    assert ask("GET", "/api/overview", period="1")["figures"]["steps"] == 3
    assert session_figures(run.host, "new").share == pytest.approx(new.bills()["acme/priced"].share)


def test_prices_that_are_added_later_apply_to_old_sessions(ask, run):
    converse(run, begin(run, "a"), "mend", "Two.")
    assert ask("GET", "/api/overview")["figures"]["savedDollars"] is None
    before = ask("GET", "/api/revision")
    run.host.settings.save("provider:acme", "core", PRICES)
    assert ask("GET", "/api/revision") != before
    assert ask("GET", "/api/overview")["figures"]["savedDollars"] < 0


def test_branches_are_one_row_and_what_they_share_counts_once(ask, run):
    first = converse(run, begin(run, "first"), "mend", "Two.")
    converse(run, run.host.fork(first.snapshot(), "second"), "Three.", task="Another way.")
    [row] = ask("GET", "/api/sessions")["sessions"]
    assert (row["id"], row["figures"]["steps"], row["figures"]["repairs"]) == ("first", 3, 1)
    assert [branch["lastRequest"] for branch in row["branches"]] == ["Another way.", "Go."]
    assert ask("GET", "/api/session", session="first", follow="yes")["heading"]["id"] == "second"
    assert ask("GET", "/api/session", session="first")["heading"]["id"] == "first"


def test_a_session_is_found_by_any_of_its_words_and_the_list_sorts(ask, run):
    task = (
        "<system-reminder>Boilerplate.</system-reminder>" + "Tidy up. " * 60 + "修复导出 Zanzibar"
    )
    session = begin(run, "a", days_ago=400, cwd="/home/someone/billing")
    session.describe(agent="claude-cli", name="nightly")
    converse(run, session, "mend", "Two.", task=task)
    converse(run, begin(run, "b"), "One.")
    day = date.fromtimestamp(time.time() - 400 * DAY)
    chinese = f"{day.year}年{day.month}月{day.day}日"
    for words in (
        "zanzibar TIDY",
        "导出",
        "ｂｉｌｌｉｎｇ",
        "nightly",
        "Claude Code",
        str(day),
        chinese,
    ):
        assert found(ask, q=words) == ["a"], words
    assert found(ask, q="boilerplate") == found(ask, q="tidy other") == []
    assert found(ask) == found(ask, sort="saving") == ["b", "a"]
    assert found(ask, sort="size") == found(ask, sort="loss") == ["a", "b"]
    assert found(ask, agent="loop") == ["b"]
    assert found(ask, day=str(day), route="acme/priced") == ["a"]
    assert found(ask, start="1", count="1") == ["a"]
    title = ask("GET", "/api/sessions", q="tidy")["sessions"][0]["title"]
    assert title.startswith("Tidy up.")
    assert title.endswith((" up.…", " Tidy…"))


def test_a_large_store_is_counted_over_several_answers(ask, run, monkeypatch):
    monkeypatch.setattr(pages, "_CATCH_UP_SECONDS", -1)
    for id_ in "abc":
        converse(run, begin(run, id_), "One.")
    answers = [ask("GET", "/api/overview") for _ in range(3)]
    assert [(a["unread"], a["figures"]["steps"]) for a in answers] == [(2, 1), (1, 2), (0, 3)]


def test_no_step_writes_a_digest_and_pruning_removes_it(ask, run):
    converse(run, begin(run, "a"), "One.")
    digests = run.host.store.digests
    assert digests.read("a") is None
    assert found(ask) == ["a"]
    assert digests.read("a")
    prune(run.host.store, time.time() + 1)
    digests.write("a", b"too late")
    assert (digests.read("a"), found(ask)) == (None, [])


def test_a_damaged_session_does_not_hide_the_others(ask, run):
    for id_ in "ab":
        converse(run, begin(run, id_), "One.")
    run.host.store.database.query("UPDATE events SET body = ? WHERE session = ?", (b"{", b"a"))
    rows = {row["id"]: row for row in ask("GET", "/api/sessions")["sessions"]}
    assert "damaged" in rows["a"]["problem"]
    assert rows["b"]["figures"]["steps"] == 1


def test_a_run_that_is_stored_more_than_once_counts_once(ask, run):
    def replay(id_, *replies):
        session = run.host.session(id_, frontend=Frontend("replay", clock=lambda: 1e9))
        session.describe(agent="dsh", name="recorded")
        converse(run, session, *replies)

    def repairs():
        [row] = ask("GET", "/api/sessions")["sessions"]
        assert row["figures"] == ask("GET", "/api/overview", period="all")["figures"]
        return row["id"], row["figures"]["repairs"]

    replay("first", "mend", "mend")
    replay("again", "mend", "Two.")
    assert repairs() == ("again", 1)
    converse(run, begin(run, "recorded"), "One.", "Two.")
    replay("later", "mend", "Two.")
    assert repairs() == ("recorded", 0)
    for id_ in ("first", "recorded"):
        assert ask("GET", "/api/session", session=id_, follow="yes")["heading"]["id"] == id_
