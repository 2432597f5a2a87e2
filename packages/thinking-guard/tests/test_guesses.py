"""Deduplication, and the rules that are off until asked for."""

import re

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call

PING = call("ping")
THOUGHT = "The user wants the port, so I should look it up."


def test_a_copy_goes_before_a_call_and_stays_as_an_answer(guard):
    assert guard(Reasoning(THOUGHT + "\n"), "\n" + THOUGHT, PING).text == ""
    assert guard(Reasoning(THOUGHT), THOUGHT, dedupeText=True).text == THOUGHT
    assert guard(Reasoning(THOUGHT), THOUGHT[:20], PING).text == THOUGHT[:20].strip()
    assert guard(Reasoning(THOUGHT), THOUGHT, PING, dedupeText=False).text == THOUGHT


def test_a_copy_that_opens_the_answer_goes_only_on_request(guard):
    text = THOUGHT + "\n\n    port = 80"
    assert guard(Reasoning(THOUGHT), text).text == text
    reply = guard.session(dedupeText=True).step(Reasoning(THOUGHT), text, cut=1).reply
    assert reply.text == "    port = 80"
    assert guard(Reasoning("Yes."), "Yes. It is.", dedupeText=True).text == "Yes. It is."
    assert guard(Reasoning("The port is"), "The port is 80.", dedupeText=True).text[:3] == "The"


@pytest.mark.parametrize(
    ("blocks", "reasoning"),
    [
        ([THOUGHT, PING], THOUGHT),
        ([THOUGHT + "<tool_call>ping</tool_call>"], THOUGHT),
        (["Checking the port.", PING], "Checking the port."),
        ([THOUGHT * 40, PING], THOUGHT * 40),
        ([THOUGHT + "\n## Port\n80"], THOUGHT),
        (["So far.\n<thinking>Why.</thinking>\nSo."], "Why."),
        ([Reasoning("Why."), THOUGHT, PING], "Why."),
        (["\n# Plan\nLook it up.", PING], ""),
        (["I've fixed the port. Next, the host.", PING], ""),
        (["已完成端口修改，接下来检查主机。", PING], ""),
        (["Here is the result:\n# Port\n80"], ""),
        (["Both ports work.\n# Details\n80"], ""),
        (["I think this works:\n```sh\n# list\nls\n```"], ""),
        ([THOUGHT * 40], ""),
        (["A long account. " * 100, PING], ""),
        (["\n", PING], ""),
    ],
    ids=range(16),
)
def test_wrapping(guard, blocks, reasoning):
    result = guard(*blocks, wrapThinking=True)
    assert result.reasoning == reasoning
    assert result.text or result.calls


@pytest.mark.parametrize(
    ("thought", "text"),
    [
        ("It is in `load", "_all` somewhere."),
        ("Two places (here", " Or There) matter."),
        ("Check the migra", "tions first."),
        ("It could be the cache,", " Redis probably."),
        ("原因有两个：", "端口和主机。"),
        ("It fails because", " DNS is down."),
    ],
)
def test_a_mechanical_break_is_rejoined_as_one_block(guard, thought, text):
    assert guard(Reasoning(thought), text, PING, seamRepair=True)[:2] == (thought + text, "")
    reply = guard.session(seamRepair=True).step(Reasoning(thought), text, PING).reply
    assert [block.type for block in reply.content] == ["reasoning", "tool-call"]
    assert guard.session().step(Reasoning(thought), text, PING).reply.text == text
    assert guard.session(seamRepair=True).step(Reasoning(thought), text).reply.text == text


@pytest.mark.parametrize(
    ("thought", "text"),
    [
        ("Done thinking.", "checking now."),
        ("No full stop", "Checking now."),
        ("The steps:", "- one"),
        ("The steps:", "# Plan"),
        ("I will say,", "Here is the plan."),
    ],
)
def test_a_fresh_start_is_not_rejoined(guard, thought, text):
    assert guard(Reasoning(thought), text, PING, seamRepair=True).text == text


def test_text_after_a_closer_is_not_rejoined(guard):
    blocks = Reasoning("It is the"), " cache.</think>so I look.", PING
    assert guard(*blocks, seamRepair=True)[:2] == ("It is the cache.", "so I look.")


@pytest.mark.parametrize(
    ("thought", "pattern"),
    [
        (
            "Let me open the lock file.",
            r"(I'll|I will|I'm going to|I should|I need to|Now I'll) open.*",
        ),
        (
            "Let's open the lock file.",
            r"We('ll| should| need to|'re going to) open the lock file\.",
        ),
        ("Now let me open the lock file.", r"Now I.* open the lock file\."),
        ("嗯，让我先看看锁文件。", "(我来先|我先|我得先|我需要先|接下来我先)看看锁文件。"),
        ("Hmmm... um, the end. Ah, foo_bar is it.", r"The end\. foo_bar is it\."),
        ("呃，对。唉。完了。", "对。完了。"),
        ("Hmm. ", ""),
        ("A. Let me check. I'll take a look. B.", r"A\. B\."),
        ("好。我来看看。完了。", "好。完了。"),
        ("I'll open a.py. I'll open b.py. I'll check it. Then C.", r"I'll open b\.py\. Then C\."),
        ("我先读取甲文件。我来读取乙文件。", "我来读取乙文件。"),
    ],
)
def test_reasoning_is_tidied_and_the_text_is_not(guard, thought, pattern):
    result = guard(Reasoning(thought), thought + "!", letmeRewrite=True)
    assert re.fullmatch(pattern, result.reasoning)
    assert result.text == thought + "!"


@pytest.mark.parametrize(
    "thought",
    [
        "Error first. Ahead lies the ER diagram. Uh-oh. 唔该。",
        "It would not let me in, hmm, twice.",
        "I should not. I need to ask why.  Fine.\n\nLet me know is polite.",
        "I'll read the long and winding configuration file of the service. I'll open b.py.",
        "```\nHmm, x\nLet me in\n```",
        "x" * 400 + "Hmm, y.",
    ],
    ids=range(6),
)
def test_other_reasoning_is_left_alone(guard, thought):
    assert guard(Reasoning(thought), "So.", letmeRewrite=True).reasoning == thought


def test_sub_switches(guard):
    thought = Reasoning("Hmm, no. I'll check it.")
    assert guard(thought, letmeRewrite=True, fillerStrip=False).reasoning == "Hmm, no."
    assert guard(thought, letmeRewrite=True, intentPrune=False).reasoning == "No. I'll check it."
    assert guard(thought, fillerStrip=True, intentPrune=True).reasoning == thought.text


def test_openers_vary_between_sentences(guard):
    thought = Reasoning("".join(f"Let me open part {n}.\n" for n in range(30)))
    lines = guard(thought, letmeRewrite=True, intentPrune=False).reasoning.split("\n")
    assert len({line.partition(" open")[0] for line in lines}) > 3
