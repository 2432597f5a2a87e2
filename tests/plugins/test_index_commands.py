"""summary-index through `replay` and `tool`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

LOG = Path(__file__).parents[3] / "shared" / "logs" / "05-long-compacted"


def command(*arguments):
    argv = [sys.executable, "-m", "dsh_core", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, encoding="utf-8", check=True).stdout


def exported():
    lines = command("tool", "sumidx_probe", "action=export").splitlines()
    return [json.loads(line) for line in lines]


def step(number, arguments, result):
    function = {"name": "edit", "arguments": json.dumps(arguments)}
    call = {"id": f"c{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result},
    ]


def test_replay_scores_a_compaction_and_tool_prints_its_entry(tmp_path, dsh_home):
    messages = [
        {"role": "user", "content": "Fix the totals."},
        *step(1, {"path": "shop/totals.py"}, "def round_half_up(): ...\n" + "pass\n" * 200),
        *step(2, {"path": "shop/totals.py", "text": "round_half_up(total)"}, "ok"),
    ]
    compactions = [{"at": 3, "kept_from": 3, "summary": "Read shop/totals.py."}]
    path = tmp_path / "run.json"
    path.write_text(json.dumps({"messages": messages, "compactions": compactions}))
    report = " ".join(command("replay", path, "--save").split())
    assert "The summary kept 1, the card added 1, and both missed 0." in report
    (entry,) = exported()
    assert entry["card"].endswith("round_half_up")


@pytest.mark.skipif(not LOG.exists(), reason="needs the recorded logs")
def test_a_log_that_dsh_pruned_and_compacted_twice(dsh_home):
    command("replay", LOG, "--save")
    entries = exported()
    assert [(e["status"], e["degraded"]) for e in entries] == [("admitted", False)] * 2
    assert not any(probe["failed"] for entry in entries for probe in entry["probes"])
    assert "/srv/shop/cache/batch-1.json" in entries[1]["card"]
    assert "batch-2.json" in command("tool", "sumidx_search", "query=SHOP-412")
