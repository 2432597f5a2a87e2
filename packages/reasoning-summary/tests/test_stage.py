import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_core import Reasoning, ReasoningDelta, Reclassify, TextDelta, ToolCallDelta
from dsh_core.testing import call, check_any_cut, check_any_fault, reply_chunks
from dsh_reasoning_summary.stage import (
    MAX_AFTER_TAG,
    MAX_HIDDEN_CHARS,
    MAX_TAG_CHARS,
    SummaryStage,
)

TAG = "<summary>Read a.py; next b.py.</summary>"
READ = call("read", path="b.py")


def options(**more):
    chosen = {"models": [{"provider": "*", "model": "*"}], "warmup": False} | more
    return {"settings": {"reasoning-summary": chosen}, "tools": ["read"]}


def run(chunks, hide=False):
    """The stage, its output, and the most that it held."""
    stage, out, most = SummaryStage(hide, lambda summary: None), [], 0
    for chunk in chunks:
        output = stage.feed(chunk)
        out += [chunk] if output is None else output
        most = max(most, stage.held)
    return stage, out, most


def text_of(chunks):
    return "".join(chunk.text for chunk in chunks if isinstance(chunk, TextDelta))


@pytest.mark.parametrize(
    ("blocks", "kept"),
    [
        ([TAG], []),
        ([f"\n\n{TAG}\n\n"], []),
        ([f"{TAG}\n\nLooking at b."], ["Looking at b."]),
        ([f"It is not a.\n{TAG}\nSo b."], ["It is not a.\n\nSo b."]),
        (["It is not a.", f"\n{TAG}\n"], ["It is not a."]),
        ([f"{TAG}\n<summary>Another.</summary>"], []),
        (["<summary>Cut sho"], []),
        (["<summary>Unclosed. ", TAG], ["<summary>Unclosed. "]),
        ([TAG, Reasoning("Yes, b.")], []),
        (["I will add a <summary> element."], ["I will add a <summary> element."]),
        (["  if a <"], ["  if a <"]),
        ([f"```\n{TAG}\n```"], [f"```\n{TAG}\n```"]),
    ],
)
def test_a_tool_step_loses_its_tag_and_keeps_its_prose(plugins, blocks, kept):
    reply = check_any_cut(plugins, *blocks, READ, **options())
    assert [block.text for block in reply.content if block.type == "text"] == kept
    assert [c.arguments for c in reply.tool_calls] == [READ.arguments]


@pytest.mark.parametrize("hide", [False, True])
@pytest.mark.parametrize("answer", [f" {TAG}\n", f"So {TAG} it is.", "<summary>Cut", "a <sum"])
def test_an_answer_keeps_its_literal_tag(plugins, answer, hide):
    assert check_any_cut(plugins, answer, **options(hideToolStepText=hide)).text == answer


def test_a_tag_after_a_call_is_hidden_unless_it_is_the_only_one(plugins):
    blocks = READ, f"{TAG}\n", READ, f"Then. {TAG}"
    assert check_any_cut(plugins, TAG, *blocks, **options()).text == "Then. "
    assert check_any_cut(plugins, *blocks, **options()).text == f"{TAG}\nThen. {TAG}"


def test_hide_tool_step_text_removes_all_text_and_no_reasoning(plugins):
    blocks = Reasoning("Hm."), f"Before {TAG} after", READ, "And later."
    reply = check_any_cut(plugins, *blocks, **options(hideToolStepText=True))
    assert (reply.text, reply.reasoning, len(reply.tool_calls)) == ("", "Hm.", 1)


def test_a_signature_survives_the_loss_of_a_block(plugins):
    thought = Reasoning("Hm.", replay={"signature": "sig"})
    reply = check_any_cut(plugins, thought, TAG, READ, **options())
    assert reply.content[0].signature == "sig"
    assert len(reply.finish.replay_state["blocks"]) == 2


