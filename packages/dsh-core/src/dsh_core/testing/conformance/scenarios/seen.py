"""Plugins see the same in every frontend."""

import json

from dsh_core.testing.conformance.scenario import scenario
from dsh_core.testing.conformance.scenarios.calls import read
from dsh_core.testing.conformance.trial import Trial

_STEP_WITH_A_CALL = ["step/start", "assistant/message", "tool/call", "tool/result", "step/end"]
_LAST_STEP = ["step/start", "assistant/message", "step/end"]


@scenario("events")
def a_turn_has_the_same_events(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin(read("a.txt"), "Read.")
    assert trial.ask("Read it.") == "Read."
    expected = ["turn/start", *_STEP_WITH_A_CALL, *_LAST_STEP, "turn/end"]
    events = trial.events()
    types = [event["type"] for event in events]
    assert [kind for kind in types if kind in expected] == expected
    # DSH has input of its own, and logs all input just after the step has begun.
    opening = events[types.index("turn/start") : types.index("assistant/message")]
    prompts = [event["message"]["text"] for event in opening if event["type"] == "user/message"]
    assert prompts.count("Read it.") == 1
    assert [event["data"]["step"] for event in trial.events("step/start")] == [1, 2]
    assert trial.events("turn/end")[0]["data"]["reason"]["kind"] == "completed"


@scenario("events")
def the_system_prompt_is_a_message(trial: Trial) -> None:
    trial.begin("Hello.")
    trial.ask()
    first = trial.seen("llm_request")[0]["messages"][0]
    assert first["role"] == "system"
    assert first["text"]
    assert json.dumps(first["text"]) in trial.sent()
    assert [event["message"] for event in trial.events("system/message")] == [first]


@scenario("events")
def a_call_comes_with_its_arguments_and_its_result(trial: Trial) -> None:
    trial.write("导出.txt", "It says so.")
    trial.begin(read("导出.txt"), "Read.")
    trial.ask()
    (call,) = [event["data"] for event in trial.events("tool/call")]
    assert call["name"] == "read"
    assert json.loads(call["arguments"]) == {"file_path": "导出.txt"}
    reply = trial.events("assistant/message")[0]["message"]
    assert reply["calls"] == [[call["callId"], "read", call["arguments"]]]
    (result,) = [event["message"] for event in trial.events("tool/result")]
    assert result["call_id"] == call["callId"]
    assert "It says so." in result["text"]
    assert not result["is_error"]


@scenario("usage")
def a_reply_has_the_providers_usage(trial: Trial) -> None:
    trial.begin("Some words to count, and then some more.")
    trial.ask()
    (request,) = trial.requests
    (reply,) = trial.seen("llm_reply")
    assert reply["usage"], "reply.usage is None"
    assert reply["usage"]["input"] == request.input_tokens
    assert reply["usage"]["output"] == request.output_tokens
