import re

import pytest

from dsh_core import load_json
from dsh_core.panel import export
from dsh_core.panel.export import session_html
from dsh_core.storage.database import StoreError
from dsh_core.storage.sessions import SessionStore
from dsh_core.testing import call

ODD_TEXT = "keep </script><script>alert(1)</script><!-- \ud83d \x00 😀"


def embedded(html):
    return load_json(re.search(r'id="data">(.*?)</script>', html, re.DOTALL)[1])["page"]


def test_the_page_places_each_activity_at_its_step(ask, run):
    run.user("Fix   the\nexport.")
    run.step("First.")
    run.step("mend")
    run.session.rewrite(run.step("keep this").request)  # A retry.
    run.compact("short")
    run.step("Last.")
    entries = ask("GET", "/api/timeline", session="test")["entries"]
    timeline = [(entry["step"], entry["kind"]) for entry in entries]
    assert timeline == [(2, "repair"), (3, "inject"), (3, "archive"), (3, "compaction")]
    page = ask("GET", "/api/session", session="test")
    assert page["heading"]["title"] == "Fix the export."
    sent, plain = page["plot"]["sent"], page["plot"]["plain"]
    assert len(sent) == len(plain) == 4
    assert sent[2] - plain[2] == sent[1] - plain[1] + len("Carry on.")
    assert page["figures"]["share"] > 1
    assert "Nothing has been shortened" in page["verdict"][0]
    [compaction] = ask("GET", "/api/compactions", session="test")["compactions"]
    assert (compaction["step"], compaction["checks"][0]["data"]["card"]) == (3, "SHORT")
    findings = ask("GET", "/api/findings", session="test", language="zh")["findings"]
    assert findings == [{"plugin": "toy", "title": "大小", "text": "small"}]


def test_tools_read_a_fresh_copy_and_change_nothing(ask, run):
    def search(name="toy_find", status=200, **arguments):
        body = {"name": name, "arguments": arguments}
        return ask("POST", "/api/tool", body, status, session="test")

    run.step("one apple")
    run.end_turn()
    before = ask("GET", "/api/revision", session="test")
    assert search(query="apple") == {"text": "one apple"}
    assert ask("GET", "/api/revision", session="test") == before
    assert "toy" not in run.session.data.memory.states
    run.step("two apples")
    run.end_turn()
    assert search(query="apple") == {"text": "one apple | two apples"}
    assert "query" in search()["error"]
    assert "read-only" in search("toy_do", 404, query="x")["error"]
    assert [tool["name"] for tool in ask("GET", "/api/session", session="test")["tools"]] == [
        "toy_find"
    ]


def test_files_are_asked_for_by_key(ask, run):
    run.step(long := ODD_TEXT * 20)
    run.end_turn()
    assert ask("GET", "/api/file", session="test", key="f0") == {"text": long}
    [path] = (run.cwd / "archive").glob("*.txt")
    for wrong in ("f1", "-1", "../x", str(path)):
        ask("GET", "/api/file", None, 404, session="test", key=wrong)
    ask("GET", "/api/file", None, 404, session="../test", key="f0")
    path.unlink()
    assert ask("GET", "/api/file", session="test", key="f0")["isGone"]


def test_a_line_only_for_turns_in_which_something_happened(ask, run):
    for replies in (["Fine."], ["mend", "mend again", "keep it"], ["mend", "break"]):
        run.user("Go.")
        for reply in replies:
            run.step(reply, call("read"))
            run.results("text")
        run.end_turn()
    assert ask("GET", "/api/turns", session="test") == {
        "2": {"text": "1 call restored ×2 · kept one", "trouble": False},
        "3": {
            "text": "toy: failed in llm_reply: RuntimeError: boom · 1 call restored",
            "trouble": True,
        },
    }


def test_the_line_tells_of_a_store_that_cannot_be_written(ask, run, monkeypatch):
    def full(*_):
        raise StoreError("disk is full")

    monkeypatch.setattr(SessionStore, "save", full)
    run.step("Fine.")
    assert "disk is full" in ask("GET", "/api/turns", session="test")["1"]["text"]


@pytest.mark.parametrize("stored", [True, False])
def test_the_export_holds_any_text_as_data(run, toy, stored):
    run = run if stored else type(run)({"toy": toy})
    run.user(ODD_TEXT)
    run.step(ODD_TEXT)
    html = session_html(run.host, run.session, run.activities)
    assert html.count("<script") == html.count("</script") == 2
    assert "<!--" not in html
    assert embedded(html)["contents"]["f0"]["text"] == ODD_TEXT
    assert html.encode()


def test_the_export_keeps_the_newest_files_that_fit(run, monkeypatch):
    monkeypatch.setattr(export, "MAX_EMBEDDED_CHARS", 12)
    run.step("keep older")
    run.step("keep newer")
    contents = embedded(session_html(run.host, run.session, run.activities))["contents"]
    assert contents == {"f1": {"text": "keep newer"}}
