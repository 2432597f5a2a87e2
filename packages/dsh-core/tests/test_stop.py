"""`Stop`, from every hook and from a stage."""

import pytest

from dsh_core import (
    BlockEnd,
    Continue,
    Finish,
    ProviderError,
    Retry,
    Stop,
    TextDelta,
    ToolCallDelta,
    TurnStoppedError,
)
from dsh_core.engine import Again, Done
from dsh_core.testing import call
from dsh_core.testing.streams import cuts

STOP = Stop("Enough.")


class StopsAt:
    order = 700
    held = 0

    def __init__(self, is_the_end):
        self._is_the_end = is_the_end

    def feed(self, chunk):
        return [STOP] if self._is_the_end(chunk) else None


@pytest.fixture
def begin(scripted, plugin):
    def begin(**hooks):
        session = scripted({"p": plugin(**hooks)}, tools=["bash"])
        session.user("Go.")
        return session

    return begin


def once():
    """A hook that stops the turn the first time that it is called."""
    stops = [STOP]
    return lambda: stops.pop() if stops else None


def assert_stopped(session):
    with pytest.raises(TurnStoppedError, match=r"^Enough\.$") as raised:
        session.request()
    assert (raised.value.plugin, raised.value.failed) == ("p", False)
    assert_next_turn_runs(session)


def assert_next_turn_runs(session):
    assert not session.run.needs_step
    assert session.end_turn() == []
    session.user("Go on.")
    assert session.step("Fine.").shown == "Fine."


@pytest.mark.parametrize("hook", ["session_event", "agent_pre_step", "llm_request", "llm_stream"])
def test_before_the_request_the_model_is_not_asked(begin, hook):
    assert_stopped(begin(**{hook: once()}))


def test_after_a_compaction_the_model_is_not_asked(begin):
    session = begin(compaction_summary=once())
    session.compact("Summary.")
    assert_stopped(session)


def test_after_a_refusal_it_outranks_a_retry(begin):
    session = begin(llm_error=lambda: [Retry(), STOP])
    session.run.step(session.route).fail(ProviderError("other"))
    assert_stopped(session)


@pytest.mark.parametrize("restart", [False, True])
def test_after_a_result_the_other_results_are_taken_and_no_step_follows(begin, restart):
    session = begin(tool_result=once())
    session.step(call("bash"), call("bash"))
    session.results("one", "two")
    if restart:
        session.restart()
    assert_stopped(session)
    assert [m.text for m in session.run.history.messages if m.role == "tool"] == ["one", "two"]


def test_from_tool_call_it_takes_back_every_call_of_the_reply(begin):
    for cut in cuts():
        session = begin(tool_call=lambda call: STOP if "rm" in call.arguments else None)
        step = session.step("Text.", call("bash", c="ls"), call("bash", c="rm"), cut=cut)
        assert step.shown == "Text.\n\nEnough."
        assert not any(isinstance(chunk, ToolCallDelta) for chunk in step.chunks)
        assert (type(step.outcome), step.outcome.finish.kind) == (Done, "stop")
        assert step.reply.tool_calls == []
        assert_next_turn_runs(session)


def test_from_llm_reply_it_takes_back_calls_that_were_held(begin):
    session = begin(llm_reply=once(), tool_call=lambda: None)
    step = session.step(call("bash"))
    assert (step.shown, step.reply.tool_calls) == ("Enough.", [])
    assert_next_turn_runs(session)


def test_from_llm_reply_it_waits_for_calls_that_the_client_already_has(begin):
    session = begin(llm_reply=once())
    assert session.step(call("bash")).shown == ""
    session.results("done")
    assert_stopped(session)


def test_it_outranks_a_continuation(begin):
    session = begin(llm_reply=lambda: [Continue("More."), STOP])
    step = session.step("Done.")
    assert (step.shown, type(step.outcome)) == ("Done.\n\nEnough.", Done)


def test_it_ends_a_run_of_hidden_rounds(begin):
    session = begin(
        llm_reply=lambda: Continue("More."),
        agent_pre_step=lambda step: STOP if step.step == 2 else None,
    )
    assert isinstance(session.step("Done.").outcome, Again)
    with pytest.raises(TurnStoppedError):
        session.request()
    assert not session.run.needs_step


@pytest.mark.parametrize("kind", ["assistant/message", "step/end", "turn/end"])
def test_after_the_last_reply_it_is_a_notice_and_spares_the_next_turn(begin, kind):
    stop = once()
    session = begin(session_event=lambda event: stop() if event.type == kind else None)
    session.step("Done.")
    assert session.end_turn() == ["Enough."]
    assert_next_turn_runs(session)


def test_from_a_stage_it_ends_the_reply_there(begin):
    session = begin(llm_stream=lambda: [StopsAt(lambda chunk: chunk == TextDelta(0, "c"))])
    step = session.step("abcd", call("bash"), cut=1)
    assert step.shown == step.reply.text == "ab\n\nEnough."
    assert (step.reply.tool_calls, step.reply.finish.complete) == ([], False)
    assert_next_turn_runs(session)


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize(
    "is_the_end",
    [
        lambda chunk: isinstance(chunk, ToolCallDelta) and not chunk.name,
        lambda chunk: isinstance(chunk, BlockEnd),
    ],
)
def test_from_a_stage_in_the_middle_of_a_call_the_call_does_not_run(begin, is_the_end, held):
    gate = {"tool_call": lambda: None} if held else {}
    session = begin(llm_stream=lambda: [StopsAt(is_the_end)], **gate)
    step = session.step(call("bash", command="ls"))
    assert (step.shown, session.run.calls) == ("Enough.", [])
    # A client that has had part of a call is told that the reply was cut, so it runs none.
    assert step.outcome.finish.kind == ("stop" if held else "max-tokens")


def test_from_a_stage_at_the_finish_it_takes_back_calls_that_were_held(begin):
    stage = StopsAt(lambda chunk: isinstance(chunk, Finish))
    session = begin(llm_stream=lambda: [stage], tool_call=lambda: None)
    step = session.step(call("bash"))
    assert (step.shown, session.run.calls) == ("Enough.", [])
    assert step.outcome.finish.kind == "stop"


def test_a_stop_without_words_names_its_plugin(begin):
    with pytest.raises(TurnStoppedError, match="p stopped the turn"):
        begin(agent_pre_step=lambda: Stop("")).request()
