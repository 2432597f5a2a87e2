"""Replay with all four plugins, on the bundled example and on logs that DSH wrote."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_core import Host, Reasoning
from dsh_core.frontends.replay.finding import chosen_log
from dsh_core.frontends.replay.recordings import open_recording
from dsh_core.frontends.replay.run import replay
from dsh_core.testing import call
from dsh_core.testing.dsh import SMALL_WINDOW, StockDsh
from dsh_core.testing.provider import ScriptedProvider

LOGS = Path(__file__).parents[2] / "packages/dsh-core/tests/replay/logs"


def command(*arguments):
    argv = [sys.executable, "-m", "dsh_core", *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", check=False)
    # A busy machine is slow enough for progress to show.
    assert (done.returncode, re.sub(r"Replaying \d+%\n", "", done.stderr)) == (0, "")
    return done.stdout


def test_every_plugin_acts_on_the_example(dsh_home):
    printed = command("replay", "--example", "--json")
    report = json.loads(printed)
    kinds = [(effect["plugin"], effect["kind"]) for effect in report["effects"]]
    assert kinds.count(("thinking-guard", "repair")) == 3
    assert {
        ("reasoning-summary", "summary"),
        ("longtask-guard", "archive"),
        ("longtask-guard", "loop"),
        ("summary-index", "inject"),
    } <= set(kinds)
    assert not {"fault", "warning"} & {kind for _, kind in kinds}
    assert report["input"]["sent"] < report["input"]["plain"]
    assert not dsh_home.exists()

    assert command("replay", "--example", "--json", "--save") == printed
    assert "RoundingError" in command("tool", "sumidx_search", "query=oundingErro")


def test_the_page_keeps_model_text_as_text(dsh_home, tmp_path):
    attack = "</script><script>alert(1)</script>"
    reply = f"<think>{attack}</think>Done."
    chat = [{"role": "user", "content": attack}, {"role": "assistant", "content": reply}]
    (tmp_path / "chat.json").write_text(json.dumps(chat))
    assert attack in command("replay", tmp_path / "chat.json", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "alert(1)" in page
    assert attack not in page


@pytest.mark.parametrize("release", ["0.1.0rc6", "0.1.2rc1", "0.1.5rc1", "0.2.1rc2"])
def test_in_a_log_of_each_release_only_the_leaked_thought_is_repaired(dsh_home, release):
    with Host(strict=True) as host:
        outcome = replay(host, open_recording(LOGS / f"dsh-{release}.jsonl"))
    repairs = [effect.text for effect in outcome.effects if effect.kind == "repair"]
    assert repairs == ["tagged thought moved to reasoning"]


def test_replayed_requests_are_those_that_dsh_sent(dsh_home, tmp_path):
    pytest.importorskip("deepseek_harness")
    reads = [[Reasoning(f"File {n}."), call("read", file_path=f"{n}.txt")] for n in range(14)]
    with (
        ScriptedProvider([*reads, "Done."], summaries=["Files were read."]) as model,
        StockDsh(tmp_path, model, patches=SMALL_WINDOW, linked=False) as dsh,
    ):
        for n in range(14):
            (dsh.cwd / f"{n}.txt").write_text(f"file {n} {'x' * 70}\n" * (90 if n else 200))
        assert dsh.run("Read them all.").text == "Done."

    requests = []
    with Host({}) as host:
        recording = open_recording(chosen_log(dsh_home.parent / "sessions"))
        outcome = replay(host, recording, on_request=requests.append)
    assert outcome.counts.compactions > 0
    for request, sent in zip(requests, model.steps, strict=True):
        blocks = [block for message in sent.body["messages"] for block in message["content"]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        assert [(m.tool_call_id, m.text) for m in request.messages if m.role == "tool"] == [
            (result["tool_use_id"], result["content"][0]["text"]) for result in results
        ]
        assert [m.reasoning for m in request.messages if m.reasoning] == [
            block["thinking"] for block in blocks if block["type"] == "thinking"
        ]
        assert {t.name for t in request.tools} == {t["name"] for t in sent.body["tools"]}
