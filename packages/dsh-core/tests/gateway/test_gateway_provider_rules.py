"""Hidden rounds and injections keep to what each protocol promises and allows."""

import json

import pytest

from dsh_core import Continue
from dsh_core.engine import MAX_ROUNDS
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

anthropic = pytest.mark.parametrize("protocol", ["anthropic"])
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}
JSON_MODE = {
    "openai": {"response_format": {"type": "json_object"}},
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": {}}}},
}


def use(name, id_):
    return {"type": "tool_use", "id": id_, "name": name, "input": {}}


def whole(*blocks, stop="tool_use"):
    message = {"type": "message", "content": blocks, "stop_reason": stop}
    return Answer(raw=[json.dumps(message).encode()])


def outline(rig):
    return [block.get("text", block["type"]) for _, block in rig.sent()]


@anthropic
def test_injected_text_goes_ahead_of_a_closing_system_message(rig, notebook):
    client = rig.start(notebook).client()
    client.messages += [{"role": "user", "content": "Go."}, {"role": "system", "content": "Env."}]
    assert client.ask(call("read")).calls == ["read"]
    client.add_results("text")
    client.messages.append({"role": "system", "content": "Hint."})
    assert client.ask("Done.").text == "Done."
    first, second = ["Go.", "[step 1]", "Env."], ["tool_use", "tool_result", "[step 2]", "Hint."]
    assert outline(rig) == first + second


@anthropic
def test_injected_text_waits_until_the_providers_own_tool_has_answered(rig, notebook):
    client = rig.start(notebook).client(stream=False)
    client.say("Go.", whole(SEARCH, use("read", "a")))
    client.answer("text", whole(use("read", "b")))
    client.answer("text", whole(FOUND, use("read", "c")))
    earlier = outline(rig)
    assert earlier[2:] == ["server_tool_use", *["tool_use", "tool_result"] * 2]
    assert client.answer("text", "Done.").text == "Done."
    later = [FOUND["type"], "tool_use", "tool_result", "[step 2]", "[step 3]", "[step 4]"]
    assert outline(rig) == earlier + later


@anthropic
def test_a_paused_reply_goes_on_with_the_plugins_and_no_injection(rig, notebook):
    client = rig.start(notebook).client(stream=False)
    paused = client.say("Go.", whole(SEARCH, stop="pause_turn"))
    reply = client.ask(whole(FOUND, use("note", "a")), "Done.")
    assert (reply.text, reply.calls, reply.session) == ("Done.", [], paused.session)
    assert rig.sent(1) == [*rig.sent(0), ("assistant", SEARCH)]
    assert client.say("More.", "Yes.").session == paused.session
    assert rig.sent()[: len(rig.sent(2))] == rig.sent(2)


@pytest.mark.parametrize("stream", [True, False])
def test_structured_output_is_the_last_rounds_text_alone(rig, notebook, stream):
    client = rig.start(notebook).client(stream=stream, **JSON_MODE[rig.protocol])
    first = client.say("Go.", ['{"draft": true}', call("note")], '{"port": 80}')
    assert first.text == '{"port": 80}'
    second = client.say("More.", ['{"port": 81}', call("read")])
    assert (second.text, second.calls, second.session) == ('{"port": 81}', ["read"], first.session)
    assert "draft" in rig.said()


def test_structured_output_that_is_cut_arrives_before_the_error(rig, notebook):
    client = rig.start(notebook).client(**JSON_MODE[rig.protocol])
    reply = client.say("Go.", Answer(['{"port": 80}'], stop_after=2))
    assert reply.text == '{"port":' and reply.error


def test_a_required_call_is_one_of_the_clients_in_the_last_round(rig, notebook):
    def last_tool(request):
        tool = request.body["tools"][-1]
        return call(tool.get("function", tool)["name"])

    rig.start(notebook).provider.script = last_tool
    choice = "required" if rig.protocol == "openai" else {"type": "any"}
    assert rig.client(tool_choice=choice).say("Go.").calls == ["read"]
    assert len(rig.provider.requests) == MAX_ROUNDS


@pytest.mark.parametrize("protocol", ["openai"])
@pytest.mark.parametrize("answer", [{"refusal": "No."}, {"images": [{"url": "data:,"}]}])
def test_a_refusal_or_an_image_is_an_answer(rig, plugin, answer):
    def llm_reply(reply):
        return [Continue("Go on.")] if {b.type for b in reply.content} == {"reasoning"} else None

    choices = [{"delta": {"reasoning": "Hm."}}, {"delta": answer}]
    choices.append({"delta": {}, "finish_reason": "stop"})
    frames = [b"data: %s\n\n" % json.dumps({"choices": [choice]}).encode() for choice in choices]
    client = rig.start({"p": plugin(llm_reply=llm_reply)}).client()
    assert client.say("Go.", Answer(raw=frames)).raw == b"".join(frames)
