import pytest

from dsh_core import Reasoning
from dsh_core.testing import call

THOUGHT = " ".join(f"Check {n} finds nothing." for n in range(40))


@pytest.mark.parametrize("blocks", [[], ["\n\n"], ["(empty content)"], ["<think>\n</think>"]])
def test_it_asks_twice_and_then_says_that_nothing_came(agent, blocks):
    run = agent()
    for _ in range(2):  # Each turn has its own two tries.
        shown = [run.step(*blocks).shown for _ in range(3)]
        assert ["empty reply" in text for text in shown] == [False, False, True]
        assert not run.run.needs_step
        run.user("Hello?")
    assert [a.data["gave_up"] for a in run.activities if a.kind == "empty"] == [0, 0, 1] * 2


def test_reasoning_is_rescued_after_the_tries_and_is_never_sent_alone(agent):
    run = agent()
    run.step(Reasoning(THOUGHT))
    run.step()
    last = run.step(Reasoning("It is the lock."))
    assert last.shown.endswith(f"{THOUGHT}\n\nIt is the lock.")
    assert all(message.text for message in last.request.messages)


def test_a_call_renews_the_tries_until_the_turn_may_not_be_continued(agent):
    run = agent()
    for _ in range(8):
        assert run.step().shown == ""
        run.step(call("read", n=len(run.activities)))
        run.results("ok")
    assert "empty reply" in run.step().shown


@pytest.mark.parametrize(
    "system",
    [
        "You sit in a group chat. Stay silent unless you are addressed.",
        "If nothing needs attention, reply with nothing.",
        "Only respond when someone mentions you.",
        "Don’t reply unless there is news.",
        "When you have nothing to add, answer NO_REPLY.",
        "Do not reply to messages that are not addressed to you.",
        "You may choose not to respond.",
        "Produce no output if there are no findings.",
        "Respond with an empty string if nothing changed.",
        "Do not say anything after calling the tool.",
        "没有人提到你时请保持沉默。",
        "Reste silencieux si personne ne te parle.",
        "Antworte nur, wenn du angesprochen wirst.",
        "Most messages need no reply.",
        "You don't have to reply to every message.",
        "无需回复与你无关的消息。",
        "Si no hay nada que añadir, no respondas.",
        "Communicate only through tools.",
        "只有被@时才发言。",
        "呼ばれていないときは何も返さないでください。",
    ],
)
def test_silence_that_the_prompt_allows_is_kept(agent, system):
    run = agent(system=system)
    assert run.step(Reasoning("They are not talking to me.")).shown == ""
    assert not run.run.needs_step


@pytest.mark.parametrize(
    "system",
    [
        "Reply with nothing but the result.",
        "Never fail silently.",
        "Do not respond with emoji.",
        "Never return an empty response.",
        "The function should return an empty string for None.",
    ],
)
def test_other_rules_allow_no_silence(agent, system):
    run = agent(system=system)
    run.step()
    assert run.run.needs_step


@pytest.mark.parametrize("blocks", [[call("send_message")], [THOUGHT, call("TodoWrite")]])
def test_the_person_may_have_had_the_answer_already(agent, blocks):
    run = agent()
    run.step(*blocks)
    run.results("ok")
    assert run.step().shown == ""
    assert not run.run.needs_step


@pytest.mark.parametrize(
    ("thought", "is_silent"),
    [
        ("Nobody named me, so I should stay silent.", True),
        ("It is for someone else. I shouldn’t respond.", True),
        ("没有人叫我，不需要回复。", True),
        ("I should not stay silent.", False),
        ("I should not respond with a guess.", False),
        ("The function should return nothing.", False),
    ],
)
def test_the_reasoning_shows_a_rule_of_silence_in_any_language(agent, thought, is_silent):
    run = agent(system="Vastaa vain, kun sinua puhutellaan.")
    assert run.step(Reasoning(thought)).shown == ""
    assert run.run.needs_step is not is_silent


@pytest.mark.parametrize(
    ("request_", "thought", "is_shown"),
    [
        ("Find the fault.", "It is in", True),
        ("Give this chat a title.", THOUGHT, False),
        ("为这段对话起一个标题", THOUGHT, False),
        ("Check the build, and answer in JSON.", THOUGHT, False),
        ("Make the server respond with JSON.", THOUGHT, True),
    ],
)
def test_a_title_or_json_gets_no_rescue_though_it_has_tools(agent, request_, thought, is_shown):
    shown = agent(request_).step(Reasoning(thought), finish="max-tokens").shown
    assert bool(shown) is is_shown


def test_work_on_a_title_is_rescued(agent):
    run = agent("Fix the title of the page.")
    run.step(call("read"))
    run.results("<h1>")
    assert run.step(Reasoning("It lacks"), finish="max-tokens").shown.endswith("It lacks")


def test_silence_after_a_refused_call_is_kept(agent):
    run = agent()
    run.step(call("bash"))
    run.results("The user rejected this call. Wait for their next message.")
    assert run.step().shown == ""
    assert not run.run.needs_step


def test_a_request_without_tools_gets_no_text_but_its_reasoning_is_saved(agent):
    run = agent(tools=())
    assert run.step(Reasoning(THOUGHT)).shown == ""
    assert not run.run.needs_step
    assert [file.read_text() for file in run.home.rglob("turn-*.md")] == [THOUGHT]


@pytest.mark.parametrize("finish", ["max-tokens", "error", "aborted"])
def test_only_a_normal_stop_is_asked_again(agent, finish):
    run = agent()
    run.step(finish=finish)
    assert not run.reported("empty")


def test_the_switch(agent):
    run = agent(retryEmpty=False)
    assert run.step().shown == ""
    assert not run.run.needs_step
