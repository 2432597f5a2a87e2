"""After a refusal: a plugin's `Retry`, and the way back to the client's own request."""

from dsh_core.testing.conformance.plugins import spy
from dsh_core.testing.conformance.plugins.policy import ADDED
from dsh_core.testing.conformance.scenario import scenario
from dsh_core.testing.conformance.trial import Trial
from dsh_core.testing.provider import Answer, Received

_TOO_LONG = Answer(status=400, message="prompt is too long: 9 tokens > 8 maximum")
_BAD_KEY = Answer(status=401, message="That key is not valid.")
_INVALID = "That is no valid request."


@scenario("refusals")
def a_plugin_can_have_a_request_built_and_sent_again(trial: Trial) -> None:
    trial.begin(_TOO_LONG, _TOO_LONG, "At last.", policy="retry after 400 size")
    assert trial.ask() == "At last."
    assert len(trial.seen("llm_request")) == 3
    assert trial.sent(0) == trial.sent(2)
    assert len(trial.events("step/start")) == 1


@scenario("refusals")
def there_are_three_retries_at_most(trial: Trial) -> None:
    trial.begin(*[_BAD_KEY] * 4, "Never asked for.", policy="retry after 401 other")
    assert _BAD_KEY.message in trial.ask_or_fail()
    assert len(trial.requests) == 4


@scenario("refusals")
def a_refusal_that_plugins_cannot_have_caused_is_passed_on(trial: Trial) -> None:
    trial.begin(_BAD_KEY, "Never asked for.", policy="add a message")
    assert _BAD_KEY.message in trial.ask_or_fail()
    assert len(trial.requests) == 1


@scenario("refusals")
def there_is_no_way_back_past_a_required_plugin(trial: Trial) -> None:
    _refuse(trial, ADDED, _INVALID)
    trial.begin(required="edit the system prompt")
    assert _INVALID in trial.ask_or_fail()
    assert all(ADDED.encode() in request.raw for request in trial.requests)


@scenario("refusals")
def the_way_back_leaves_out_refused_tools_from_then_on(trial: Trial) -> None:
    _refuse(trial, spy.TOOL, "Too many tools.")
    trial.begin()
    assert trial.ask() == "Fine."
    assert trial.ask("Sure?") == "Fine."
    assert [spy.TOOL in request.offered for request in trial.requests] == [True, False, False]
    assert "write" in trial.requests[-1].offered


@scenario("refusals")
def the_way_back_ends_at_the_clients_own_request(trial: Trial) -> None:
    _refuse(trial, ADDED, _INVALID)
    trial.begin(policy="edit the system prompt")
    assert trial.ask() == "Fine."
    assert 2 <= len(trial.requests) <= 4


def _refuse(trial: Trial, word: str, message: str) -> None:
    def answer(request: Received) -> Answer | str:
        return Answer(status=400, message=message) if word.encode() in request.raw else "Fine."

    trial.provider.script = answer
