"""Stuck sessions get going again behind every frontend, with all four plugins installed."""

import pytest

from dsh_core import Reasoning, TurnStoppedError
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

from .test_every_frontend import start as start

NOTICE = "[Automatic notice, not from the user]"
FILES = {"a.txt": "first", "b.txt": "second"}
READ_A = call("read", file_path="a.txt")
READ_B = call("read", file_path="b.txt")

pytestmark = pytest.mark.parametrize(
    "start",
    [
        "dsh",
        "chat-streamed",
        "pydantic-ai-streamed",
        "langchain-openai-whole",
        "gateway-openai-whole",
        "gateway-anthropic-streamed",
        "gateway-responses-streamed",
    ],
    indirect=True,
)


def told(agent, prompt):
    """Python loops hear of a stop as an exception."""
    try:
        return agent.ask(prompt)
    except TurnStoppedError as stop:
        return str(stop)


def test_a_cycle_is_noticed_and_then_stopped(start):
    agent = start([READ_A, READ_B] * 12, FILES)
    assert "went round in a loop, 12 times" in told(agent, "Compare them.")
    assert [body.count(NOTICE) for body in agent.sent()] == [0] * 8 + [1] * 8 + [2] * 8
    agent.model.add(READ_A, READ_B, "They differ.")
    assert agent.ask("Once more.") == "They differ."


def test_one_repeated_call_gets_the_reminders_of_dsh_or_ours_and_never_both(start, request):
    agent = start([READ_A] * 12, FILES)
    assert "went round in a loop" in told(agent, "Read it.")
    last = agent.sent()[-1]
    in_dsh = request.node.callspec.params["start"] == "dsh"
    assert ("You are repeating" in last, NOTICE in last) == (in_dsh, not in_dsh)


def test_an_announcement_is_nudged_once(start):
    agent = start([READ_A, "Now the other file:", READ_B, "They differ."], FILES)
    assert agent.ask("Compare them.").endswith("They differ.")
    assert [body.count(NOTICE) for body in agent.sent()] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "empty", [Answer([]), "\n\n", Reasoning("Hm.")], ids=["nothing", "blank", "reasoning"]
)
def test_an_empty_reply_is_asked_again(start, empty):
    agent = start([READ_A, empty, "It says first."], FILES)
    assert agent.ask("Read it.").strip() == "It says first."
    assert len(agent.sent()) == 3


def test_a_model_that_stays_empty_is_reported(start):
    agent = start([READ_A, *["\n"] * 3, "Here."], FILES)
    assert "empty reply" in agent.ask("Read it.")
    assert agent.ask("Hello?") == "Here."


@pytest.mark.parametrize("channel", [str, Reasoning])
def test_an_endless_reply_is_cut_and_stays_out_of_the_history(start, channel):
    endless = Answer([channel("I see. " + "Let me check. " * 3000)], finish="max-tokens", cut=100)
    agent = start([endless, "Fine."], FILES)
    assert "kept repeating itself" in told(agent, "Why?")
    assert agent.ask("Try again.") == "Fine."
    assert agent.sent()[-1].count("Let me check.") < 100
