"""What `llm_request` returns is what the provider gets, for that request only."""

from dsh_core.testing.conformance.plugins.policy import ADDED, UNWANTED
from dsh_core.testing.conformance.scenario import scenario
from dsh_core.testing.conformance.scenarios.calls import write
from dsh_core.testing.conformance.trial import Trial


@scenario("requests")
def the_system_prompt_can_be_edited(trial: Trial) -> None:
    trial.begin(write("a.txt"), "Done.", policy="edit the system prompt")
    trial.ask("Write it.")
    for step in (0, 1):
        assert trial.sent(step).count(ADDED) == 1
        assert trial.sent(step).index(ADDED) < trial.sent(step).index("Write it.")


@scenario("requests")
def a_message_can_be_added(trial: Trial) -> None:
    trial.begin(write("a.txt"), "Done.", policy="add a message")
    assert trial.ask() == "Done."
    for step in (0, 1):
        assert trial.sent(step).count(ADDED) == 1
        assert trial.requests[step].history[-1].text.endswith(ADDED)


@scenario("requests")
def messages_can_be_dropped(trial: Trial) -> None:
    trial.begin("Kept.", UNWANTED, "Yes.", "Still.")
    trial.ask("Keep this.")
    trial.ask(UNWANTED)
    trial.configure(policy="drop messages")
    trial.ask("Sure?")
    assert UNWANTED not in trial.sent()
    assert "Kept." in trial.sent()
    trial.configure()
    trial.ask("And with the plugin off?")
    assert trial.sent().count(UNWANTED) == 2


@scenario("requests")
def tools_can_be_added_and_a_removed_one_does_not_run(trial: Trial) -> None:
    trial.begin(write("a.txt"), "Done.", policy="swap tools")
    assert trial.ask() == "Done."
    assert {"added", "read"} <= set(trial.requests[0].offered)
    assert "write" not in trial.requests[0].offered
    assert not trial.wrote("a.txt")
    assert "not available" in trial.results()[0]
