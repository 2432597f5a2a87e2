from types import SimpleNamespace

import pytest

from dsh_core import Continue, Opaque, Reasoning, hookimpl
from dsh_core.testing import ScriptedSession, call
from dsh_longtask_guard import plugin

THOUGHT = " ".join(f"Check {n} finds nothing." for n in range(300)) + " The disk is full."


def test_an_empty_turn_shows_its_conclusion_and_the_path(task):
    t = task()
    streamed = t.run.step(Reasoning(THOUGHT))
    (file,) = t.files("reasoning")
    heading, excerpt = streamed.shown.split("\n\n")
    assert file.name.startswith("turn-1-")
    assert file.read_text() == THOUGHT
    assert str(file) in heading
    assert f"{len(THOUGHT):,}" in heading
    assert THOUGHT.endswith(excerpt)
    assert excerpt.startswith("Check")
    assert 2300 < len(excerpt) <= 2400
    stored = t.run.session.history.messages[-1]
    assert (stored.text, stored.reasoning) == (streamed.shown, THOUGHT)
    assert t.run.end_turn() == []
    assert [a.data["brief"] for a in t.run.activities if a.kind == "rescue"] == [True]


@pytest.mark.parametrize(
    "blocks",
    [
        [Reasoning(THOUGHT), "Yes."],
        [Reasoning(THOUGHT), "4"],
        [Reasoning(THOUGHT), call("read")],
        [Reasoning(THOUGHT), Opaque("image")],
        [Reasoning(" \n")],
        [],
    ],
)
def test_answers_tool_steps_and_replies_without_reasoning_are_left_alone(task, blocks):
    t = task()
    assert t.run.step(*blocks, cut=None).shown == "".join(b for b in blocks if isinstance(b, str))
    assert not t.files("reasoning")
    assert not t.run.reported("rescue")


def test_white_space_is_no_answer(task):
    assert task().run.step(Reasoning(THOUGHT), "\n ").shown.endswith("The disk is full.")


def test_min_text_chars_can_count_a_short_answer_as_none(task):
    shown = task(minTextChars=20).run.step(Reasoning(THOUGHT), "Yes.").shown
    assert shown.startswith("Yes.\n\n")
    assert shown.endswith("The disk is full.")


@pytest.mark.parametrize(("size", "files"), [(399, 0), (400, 1)])
def test_reasoning_too_short_for_a_file_is_shown_whole(task, size, files):
    t = task(summaryExcerptChars=50)
    thought = "".join(map(str, range(200)))[:size]
    shown = t.run.step(Reasoning(thought)).shown
    assert shown.endswith("\n\n" + (thought[-50:] if files else thought))
    assert len(t.files("reasoning")) == files


@pytest.mark.parametrize("calls", [[], [call("write", text="half")]])
def test_after_the_token_limit(task, calls):
    shown = task().run.step(Reasoning(THOUGHT), *calls, finish="max-tokens").shown
    assert "token limit" in shown
    assert shown.endswith("The disk is full.")


def test_after_an_error_it_is_a_notice(task):
    t = task()
    assert t.run.step(Reasoning(THOUGHT), finish="error").shown == ""
    (notice,) = t.run.end_turn("error")
    assert "failed" in notice
    assert notice.endswith("The disk is full.")
    assert t.files("reasoning")[0].read_text() == THOUGHT


def test_a_stopped_reply_is_saved_quietly(task):
    t = task()
    t.run.step(Reasoning(THOUGHT), finish="aborted")
    assert t.run.end_turn("aborted") == []
    assert t.files("reasoning")[0].read_text() == THOUGHT


def test_a_continuation_goes_first_and_its_reasoning_is_not_lost(task):
    left = [Continue("Go on.")]
    t = task({"nudge": SimpleNamespace(llm_reply=hookimpl(lambda: [left.pop()] if left else None))})
    assert t.run.step(Reasoning(THOUGHT)).shown == ""
    assert not t.files("reasoning")
    assert t.run.step(Reasoning("As I said.")).shown.endswith("The disk is full.\n\nAs I said.")
    assert [f.read_text() for f in t.files("reasoning")] == [f"{THOUGHT}\n\nAs I said."]


def test_earlier_steps_and_turns_are_not_rescued_again(task):
    t = task(appendSummary=False, minReasoningChars=1)
    t.run.step(Reasoning("one"))
    t.run.user("And?")
    t.read(before=[Reasoning("tool step")])
    t.run.step(Reasoning("two"))
    assert [file.read_text() for file in t.files("reasoning")] == ["one", "two"]


def test_append_summary_off_keeps_only_the_file(task):
    t = task(appendSummary=False, reasoningDir="notes")
    assert t.run.step(Reasoning(THOUGHT)).shown == ""
    assert [file.read_text() for file in (t.run.cwd / "notes").glob("*.md")] == [THOUGHT]


def test_capture_off_does_nothing_and_review_suggests_it(task):
    t = task(captureReasoning=False)
    assert t.run.step(Reasoning(THOUGHT)).shown == ""
    assert not t.files("reasoning")
    assert t.finding(1).suggest == {"captureReasoning": True}


def test_no_excerpt_leaves_the_path(task):
    t = task(summaryExcerptChars=0)
    assert t.run.step(Reasoning(THOUGHT)).shown.endswith(f"`{t.files('reasoning')[0]}`.")


def test_an_excerpt_that_begins_in_code_reopens_the_fence(task):
    reasoning = "Try:\n```py\n" + "x = 1\n" * 500 + "```\nThat works."
    excerpt = task().run.step(Reasoning(reasoning)).shown.split("\n\n")[1]
    assert excerpt.startswith("```\nx = 1\n")


def test_reasoning_that_cannot_be_saved_is_shown_whole(task):
    t = task()
    (t.run.cwd / ".dsh-task").write_text("mine")
    assert t.run.step(Reasoning(THOUGHT)).shown.endswith(THOUGHT)
    assert t.run.reported("warning")[0].startswith("reasoning not saved")


def test_a_session_that_is_not_stored_names_no_file(dsh_home):
    run = ScriptedSession({"longtask-guard": plugin}, tools=["read"])
    shown = run.step(Reasoning(THOUGHT), finish="max-tokens").shown
    assert shown.endswith(THOUGHT)
    assert ".md" not in shown


def test_signed_reasoning_keeps_its_signature(task):
    signed = Reasoning(THOUGHT, replay={"signature": "s"})
    assert task().run.step(signed).reply.content[0] == signed


def test_chinese(task):
    t = task()
    t.run.host.settings.save("global", "core", {"language": "zh"})
    thought = "".join(f"先排除第 {n} 个问题。" for n in range(400))
    heading, excerpt = t.run.step(Reasoning(thought)).shown.split("\n\n")
    assert "没有给出正文" in heading
    assert excerpt.startswith("先排除")
    assert t.run.reported("rescue") == ["已救回推理"]
    assert "插件估计" in t.run.tool("longtask_status")
