"""summary-index through `replay` and `tool`."""

import json
import subprocess
import sys

from dsh_core.testing import call
from dsh_core.testing.dsh import SMALL_WINDOW, StockDsh
from dsh_core.testing.provider import ScriptedProvider

SUMMARY = "## Primary Request and Intent\n- Read the logs.\n\n## Next Step\n- Go on."


def command(*arguments):
    argv = [sys.executable, "-m", "dsh_core", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, encoding="utf-8", check=True).stdout


def exported():
    lines = command("tool", "sumidx_probe", "action=export").splitlines()
    return [json.loads(line) for line in lines]


def step(number, arguments, result):
    function = {"name": "edit", "arguments": json.dumps(arguments)}
    made = {"id": f"c{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": "", "tool_calls": [made]},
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


def test_a_log_that_dsh_pruned_and_compacted_without_the_plugin(tmp_path, dsh_home):
    reads = [call("read", file_path=f"w{n}.log") for n in range(36)]
    with (
        ScriptedProvider([*reads, "Read."], summaries=[SUMMARY]) as model,
        StockDsh(tmp_path, model, patches=SMALL_WINDOW, linked=False) as dsh,
    ):
        for n in range(36):
            rows = [f"worker {n} served order {row} without trouble" for row in range(400)]
            rows[200] = f"JOB-{700 + n} lost /var/spool/part_{n}.json"
            (dsh.cwd / f"w{n}.log").write_text("\n".join(rows))
        compactions = len(dsh.run("Read the logs.").data("compaction/summary"))
    assert compactions >= 2
    command("replay", "--save")
    entries = exported()
    assert [entry["status"] for entry in entries] == ["admitted"] * compactions
    assert not any(probe["failed"] for entry in entries for probe in entry["probes"])
    assert "/var/spool/part_1.json" in entries[0]["card"]
    assert "part_2.json" in command("tool", "sumidx_search", "query=JOB-702")
