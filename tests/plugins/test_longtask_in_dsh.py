"""longtask-guard inside stock DSH."""

import json
import re

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.dsh import MODEL, StockDsh
from dsh_core.testing.provider import Answer, ScriptedProvider

THOUGHT = " ".join(f"Check {n} finds nothing." for n in range(150)) + " The disk is full."
SETTINGS = {
    "longtask-guard": {
        "externalizeAtChars": 0,
        "keepRecentMessages": 4,
        "cooldownMessages": 0,
        "trimResults": False,
        "retryEmpty": False,
    }
}


def test_stubs_survive_a_restart_and_empty_turns_are_rescued(tmp_path, dsh_home):
    signed = Reasoning("Next.", replay={"signature": "signed"})
    reads = [[signed, call("read", file_path=f"{n}.log")] for n in range(4)]
    with (
        ScriptedProvider([*reads, Reasoning(THOUGHT)]) as model,
        StockDsh(tmp_path, model, settings=SETTINGS, only=["longtask-guard"]) as dsh,
    ):
        for n in range(4):
            (dsh.cwd / f"{n}.log").write_text("ok\n" * 200 + f"fault {n}\n")
        assert dsh.run("Read the logs.").text.endswith("The disk is full.")
        before = model.steps[-1].body["messages"]
        assert [f"fault {n}" in json.dumps(before) for n in range(4)] == [False, False, True, True]
        assert json.dumps(before).count('"signature": "signed"') == 4

        dsh.stop()
        dsh.configure({})
        first = re.search(r"longtask_read id=(\w+)", json.dumps(before))[1]
        broken = Answer([Reasoning(f"Or the quota. {THOUGHT}")], cut=50, stop_after=12)
        model.add(call("longtask_read", id=first), broken)
        assert dsh.run("And the first?").finish == "error"
        after = model.steps[-1].body["messages"]
        assert after[: len(before)] == before
        assert "fault 0" in json.dumps(after[-1])

        model.add("Yes.")
        assert dsh.run("Still there?").text == "Yes."
        assert "The reply failed" in json.dumps(model.steps[-1].body["messages"][len(after) - 1 :])
        assert len(list(dsh.home.glob("files/*/reasoning/turn-*.md"))) == 2
        assert not (dsh.cwd / ".dsh-task").exists()
        dsh.assert_loadable()


def test_a_bound_history_is_shortened_between_turns_without_its_thinking(tmp_path, dsh_home):
    def signed(text):
        return Reasoning(text, replay={"signature": text})

    reads = [[signed(f"Log {n}."), call("read", file_path=f"{n}.log")] for n in range(4)]
    settings = SETTINGS | {
        "core": {"models": [{"provider": "*", "model": "*", "bindsHistory": True}]}
    }
    replies = [*reads, [signed("That is all."), "Done."], [signed("Again."), "Yes."], "Bye."]
    with (
        ScriptedProvider(replies, binds_history=True) as model,
        StockDsh(tmp_path, model, settings=settings, only=["longtask-guard"]) as dsh,
    ):
        for n in range(4):
            (dsh.cwd / f"{n}.log").write_text("ok\n" * 200 + f"fault {n}\n")
        assert dsh.run("Read the logs.").text == "Done."
        before = json.dumps(model.steps[-1].body["messages"])
        assert before.count('"signature"') == 4
        assert "ctx-externalized" not in before
        assert dsh.run("Sure?").text == "Yes."
        after = json.dumps(model.steps[-1].body["messages"])
        assert '"signature"' not in after
        assert "ctx-externalized" in after
        assert dsh.run("Thanks.").text == "Bye."
        assert len(model.steps) == 7
        dsh.assert_loadable()


def test_stubs_in_the_log_put_off_compaction_and_can_still_be_read_back(tmp_path, dsh_home):
    models = [{"id": MODEL, "contextWindow": 40_000}]
    patches = [
        {"id": "llm-deepseek", "config": {"maxTokens": 2000, "models": models}},
        {"id": "compaction-basic", "config": {"headroomTokens": 2000}},
    ]
    reads = [call("read", file_path=f"{n}.log") for n in range(30)]
    with (
        ScriptedProvider([*reads, "Done."]) as model,
        StockDsh(tmp_path, model, only=["longtask-guard"], patches=patches) as dsh,
    ):
        for n in range(30):
            lines = (f"worker {n} handled request {i} in {i % 97} ms" for i in range(120))
            (dsh.cwd / f"{n}.log").write_text("\n".join(lines))
        turn = dsh.run("Read the logs.")
        assert turn.data("compaction/prune")
        assert not turn.data("compaction/summary")
        before = model.steps[-1].body["messages"]

        dsh.stop()
        first = re.search(r"longtask_read id=(\w+)", json.dumps(before))[1]
        model.add(call("longtask_read", id=first), "Yes.")
        assert dsh.run("And the first?").text == "Yes."
        assert model.steps[-2].body["messages"][: len(before)] == before
        assert "worker 0 handled request 60 in" in json.dumps(model.steps[-1].body["messages"][-1])
        dsh.assert_loadable()
