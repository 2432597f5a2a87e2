"""A `Stop` ends the turn from any hook, and so does a required plugin's fault."""

from dsh_core.testing.conformance.plugins.policy import SECRET, STOPPED
from dsh_core.testing.conformance.scenario import for_each_hook, scenario
from dsh_core.testing.conformance.scenarios.calls import read, write
from dsh_core.testing.conformance.trial import PATIENCE_SECONDS, Trial
from dsh_core.testing.provider import Answer, Scripted

_BEFORE_THE_REQUEST = ("session_event", "agent_pre_step", "llm_request")
_in_each_hook = for_each_hook(
    session_event=["requests"],
    agent_pre_step=["requests"],
    llm_request=["requests"],
    llm_error=["refusals"],
    stage=["replies"],
    tool_call=["replies"],
    llm_reply=["replies"],
    tool_result=["requests"],
)


@_in_each_hook
def a_stop_ends_the_turn_from(trial: Trial, hook: str) -> None:
    trial.begin(_first_reply(hook), policy=f"stop in {hook}")
    assert STOPPED in trial.ask_or_fail()
    _assert_that_nothing_went_on(trial, hook)
    _assert_that_the_next_turn_runs(trial)


@_in_each_hook
def a_required_plugin_fails_closed_in(trial: Trial, hook: str) -> None:
    trial.begin(_first_reply(hook), required=f"raise in {hook}")
    assert "required-policy" in trial.ask_or_fail()
    _assert_that_nothing_went_on(trial, hook)
    _assert_that_the_next_turn_runs(trial)


@scenario("requests", "summaries")
def a_stop_ends_the_turn_from_compaction_summary(trial: Trial) -> None:
    replies: list[Scripted] = ["One.", "Two.", write("a.txt"), "Three.", "Never asked for."]
    trial.begin(*replies, policy="stop in compaction_summary")
    for prompt in ("First?", "Second?", "Third?"):
        trial.ask(prompt)
    trial.summarize("Two questions were answered.")
    assert STOPPED in trial.ask_or_fail()
    assert len(trial.provider.replies) == 1
    _assert_that_the_next_turn_runs(trial)


@scenario("replies", "cancelling")
def a_stop_in_a_stage_hangs_up_on_the_provider(trial: Trial) -> None:
    slow = Answer(["On and on. " * 200], delay=0.02)
    trial.begin(slow, policy="stop in stage")
    assert trial.ask().endswith(STOPPED)
    assert trial.requests[0].left.wait(PATIENCE_SECONDS)


@scenario("requests")
def a_result_that_a_required_plugin_could_not_check_is_withheld(trial: Trial) -> None:
    trial.write("key.txt", f"The key is {SECRET}.")
    trial.begin(read("key.txt"), required="raise in tool_result")
    trial.ask_or_fail()
    _assert_that_the_next_turn_runs(trial)
    assert SECRET not in trial.sent()


@scenario("replies")
def a_required_plugin_is_never_switched_off(trial: Trial) -> None:
    trial.begin(*[_first_reply("tool_call")] * 5, required="raise in tool_call")
    for number in range(5):
        assert "required-policy" in trial.ask_or_fail(f"Try {number}.")
    assert not trial.wrote("a.txt")


@scenario("replies")
def any_other_plugins_fault_stops_nothing(trial: Trial) -> None:
    trial.begin(write("a.txt"), "Done.", policy="raise in tool_call")
    assert trial.ask() == "Done."
    assert trial.wrote("a.txt")


def _first_reply(hook: str) -> Answer:
    return Answer(status=400) if hook == "llm_error" else Answer(["Writing.", write("a.txt")])


def _assert_that_nothing_went_on(trial: Trial, hook: str) -> None:
    assert len(trial.requests) == (0 if hook in _BEFORE_THE_REQUEST else 1)
    assert trial.wrote("a.txt") == (hook == "tool_result")


def _assert_that_the_next_turn_runs(trial: Trial) -> None:
    trial.configure()
    trial.provider.replies.clear()
    trial.provider.add("Back again.")
    assert trial.ask("Go on.") == "Back again."