def test_a_fault_loses_nothing(plugins):
    check_any_fault(plugins, Reasoning("Hm."), f"\nSo {TAG} and a <b.", **options())
    check_any_fault(plugins, f"So {TAG}.", **options(hideToolStepText=True))
    keeps = ["Before.", "After.", READ.arguments]
    check_any_fault(plugins, f"Before. {TAG} After.", READ, keeps=keeps, **options())


def test_reasoning_and_plain_text_are_passed_on_as_they_come():
    stage = SummaryStage(False, lambda summary: None)
    chunks = reply_chunks(Reasoning(TAG), "Both fail, as a < b and c <div>.", cut=5)
    assert [stage.feed(chunk) for chunk in chunks] == [None] * len(chunks)


@pytest.mark.parametrize(
    ("start", "limit"),
    [
        ("<details><summary>", len("<summary")),
        ("```\n<summary>", len("<summary")),
        ("Use a <summary> tag.\n", len("<summary> tag.")),
        (TAG, len(TAG) + MAX_AFTER_TAG),
        (TAG * 50, len(TAG) + MAX_AFTER_TAG),
        ("<summary>", MAX_TAG_CHARS),
        ("<summary ", 210),
        (" " * 3000, 100),
    ],
)
def test_an_answer_streams_within_the_stated_cap(start, limit):
    answer = start + "word " * 1000
    stage, out, most = run(TextDelta(0, character) for character in answer)
    assert (text_of(out), stage.held) == (answer, 0)
    assert most <= limit


def test_reasoning_behind_a_tag_waits_no_longer_than_text():
    stage, out, most = run([TextDelta(0, TAG), *[ReasoningDelta(1, "word ")] * 500])
    assert (out[0], stage.held) == (TextDelta(0, TAG), 0)
    assert most <= len(TAG) + MAX_AFTER_TAG


@pytest.mark.parametrize(
    ("text", "limit"), [("x" * (MAX_HIDDEN_CHARS + 100), MAX_HIDDEN_CHARS), (TAG * 50, 600)]
)
def test_hiding_lets_go_of_a_spin_and_of_a_very_long_answer(text, limit):
    _, out, most = run(reply_chunks(text, cut=50)[:-3], hide=True)
    assert text_of(out) == text
    assert most <= limit


@pytest.mark.parametrize(
    "text", [TAG + "x" * (MAX_AFTER_TAG + 1), f"<summary>{'x' * MAX_TAG_CHARS}</summary>"]
)
@pytest.mark.parametrize("cut", [None, 1])
def test_past_a_cap_the_tag_is_shown_and_still_counts(text, cut):
    stage, out, _ = run(reply_chunks(text, READ, cut=cut))
    assert text_of(out) == text
    assert stage.summary.closed


def test_a_tag_in_text_that_turns_out_to_be_reasoning_does_not_count():
    chunks = [TextDelta(0, TAG * 2), Reclassify(), ToolCallDelta(1, "c", "{}", "read")]
    stage, out, _ = run(chunks[:2])
    assert (out, stage.spinning) == (chunks[:2], False)
    assert run(chunks)[0].summary is None


PIECES = ["<summary>", "</summary>", "<details>", "<", "`", "```", "\n", " ", "a.", "x" * 260]
BLOCKS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(BLOCKS | BLOCKS.map(Reasoning), max_size=3), st.integers(1, 30), st.booleans())
def test_any_reply_at_any_cut(blocks, cut, hide):
    answer = reply_chunks(*blocks, cut=cut)
    stage, out, _ = run(answer, hide)
    assert (text_of(out), stage.held) == (text_of(answer), 0)
    whole, whole_out, _ = run(reply_chunks(*blocks, READ, cut=None), hide)
    pieces, pieces_out, _ = run(reply_chunks(*blocks, READ, cut=cut), hide)
    assert text_of(pieces_out) == text_of(whole_out)
    assert (pieces.summary and pieces.summary.text) == (whole.summary and whole.summary.text)
