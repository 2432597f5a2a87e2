"""summary-index inside stock DSH, with its real pruner, spill files and compactor."""

import json

from dsh_core.testing import call
from dsh_core.testing.dsh import SMALL_WINDOW, StockDsh
from dsh_core.testing.provider import ScriptedProvider

SUMMARY = "## Primary Request and Intent\n- Read the logs.\n\n## Next Step\n- Go on."


def sent(step):
    return json.dumps(step.body["messages"])


def newest(step):
    return json.dumps(step.body["messages"][-1])


def test_one_card_follows_each_compaction_and_search_outlives_a_restart(tmp_path, dsh_home):
    reads = [call("read", file_path=f"w{n}.log") for n in range(20)]
    with (
        ScriptedProvider([*reads, "Read."], summaries=[SUMMARY] * 9) as model,
        StockDsh(tmp_path, model, patches=SMALL_WINDOW, only=["summary-index"]) as dsh,
    ):
        for n in range(20):
            rows = [f"worker {n} served order {row} without trouble" for row in range(400)]
            rows[200] = f"JOB-{700 + n} lost /var/spool/part_{n}.json"
            (dsh.cwd / f"w{n}.log").write_text("\n".join(rows))
        turn = dsh.run("Read the logs.")
        first = next(step for step in model.steps if "<compacted-summary>" in sent(step))
        assert "[sumidx]" in newest(first)
        assert "JOB-701" in newest(first)
        cards = [m for m in turn.data("user/message") if "[sumidx]" in json.dumps(m)]
        assert len(cards) == len(turn.data("compaction/summary"))

        dsh.stop()
        model.add(call("sumidx_search", query="job-701"), call("sumidx_probe"), "Found.")
        turn = dsh.run("What did JOB-701 lose?")
        assert "/var/spool/part_1.json" in newest(model.steps[-2])
        assert "admitted" in newest(model.steps[-1])
        assert "failed" not in newest(model.steps[-1])
        cards = [m for m in turn.data("user/message") if "[sumidx]" in json.dumps(m)]
        assert len(cards) == len(turn.data("compaction/summary"))
        dsh.assert_loadable()


def test_what_dsh_spilled_is_found(tmp_path, dsh_home):
    replies = [
        call("grep", pattern="TRACE"),
        call("sumidx_search", query="span-0120x"),
        call("sumidx_search", query="span-0390x"),
        "Found.",
    ]
    with (
        ScriptedProvider(replies) as model,
        StockDsh(tmp_path, model, only=["summary-index"], env={"TMPDIR": str(tmp_path)}) as dsh,
    ):
        rows = (f"TRACE span-{n:04}x mark-{n}y {'queue put ' * 45}" for n in range(400))
        (dsh.cwd / "trace.txt").write_text("\n".join(rows))
        dsh.run("Look at the trace.")
        # One fell to the limit on a result's size, and one to grep's own limit on matches.
        assert "mark-120y" not in sent(model.steps[1])
        assert "mark-390y" not in sent(model.steps[1])
        assert "mark-120y" in newest(model.steps[2])
        assert "mark-390y" in newest(model.steps[3])
