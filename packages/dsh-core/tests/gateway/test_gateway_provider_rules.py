"""Hidden rounds and injections keep to what each protocol promises and allows."""

import json

import pytest

from dsh_core import Continue, Reasoning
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


both_ways = pytest.mark.parametrize("stream", [True, False])
openai = pytest.mark.parametrize("protocol", ["openai"])


@both_ways
@pytest.mark.parametrize(
    ("protocol", "rule"),
    [
        ("openai", "list_content"),
        ("openai", "unindexed_calls"),
        ("openai", "thought_signatures"),
        ("anthropic", "reuses_index"),
        ("anthropic", "containers"),
    ],
)
def test_a_hidden_round_works_with_each_providers_ways(rig, notebook, rule, stream):
    setattr(rig.provider.rules, rule, True)
    rig.start(notebook).provider.add([Reasoning("Hm.", {"signature": "s"}), call("note")], "Done.")
    body = rig.client(stream=stream).body | {"messages": [{"role": "user", "content": "Go."}]}
    raw = rig.send(body).raw
    assert b"Done" in raw
    assert b'"note"' not in raw
    assert [request.rejected for request in rig.provider.requests] == [None, None]


@openai
@both_ways
def test_a_hidden_round_brings_back_an_empty_reasoning_field(rig, notebook, stream):
    rig.provider.rules.needs_reasoning = True
    client = rig.start(notebook).client(stream=stream)
    client.say("Go.", [Reasoning(""), "Look.", call("note")], "Done.")
    assert [request.rejected for request in rig.provider.requests] == [None, None]


@openai
@both_ways
@pytest.mark.parametrize("field", ["reasoning_details", "thinking_blocks"])
def test_each_signed_block_goes_back_once_on_its_own_message(rig, notebook, field, stream):
    rig.provider.rules.signature_field = field
    rig.provider.rules.signs_thinking = True
    client = rig.start(notebook).client(stream=stream)
    reply = client.say("Go.", [Reasoning("A long thought."), call("note")], call("read"))
    parts = [c.get("delta") or c.get("message") or {} for e in reply.events for c in e["choices"]]
    client.messages[-1][field] = [block for part in parts for block in part.get(field, ())]
    assert client.answer("text", "Done.").text == "Done."
    assert [request.rejected for request in rig.provider.requests] == [None] * 3
    replies = [message for role, message in rig.sent() if role == "assistant"]
    assert [len(message.get(field, ())) for message in replies] == [1, 0]


def test_the_last_cache_marker_moves_to_the_end_of_a_hidden_round(rig, notebook):
    marked = [{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}]
    rig.start(notebook).client().say(marked, call("note"), "Done.")
    assert rig.said().count("ephemeral") == 1
    assert "ephemeral" in json.dumps(rig.provider.requests[1].body["messages"][-1])


@both_ways
def test_a_refusal_in_a_plugins_call_stays_a_refusal(rig, notebook, stream):
    reason = "content_filter" if rig.protocol == "openai" else "refusal"
    reply = rig.start(notebook).client(stream=stream).say("Go.", Answer([call("note")], reason))
    assert (reply.finish, reply.calls) == (reason, [])
    assert len(rig.provider.requests) == 1
