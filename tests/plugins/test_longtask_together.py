"""longtask-guard beside the other plugins."""

import pytest

from dsh_core import Reasoning, Route
from dsh_core.testing import call

THOUGHT = " ".join(f"Check {n} finds nothing." for n in range(150)) + " The disk is full."
DSML = (
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read">\n'
    '<｜DSML｜parameter name="path" string="true">a.log</｜DSML｜parameter>\n'
    "</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
)
EAGER = {
    "externalizeAtChars": 0,
    "keepRecentMessages": 2,
    "cooldownMessages": 0,
    "trimResults": False,
    "workingFileSteps": 0,
}
SUMMARIES = {"models": [{"provider": "*", "model": "*"}], "warmup": False}


@pytest.fixture
def begin(scripted):
    def begin(summaries=False):
        settings = {"thinking-guard": {"wrapThinking": True}, "longtask-guard": EAGER}
        if summaries:
            settings["reasoning-summary"] = SUMMARIES
        run = scripted(None, settings=settings, tools=["read"])
        run.route = Route("deepseek-official", "deepseek-flash")
        run.user("Why does it fail?")
        return run

    return begin


def test_thinking_in_tags_with_no_answer_is_rescued(begin):
    run = begin()
    *_, reply = (run.step(f"<think>{THOUGHT}</think>", cut=50).reply for _ in range(3))
    assert reply.reasoning.strip() == THOUGHT
    assert reply.text.endswith("The disk is full.")
    assert "<think>" not in reply.text
    assert len(run.reported("rescue")) == 1


@pytest.mark.parametrize("answer", ["Yes.", "Let me think. The disk is full, so free some space."])
def test_wrap_thinking_leaves_a_final_answer_that_needs_no_rescue(begin, answer):
    run = begin()
    assert run.step(Reasoning(THOUGHT), answer, cut=50).reply.text.endswith(answer[-10:])
    assert not run.reported("rescue")


@pytest.mark.parametrize(
    "blocks",
    [
        [Reasoning(THOUGHT), DSML],
        [Reasoning(f"{THOUGHT}\n{DSML}")],
        [Reasoning(THOUGHT), "Let me read the log.", call("read")],
    ],
)
def test_a_restored_or_wrapped_tool_step_is_not_rescued(begin, blocks):
    run = begin()
    reply = run.step(*blocks, cut=50).reply
    assert [made.name for made in reply.tool_calls] == ["read"]
    assert not run.reported("rescue")


def test_a_call_that_the_token_limit_cut_is_shown_and_never_run(begin):
    reply = begin().step(Reasoning(f"{THOUGHT}\n{DSML}"), finish="max-tokens", cut=50).reply
    assert "The disk is full." in reply.text
    assert not reply.tool_calls


def test_rescue_waits_for_the_last_continuation(begin):
    run, shown = begin(summaries=True), []
    for thought in (THOUGHT, "Second try.", "Third try.", *["Fourth try."] * 3):
        shown.append(run.step(Reasoning(thought), cut=50).shown)
    assert shown[:5] == [""] * 5
    asked = [a.plugin for a in run.activities if a.kind == "inject" and "Your last" in a.text]
    assert asked == ["reasoning-summary"] * 3 + ["longtask-guard"] * 2
    assert shown[5].endswith("The disk is full.\n\nSecond try.\n\nThird try.\n\nFourth try.")
    assert not run.conversation.wants_step()


def test_a_continuation_that_is_answered_needs_no_rescue(begin):
    run = begin(summaries=True)
    run.step(Reasoning(THOUGHT), cut=50)
    assert run.step("The disk is full.").shown == "The disk is full."
    assert not run.reported("rescue")


def test_relays_and_reasoning_stay_while_results_go_and_the_index_sees_originals(begin):
    run = begin(summaries=True)
    for n in range(5):
        run.step(Reasoning(f"Log {n} next."), f"<summary>Read log {n}.</summary>\n{DSML}", cut=50)
        run.results("ok\n" * 300 + f"cannot open /srv/batch_{n}.json\n" + "ok\n" * 300)
    sent = run.request().messages
    assert sum(m.text.startswith("[ctx-externalized]") for m in sent) == 4
    assert sum(m.text.startswith("[Action summary]") for m in sent) == 5
    assert [m.reasoning.strip() for m in sent if m.reasoning] == [
        f"Log {n} next." for n in range(5)
    ]
    run.compact("## Current Work\n- Reading.")
    assert "/srv/batch_0.json" in run.tool("sumidx_search", query="batch_0")
    assert "/srv/batch_0.json" in run.tool("longtask_read", query="batch_0")
