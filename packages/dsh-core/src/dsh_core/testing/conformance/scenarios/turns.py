"""How a turn goes on, and how it ends."""

from dsh_core.testing.conformance.plugins.policy import ADDED, NOTICE
from dsh_core.testing.conformance.scenario import scenario
from dsh_core.testing.conformance.scenarios.calls import write
from dsh_core.testing.conformance.trial import Trial
from dsh_core.testing.provider import Answer


@scenario("replies")
def the_client_gets_and_keeps_the_reply_as_a_stage_left_it(trial: Trial) -> None:
    trial.begin("A fine colour.", "Yes.", policy="only its stage")
    assert trial.ask() == "A fine color."
    trial.ask("Sure?")
    assert "A fine color." in trial.sent()


@scenario("events", "finish reasons")
def a_turn_can_end_at_the_token_limit(trial: Trial) -> None:
    trial.begin(Answer(["It goes on and"], finish="max-tokens"))
    assert trial.ask() == "It goes on and"
    assert [end["data"]["reason"]["kind"] for end in trial.events("turn/end")] == ["max-tokens"]
    assert [reply["finish"] for reply in trial.seen("llm_reply")] == ["max-tokens"]


@scenario("requests")
def an_injected_message_follows_the_input_and_stays(trial: Trial) -> None:
    trial.begin(write("a.txt"), "Done.", "Yes.", policy="inject")
    assert trial.ask("Write it.") == "Done."
    assert trial.ask("Sure?") == "Yes."
    assert [trial.sent(step).count(ADDED) for step in range(3)] == [1, 1, 1]
    assert trial.sent().index("Write it.") < trial.sent().index(ADDED)
    inputs = [event["message"] for event in trial.events("user/message")]
    assert [message["plugin"] for message in inputs if message["text"] == ADDED] == ["policy"]


@scenario("requests")
def a_plugin_can_continue_a_turn(trial: Trial) -> None:
    trial.begin("Well...", "Hm...", "Er...", "Done.", policy="continue")
    assert trial.ask().endswith("Done.")
    assert [trial.sent(step).count(ADDED) for step in range(4)] == [0, 1, 2, 3]
    assert "Well..." in trial.sent()
    assert len(trial.events("turn/end")) == 1


@scenario("replies")
def text_that_a_plugin_shows_ends_the_reply(trial: Trial) -> None:
    trial.begin("Hello.", policy="show")
    assert trial.ask() == f"Hello.\n\n{NOTICE}"


@scenario("notices")
def a_notice_reaches_the_person(trial: Trial) -> None:
    trial.begin("Hello.", policy="notice")
    assert trial.ask().count(NOTICE) == 1


@scenario("requests")
def a_notice_enters_the_history(trial: Trial) -> None:
    trial.begin("Hello.", "Yes.", policy="notice")
    trial.ask()
    trial.configure()
    assert trial.ask("Sure?") == "Yes."
    sent = trial.sent()
    assert sent.count(NOTICE) == 1
    assert sent.index("Hello.") < sent.index(NOTICE) < sent.index("Sure?")
    assert len({request["session"] for request in trial.seen("llm_request")}) == 1
