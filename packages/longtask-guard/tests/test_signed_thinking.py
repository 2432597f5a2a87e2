"""Models whose thinking is valid only while the history before it is unchanged."""

import pytest

from dsh_core import Message, Opaque, ProviderError, Reasoning, Route

SIGNED = Reasoning("The cause is a stale_lock.", replay={"signature": "abc"})
BOUND = Route("anthropic", "claude-opus-5-5")


def thoughts(t):
    return sum(bool(message.reasoning) for message in t.sent())


@pytest.mark.parametrize(
    ("model", "moved"),
    [("claude-opus-5-5", 0), ("claude-next", 0), ("claude-opus-4-6", 2), ("deepseek-flash", 2)],
)
def test_within_a_turn_only_a_binding_model_holds_a_batch_up(eager, model, moved):
    t = eager()
    t.run.route = Route("any", model)
    t.read(3, before=[SIGNED])
    t.run.user("A note from the client.")
    t.change(keepRecentMessages=3)
    assert len(t.stubs()) == moved
    assert thoughts(t) == 3
    t.change(unboundModels=[{"provider": "*", "model": model}])
    assert len(t.stubs()) == 2


def test_between_turns_a_batch_drops_all_earlier_thinking_for_good(eager):
    t = eager()
    t.run.route = BOUND
    t.read(3, before=[SIGNED])
    t.answer(SIGNED, "Done.")
    assert len(t.stubs()) == 3
    assert thoughts(t) == 0
    t.read(2, before=[SIGNED])
    before = [message.content for message in t.sent()]
    t.change(dropSignedThinking=False)
    t.run.restart()
    assert [message.content for message in t.sent()] == before
    assert thoughts(t) == 2
    assert "stale_lock" in t.run.tool("longtask_read", query="ale_lo")


@pytest.mark.parametrize("drops", [True, False])
def test_a_refusal_forces_a_batch_within_a_turn_unless_that_is_turned_off(task, drops):
    t = task(dropSignedThinking=drops)
    t.run.route = BOUND
    t.read(14, before=[SIGNED])
    error = ProviderError("size", limit=9000, requested=10_000)
    assert t.run.session.refused(t.run.request(), error) == drops
    assert thoughts(t) == (0 if drops else 14)


def test_a_huge_new_result_is_cut_without_touching_the_thinking(task):
    t = task()
    t.run.route = BOUND
    t.read(3, before=[SIGNED])
    t.read(1, 300_000, before=[SIGNED])
    assert t.run.session.refused(t.run.request(), ProviderError("size", limit=1, requested=2))
    assert thoughts(t) == 4


def test_thinking_stays_bound_after_a_change_of_model(eager):
    t = eager()
    t.run.route = BOUND
    t.read(3, before=[SIGNED])
    t.run.route = Route("deepseek-official", "deepseek-flash")
    t.read(2)
    results = [m.text for m in t.sent() if m.role == "tool"]
    assert ["externalized" in text for text in results] == [False, False, True, True, False]


@pytest.mark.parametrize(
    "signed",
    [
        Message((Opaque("redacted_thinking"),), role="assistant"),
        Message((), role="assistant", extra={"reasoning_details": [{"signature": "s"}]}),
        Message((), role="assistant", extra={"thinking_blocks": [None, {"data": "d"}]}),
    ],
)
def test_other_forms_of_signed_thinking(eager, signed):
    t = eager()
    t.run.route = BOUND
    t.read()
    t.run.conversation.add(signed)
    t.read(2)
    assert ["log 1" in stub for stub in t.stubs()] == [True]
    t.answer("Done.")
    reply = t.sent()[3]
    assert (reply.text, reply.extra) == ("(no text)", None)
