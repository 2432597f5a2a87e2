import base64
import random

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call, check_any_fault
from dsh_longtask_guard import plugin

PARAGRAPH = (
    " ".join(f"Perhaps cause {n} explains it, but I should check." for n in range(45)) + "\n"
)
ENDLESS = [
    "I will check the file. ",
    "Let me run `ls` again.\n\n",
    '"Wait," I said, "no". ',
    "- Check the config\n",
    "</parameter></function>\n",
    "<|im_end|>",
    "the ",
    "I ",
    "ha",
    "嗯",
    "我需要再检查一下。",
    "Проверю ещё раз. ",
    "!",
    "\n",
    "🙂",
    "G",
    "0",
    "Wait\n",
    "Let me try this:\n```py\nx = {1: 2}\n```\n",
    "The value must be wrong.\n    x = load(a, b);\n",
    '<tool_call>\n{"name": "read", "arguments": {"path": "a.py"}}\n</tool_call>\n',
    PARAGRAPH,
]


def repeated(unit, size=30_000):
    return unit * (size // len(unit))


@pytest.mark.parametrize("unit", ENDLESS, ids=lambda unit: unit[:20])
@pytest.mark.parametrize("cut", [37, None])
def test_an_endless_reply_is_cut_and_leaves_few_copies(agent, unit, cut):
    run = agent()
    streamed = run.step("The build fails.\n" + repeated(unit), finish="max-tokens", cut=cut)
    assert streamed.shown.startswith("The build fails.\n")
    assert "kept repeating itself" in streamed.shown
    assert len(streamed.shown) < max(1200, 2 * len(unit) + 700)
    assert streamed.reply.text == streamed.shown
    (cut_one,) = [a for a in run.activities if a.kind == "repetition"]
    assert cut_one.data["size"] < 12_000 or cut is None


@pytest.mark.parametrize("signature", [None, {"signature": "s"}])
@pytest.mark.parametrize("cut", [7, 100, 499, 3000, None])
def test_a_rescue_holds_one_copy(agent, signature, cut):
    thought = Reasoning("The lock is stale. " + repeated("Wait, "), replay=signature)
    shown = agent().step(thought, finish="max-tokens", cut=cut).shown
    assert "The lock is stale." in shown
    assert shown.count("Wait") == 1


@pytest.mark.parametrize(
    "text",
    [
        "```\n" + repeated("retrying the connection\n") + "```",
        "cat > a.txt <<EOF\n" + repeated("some filler words\n") + "EOF",
        repeated("0 0 0 0 0 0 0 0\n"),
        repeated("#........#\n"),
        repeated("O O O O O\n"),
        repeated("⬜⬜⬜⬜⬜\n"),
        "| Name | State |\n|---|---|\n" + repeated("| unknown | skipped |\n"),
        repeated("guest,none,inactive\n"),
        repeated("Guest,none,Has not signed in.\n"),
        repeated("```\n. . .\n. . .\n```\n\n"),
        "```\n" + repeated("0") + "\n```",
        repeated("guest\tinactive\n"),
        "[" + repeated("0, ") + "0]",
        "[" + repeated("null, ") + "null]",
        "[" + repeated('{"name": "empty", "size": 0}, ') + "]",
        repeated("<tr><td>empty</td></tr>\n"),
        repeated("buffer.push(zero);\n"),
        "Like so:\n\n" + repeated("    print(hello)\n"),
        repeated("ff 00 ab "),
        repeated("ACGT"),
        base64.b64encode(bytes(20_000)).decode(),
        base64.encodebytes(b"abc" * 7000).decode(),
        "".join(f"Test {n} passed.\n" for n in range(2000)),
        repeated("Row, row, row your boat.\n", 6000),
    ],
    ids=lambda text: text[:24],
)
def test_data_and_short_runs_pass(agent, text):
    run = agent()
    assert run.step(text, cut=61).shown == text
    assert not run.reported("repetition")
    assert not run.reported("repair")


@pytest.mark.parametrize(
    "request_",
    [
        "Write a promise not to push, 1,000 times.",
        "Give me a thousand lines of one sentence.",
        "把这句话写一千遍",
        "生成一段两万字的占位文本",
        "I need 24,000 characters to test a field.",
        "<system-reminder>a</system-reminder>Say it 900 times.<system-reminder>b</system-reminder>",
        "Écris la phrase 900 fois.",
        "Kirjoita 'I will not push to main' tuhat kertaa.",
        "Print this back:\n" + "I will not push to main.\n" * 1000,
    ],
    ids=lambda text: text[:24],
)
def test_repetition_that_was_asked_for_passes(agent, request_):
    text = "I will not push to main.\n" * 1000
    assert agent(request_).step(text, cut=61).shown == text


def test_a_copy_of_a_result_passes(agent):
    run = agent("Show me the log.")
    text = repeated("connection lost, retrying\n")
    run.step(call("read"))
    run.results(text)
    assert run.step(text, cut=61).shown == text


def test_a_whole_reply_that_got_out_of_its_loop_keeps_its_answer(agent):
    reply = agent().step(Reasoning(repeated("Wait, ")), "It is the lock.", call("read"), cut=None)
    assert reply.shown == "It is the lock."
    assert len(reply.reply.tool_calls) == 1


def test_runs_that_end_arrive_whole_wherever_the_stream_is_cut(agent):
    rng = random.Random(7)
    for _ in range(25):
        runs = [
            repeated(rng.choice(ENDLESS[:-1]), rng.randrange(7000)) + f"<{n}>" for n in range(4)
        ]
        thought, text = "".join(runs[:2]), "".join(runs[2:])[:-3] + "end" + runs[0][:-3]
        run = agent()
        reply = run.step(Reasoning(thought), text, call("read"), cut=rng.randrange(20, 900)).reply
        assert (reply.reasoning, reply.text, len(reply.tool_calls)) == (thought, text, 1)


def test_a_fault_loses_nothing_that_was_held():
    assert check_any_fault({"longtask-guard": plugin}, "Again. " * 300 + "Done.", cut=200)


def test_the_switch(agent):
    text = repeated("Again. ")
    assert agent(cutRepetition=False).step(text, cut=61).shown == text


def test_signed_reasoning_that_came_in_one_piece_is_not_sent_back(agent):
    run = agent()
    run.step(Reasoning(repeated("Wait, "), {"signature": "s"}), finish="max-tokens", cut=None)
    run.user("Try again.")
    sent = run.request().messages
    assert [message.role for message in sent] == ["user", "assistant", "user"]
    assert not sent[1].reasoning
