"""Each store here was written by a release, with scripts/write_release_store.py."""

import json
import re
import shutil
from pathlib import Path

import pytest

from dsh_core.panel.api import Api
from dsh_core.panel.calls import Call
from dsh_core.testing import ScriptedSession


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.sqlite3")), ids=lambda path: path.stem)
def run(request, tmp_path, dsh_home):
    (tmp_path / "home").mkdir()
    shutil.copy(request.param, tmp_path / "home" / "store.sqlite3")
    run = ScriptedSession(None, tmp_path, tools=["read"])
    yield run
    assert run.reported("warning") == []
    run.host.close()


def test_the_log_is_whole(run):
    messages = [event.message for event in run.session.history.events if event.message]
    assert messages[0].text == "Why does 导出 fail? \ud83d\0"
    assert next(m for m in messages if m.role == "assistant").content[0].signature == "sig-0"
    results = [message.text[:15] for message in messages if message.role == "tool"]
    assert results == [f"ERROR SHOP-{7000 + number}" for number in range(8)]
    kinds = {activity.kind for activity in run.host.activities("test")}
    assert kinds >= {"request", "inject", "summary", "archive", "compaction"}


def test_settings_keep_their_scopes(run):
    settings = run.host.resolve(session="test").checked()
    assert settings.values["longtask-guard"].keep_recent_messages == 2
    assert settings.values["reasoning-summary"].models[0].provider == "*"
    origins = settings.origins["thinking-guard"]
    assert origins["pass_reasoning"] == "provider:test"
    assert origins["letme_rewrite"] == "session:test"


def test_the_session_goes_on_with_its_stubs_and_its_waiting_relay(run):
    texts = [message.text for message in run.request().messages]
    assert texts[-1].startswith("[Action summary]\nReading logs/run_7.log.")
    assert sum(text.startswith("[sumidx]") for text in texts) == 1
    stub = next(text for text in texts if text.startswith("[ctx-externalized]"))
    stub_id = re.search(r"longtask_read\W+id\W+(\w+)", stub).group(1)
    assert "a quiet line\n" * 60 in run.tool("longtask_read", id=stub_id)


def test_the_index_is_still_there(run):
    assert "SHOP-7001 in load_rows" in run.tool("sumidx_search", query="SHOP-7001")
    (entry,) = run.tool("sumidx_probe", action="export").splitlines()
    assert "Reading logs." in json.dumps(json.loads(entry))


def test_a_fork_shares_only_its_past(run):
    texts = "".join(message.text for message in run.host.find_session("fork").history.messages)
    assert "SHOP-7003" in texts
    assert "SHOP-7004" not in texts
    assert texts.endswith("Only in the fork.")


def test_its_requests_have_a_bill(run):
    (bill,) = run.session.bills().values()
    assert bill.steps >= 8
    assert bill.removed_tokens > 0
    assert 0 < bill.with_plugins.tokens.cache_read < bill.with_plugins.tokens.total_input


def test_the_panel_counts_and_shows_it(run):
    def get(name):
        answer = Api(run.host).answer(Call("GET", f"/api/{name}", {"session": "test"}))
        assert answer.status == 200
        return json.loads(answer.body)

    figures = get("overview")["figures"]
    assert figures["steps"] == sum(bill.steps for bill in run.session.bills().values()) > 0
    assert figures["compactions"] == 1
    lines = [entry["text"][0] for entry in get("timeline")["entries"]]
    assert lines == [a.text for a in run.host.activities("test") if not a.is_request]
    assert get("kept")["messages"]
    assert get("kept")["files"] == []  # Its archives are not here, and the store has their texts.
    run.host.settings.save("session:test", "longtask-guard", {"enabled": False})
    assert "longtask-guard" in {finding["plugin"] for finding in get("findings")["findings"]}
