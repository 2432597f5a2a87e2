"""Which tools are offered, and which calls run."""

from dsh_core.testing.conformance.plugins import spy
from dsh_core.testing.conformance.plugins.policy import DENIED, REDACTED, SECRET
from dsh_core.testing.conformance.scenario import scenario
from dsh_core.testing.conformance.scenarios.calls import echo, read, write
from dsh_core.testing.conformance.trial import Trial
from dsh_core.testing.provider import Answer


@scenario("requests")
def a_plugins_tool_runs_beside_the_clients(trial: Trial) -> None:
    trial.begin(echo("one"), [echo("two"), write("a.txt")], "Done.", "Yes.")
    assert trial.ask() == "Done."
    assert {spy.TOOL, "read", "write"} <= set(trial.requests[0].offered)
    assert trial.wrote("a.txt")
    assert trial.ask("Sure?") == "Yes."
    assert [call["text"] for call in trial.seen("tool")] == ["one", "two"]
    assert sum("The plugin echoes" in result for result in trial.results()) == 2


@scenario("no tools")
def a_client_without_tools_gets_none(trial: Trial) -> None:
    trial.begin("Hello.", tools=False)
    assert trial.ask() == "Hello."
    assert [request["tools"] for request in trial.seen("llm_request")] == [[]]
    assert trial.requests[0].tools == []


@scenario()
def the_clients_tool_wins_a_clash_of_names(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin(read("a.txt"), "Read.")
    assert trial.ask() == "Read."
    seen = [text for name, text in trial.seen("llm_request")[0]["tools"] if name == "read"]
    sent = [tool["description"] for tool in trial.requests[0].tools if tool["name"] == "read"]
    assert seen == sent != [spy.DESCRIPTION]
    assert len(sent) == 1
    assert trial.seen("tool") == []
    assert "It says so." in trial.results()[0]


@scenario("replies", "finish reasons")
def no_call_of_a_reply_that_hit_the_token_limit_runs(trial: Trial) -> None:
    trial.begin(Answer(["Writing.", write("a.txt"), echo("cut")], finish="max-tokens"), "Back.")
    assert trial.ask() == "Writing."
    assert trial.ask("Go on.") == "Back."
    assert not trial.wrote("a.txt")
    assert trial.seen("tool") == []


@scenario("replies")
def a_corrected_call_runs_in_place_of_the_models(trial: Trial) -> None:
    trial.begin(write("typo.txt"), "Done.", policy="correct")
    assert trial.ask() == "Done."
    assert trial.wrote("mended.txt")
    assert not trial.wrote("typo.txt")
    assert "typo.txt" not in trial.sent()


@scenario("replies")
def a_denied_call_does_not_run_beside_one_that_does(trial: Trial) -> None:
    trial.begin([write("forbidden.txt"), write("a.txt")], "Done.", policy="deny")
    assert trial.ask() == "Done."
    assert not trial.wrote("forbidden.txt")
    assert trial.wrote("a.txt")


@scenario("requests")
def a_denied_call_does_not_run_and_the_model_goes_on(trial: Trial) -> None:
    forbidden = write("forbidden.txt")
    trial.begin(*[forbidden] * 3, [forbidden, write("a.txt")], "Done.", "Yes.", policy="deny")
    assert trial.ask() == "Done."
    assert not trial.wrote("forbidden.txt")
    assert trial.wrote("a.txt")
    assert trial.ask("Sure?") == "Yes."
    calls = [call for entry in trial.requests[-1].history for call in entry.calls]
    assert [call["input"]["file_path"] for call in calls] == [*["forbidden.txt"] * 4, "a.txt"]
    assert sum(DENIED in result for result in trial.results()) == 4
    results = [event["message"] for event in trial.events("tool/result")]
    assert [result["is_error"] for result in results if DENIED in result["text"]] == [True] * 4


@scenario("requests")
def an_edited_result_is_all_that_the_model_ever_gets(trial: Trial) -> None:
    trial.write("key.txt", f"The key is {SECRET}.")
    trial.begin(read("key.txt"), "Read.", "Yes.", "Still.", policy="redact")
    trial.ask()
    trial.ask("Sure?")
    trial.configure()
    trial.ask("And with the plugin off?")
    for step in (1, 2, 3):
        assert SECRET not in trial.sent(step)
        assert trial.sent(step).count(REDACTED) == 1
    assert SECRET not in str([trial.events(), trial.seen("llm_request")])
