"""Broken histories are mended in the outgoing copy, and valid ones are left as they are."""

import json
import random

import pytest

from dsh_core import Message, Opaque, ProviderError, Reasoning, Text, ToolCall
from dsh_core.engine import Again
from dsh_longtask_guard import plugin
from dsh_longtask_guard.keep_going.history_rounds import NO_CALL, NO_RESULT, NO_TEXT

PAIRING = ProviderError("pairing", status=400)
GO = Message.of("user", "Go on.")


def read(call_id, arguments='{"path": "a"}', name="read"):
    return ToolCall(call_id, name, arguments)


def reply(*blocks):
    return Message(tuple(Text(b) if isinstance(b, str) else b for b in blocks), role="assistant")


def result(call_id, text="ok"):
    return Message.of("tool", text, tool_call_id=call_id)


def outline(messages):
    return [
        (m.role, m.text, *([m.tool_call_id] if m.role == "tool" else m.tool_calls))
        for m in messages
    ]


@pytest.fixture
def begin(scripted):
    def begin(*messages, **settings):
        session = scripted(
            {"longtask-guard": plugin}, tools=["read"], settings={"longtask-guard": settings}
        )
        session.user("Fix it.")
        for message in messages:
            session.run.add(message, past=True)
        return session

    return begin


def sent(session):
    return session.request().messages[1:]


def refuse(session, error=PAIRING):
    """Returns the request that follows the refusal, if there is one."""
    outcome = session.run.step(session.route, session.tools).fail(error)
    return sent(session) if isinstance(outcome, Again) else None


@pytest.mark.parametrize(
    ("broken", "mended"),
    [
        ([reply(read("a")), GO], [reply(read("a")), result("a", NO_RESULT), GO]),
        (
            [reply(read("a"), read("b")), result("b")],
            [reply(read("a"), read("b")), result("a", NO_RESULT), result("b")],
        ),
        ([reply("Hm."), result("a", "x")], [reply("Hm."), Message.of("user", NO_CALL + "x")]),
        (
            [reply(read("a")), result("a", "1"), result("a", "2")],
            [reply(read("a")), result("a", "1"), Message.of("user", NO_CALL + "2")],
        ),
        ([reply(), GO], [GO]),
        ([reply("\n\n"), GO], [GO]),
        ([reply(read("a", '{"path": "sr')), result("a")], [reply(read("a", "{}")), result("a")]),
        ([reply(read("a", "")), result("a")], [reply(read("a", "{}")), result("a")]),
        (
            [reply(read("", name="")), result("", "unknown tool")],
            [reply(NO_TEXT), Message.of("user", NO_CALL + "unknown tool")],
        ),
    ],
)
def test_a_broken_history_is_mended_and_reported_once(begin, broken, mended):
    session = begin(*broken)
    assert outline(sent(session)) == outline(mended)
    session.restart()
    assert outline(sent(session)) == outline(mended)
    assert len(session.reported("history")) == 1
    assert outline(session.session.history.messages[1:]) == outline(broken)


@pytest.mark.parametrize(("call_id", "result_id"), [("a", "a"), ("", ""), ("", None), ("a", None)])
def test_each_call_keeps_its_own_result_under_a_new_id(begin, call_id, result_id):
    calls = reply(read(call_id, '{"n": 1}'), read(call_id, '{"n": 2}'))
    calling, *results = sent(begin(calls, result(result_id, "1"), result(result_id, "2")))
    by_id = {message.tool_call_id: message.text for message in results}
    assert [by_id[call.id] for call in calling.tool_calls] == ["1", "2"]
    assert all(by_id)


def test_a_result_with_no_id_is_not_given_to_one_of_several_calls(begin):
    _, *rest = sent(begin(reply(read("a"), read("b")), result(None, "which?")))
    assert [message.text for message in rest] == [NO_RESULT, NO_RESULT, NO_CALL + "which?"]


ACCEPTED_BY_SOME = [
    [reply(read("call_0")), result("call_0"), reply(read("call_0")), result("call_0")],
    [reply("\n\n", read("a")), result("a")],
    [reply(read("a")), GO, result("a")],
    [reply(read("a")), reply("And then:"), result("a")],
    [reply(read("a", '{"text": "two\nlines"}')), result("a")],
    [reply(Reasoning("Hm.")), GO],
    [reply("Yes?"), Message.of("user", "")],
]
VALID = [
    [reply(read("a"), read("b")), result("b", ""), result("a"), GO],
    [reply(Opaque("server_tool_use")), GO],
    [reply()],
]


@pytest.mark.parametrize("history", VALID + ACCEPTED_BY_SOME)
def test_a_history_that_may_be_accepted_goes_out_as_it_is(begin, history):
    session = begin(*history)
    assert list(sent(session)) == session.session.history.messages[1:]
    assert session.reported("history") == []


@pytest.mark.parametrize("history", ACCEPTED_BY_SOME)
def test_after_a_refusal_the_strict_form_is_sent_from_then_on(begin, history):
    session = begin(*history)
    strict = refuse(session)
    assert_strict(strict)
    session.step("Done.")
    session.restart()
    session.user("More.")
    assert sent(session)[: len(strict)] == strict


def test_kimis_ids_keep_their_form(begin):
    step = [reply(read("functions.read:0")), result("functions.read:0")]
    assert refuse(begin(*step, *step))[-1].tool_call_id == "functions.read:1"


def test_the_strict_form_is_given_up_if_it_is_refused_too(begin):
    session = begin(*ACCEPTED_BY_SOME[0])
    as_given = sent(session)
    refuse(session)
    refuse(session)
    assert sent(session) == as_given


def test_a_rate_limit_changes_nothing(begin):
    assert refuse(begin(*ACCEPTED_BY_SOME[0]), ProviderError("other", status=429)) is None


def test_it_can_be_switched_off(begin):
    history = [reply(read("a")), GO]
    assert outline(sent(begin(*history, mendHistory=False))) == outline(history)


def assert_strict(messages):
    waiting = []
    ids = []
    for message in messages:
        if message.role == "tool":
            waiting.remove(message.tool_call_id)
            continue
        assert not waiting
        assert message.text.strip() or message.tool_calls
        assert all(block.text.strip() for block in message.content if isinstance(block, Text))
        waiting = [call.id for call in message.tool_calls]
        ids += waiting
        assert all(
            call.id and call.name and isinstance(json.loads(call.arguments), dict)
            for call in message.tool_calls
        )
    assert not waiting
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("seed", range(20))
def test_any_history_becomes_valid_loses_no_text_and_is_mended_as_a_fresh_one_is(begin, seed):
    rng = random.Random(seed)

    def any_call():
        arguments = rng.choice(["{}", '{"a', "{a: 1}", "[]"])
        return read(rng.choice(["a", "b", ""]), arguments, rng.choice(["read", "read", ""]))

    def any_message(text):
        calls = [any_call() for _ in range(rng.randrange(3))]
        said = rng.choice([text, " "])
        answer = result(rng.choice(["a", "b", "", None]), text)
        return rng.choice([reply(said, *calls), answer, Message.of("user", said)])

    session = begin(*ACCEPTED_BY_SOME[1])
    refuse(session)
    for number in range(12):
        for message in (any_message(f"<{number}a>"), any_message(f"<{number}b>"), GO):
            session.run.add(message, past=True)
        messages = sent(session)
        assert_strict(messages)
    everything = "".join(message.text for message in messages)
    assert all(
        message.text.strip() in everything for message in session.session.history.messages[1:]
    )
    session.restart()
    assert sent(session) == messages
