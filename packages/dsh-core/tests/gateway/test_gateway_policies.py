"""Deny, Stop and required plugins, on the wire."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_core import Deny, Message, PluginSpec, Reasoning, Stop, TextDelta, ToolSchema, replace
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

both_ways = pytest.mark.parametrize("stream", [True, False])
REQUIRED = PluginSpec(required=True)


def no_secrets(call):
    return Deny("Not that file.") if "secret" in call.arguments else None


@both_ways
def test_a_denied_call_never_reaches_the_client_and_its_sibling_does(rig, plugin, stream):
    client = rig.start({"p": plugin(tool_call=no_secrets)}).client(stream=stream)
    forbidden = call("read", path="secret")
    reply = client.say("Go.", forbidden, [forbidden, call("read", path="a")])
    assert reply.calls == ["read"]
    assert b"secret" not in reply.raw
    assert client.answer("text", "Done.").text == "Done."
    assert rig.said().count("Not that file.") == 2


class StopAtWord:
    order = 1
    held = 0

    def feed(self, chunk):
        is_word = isinstance(chunk, TextDelta) and "bad" in chunk.text
        return [Stop("That is enough.")] if is_word else None


def test_a_stop_from_a_stage_cancels_the_providers_call(rig, plugin):
    client = rig.start({"p": plugin(llm_stream=lambda: [StopAtWord()])}).client()
    reply = client.say("Go.", Answer(["one bad word"], stop_after=2, ending="stall"))
    assert reply.text == "one \n\nThat is enough."
    assert reply.finish in ("stop", "end_turn")
    assert rig.provider.requests[0].left.wait(30)
    assert client.say("More.", "Yes.").session == reply.session


@both_ways
def test_a_stop_before_the_step_is_told_as_the_reply(rig, plugin, stream):
    stop = plugin(agent_pre_step=lambda step: Stop("No money.") if step.turn == 2 else None)
    client = rig.start({"p": stop}).client(stream=stream)
    first = client.say("Go.", "Yes.")
    reply = client.say("More.")
    assert (reply.text, reply.finish) == ("No money.", first.finish)
    assert len(rig.provider.requests) == 1
    assert client.say("And now?", "Fine.").session == first.session


def test_calls_that_have_streamed_run_and_then_the_turn_stops(rig, plugin):
    client = rig.start({"p": plugin(llm_reply=lambda: Stop("No money."))}).client()
    assert client.say("Go.", call("read")).calls == ["read"]
    assert client.answer("text").text == "No money."
    assert len(rig.provider.requests) == 1


@both_ways
def test_a_stop_takes_back_calls_that_were_held(rig, plugin, stream):
    stop = plugin(REQUIRED, llm_reply=lambda: Stop("No money."))
    reply = (
        rig.start({"p": stop}).client(stream=stream).say("Go.", [Reasoning("Hm."), call("read")])
    )
    assert (reply.text, reply.calls) == ("No money.", [])
    assert reply.finish in ("stop", "end_turn")


def test_plugins_may_change_the_system_prompt_the_messages_and_the_tools(rig, plugin):
    def llm_request(request):
        system, _, *rest = request.messages
        messages = (system.with_text(f"{system.text} Be kind."), *rest, Message.of("user", "Hint."))
        return replace(request, messages=messages, tools=(ToolSchema("look", {"type": "object"}),))

    client = rig.start({"p": plugin(llm_request=llm_request)}).client()
    if rig.protocol == "openai":
        client.messages.append({"role": "system", "content": "Be brief."})
    else:
        client.fields["system"] = "Be brief."
    client.messages.append({"role": "user", "content": "Dropped."})
    assert client.say("Go.", call("read"), "Done.").calls == []
    first = json.dumps(rig.provider.requests[0].body)
    assert all(text in first for text in ("Be brief. Be kind.", "Hint.", '"look"'))
    assert not any(text in first for text in ("Dropped.", '"read"'))


@pytest.mark.parametrize("hook", ["agent_pre_step", "llm_request", "llm_stream", "session_event"])
@pytest.mark.parametrize("fault", ["raises", "hangs"])
def test_no_request_goes_past_a_required_plugin_that_fails(rig, plugin, hook, fault):
    release = threading.Event()
    work = release.wait if fault == "hangs" else lambda: 1 / 0
    client = rig.start({"p": plugin(REQUIRED, **{hook: lambda: work()})}, hook_seconds=0.2).client()
    try:
        replies = [client.say("Go.") for _ in range(4)]
    finally:
        release.set()
    assert {reply.status for reply in replies} == {400}
    assert b"required plugin p" in replies[-1].raw
    assert not rig.provider.requests


@pytest.mark.parametrize("protocol", ["openai"])
def test_what_a_required_plugin_cannot_read_is_refused(rig, plugin):
    client = rig.start({"p": plugin(REQUIRED, tool_call=no_secrets)}).client()
    assert rig.client(n=2).say("Go.").status == 400
    for path in ("completions", "model/m/converse", "threads/t/messages"):
        assert rig.send({"input": "Go."}, f"/v1/{path}").status == 400
    assert not rig.provider.requests
    odd = {"choices": [{"delta": {"tool_calls": [{"type": "custom", "input": "secret"}]}}]}
    reply = client.say("Go.", Answer(raw=[b"data: %s\n\n" % json.dumps(odd).encode()]))
    assert reply.error
    assert b"secret" not in reply.raw
    rig.provider.add("7")
    assert rig.send({"input": "a"}, "/v1/embeddings").status == 200


@pytest.mark.parametrize("protocol", ["openai"])
@pytest.mark.parametrize("place", ["stage", "llm_request"])
def test_what_hangs_for_one_client_neither_stalls_nor_changes_anothers(rig, plugin, place):
    entered = threading.Event()
    release = threading.Event()

    def hang_if(is_due):
        if is_due:
            entered.set()
            release.wait()

    class Shout:
        order = 1
        held = 0

        def feed(self, chunk):
            if not isinstance(chunk, TextDelta):
                return None
            hang_if(place == "stage" and chunk.text == "slow")
            return [replace(chunk, text=chunk.text.upper())]

    def llm_request(request):
        hang_if(place == "llm_request" and request.messages[0].text == "Slow.")

    shout = plugin(llm_stream=lambda: [Shout()], llm_request=llm_request)
    rig.start({"p": shout}, hook_seconds=3, stage_seconds=3)
    rig.provider.script = lambda request: "slow" if b"Slow." in request.raw else "fast"
    with ThreadPoolExecutor(1) as pool:
        try:
            slow = pool.submit(rig.client().say, "Slow.")
            assert entered.wait(30)
            assert rig.client().say("Fast.").text == "FAST"
            assert not slow.done()
            assert slow.result().text == "slow"
            assert rig.client().say("Fast again.").text == "FAST"
        finally:
            release.set()


def test_a_websocket_is_told_to_use_plain_http(rig):
    headers = {"connection": "Upgrade", "upgrade": "websocket"}
    assert rig.start().send(None, "/v1/completions", headers, "GET").status == 426
    assert not rig.provider.requests


@pytest.mark.parametrize(("marker", "seconds"), [({"ttl": "1h"}, 3600), ({}, None)])
def test_plugins_see_the_cache_lifetime_that_a_request_asks_for(rig, plugin, marker, seconds):
    seen = []

    def llm_request(request):
        seen.append(request.cache_seconds)

    client = rig.start({"p": plugin(llm_request=llm_request)}).client()
    block = {"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral", **marker}}
    client.say([block], "Done.")
    assert seen == [seconds]


@both_ways
def test_a_model_that_keeps_to_a_denied_call_leaves_the_person_the_reason(rig, plugin, stream):
    rig.start({"p": plugin(tool_call=no_secrets)})
    rig.provider.script = lambda request: call("read", path="secret")
    reply = rig.client(stream=stream).say("Go.")
    assert not reply.calls
    assert "Not that file." in reply.text


def test_a_required_plugins_stop_holds_for_a_summary_too(rig, plugin):
    cap = plugin(
        REQUIRED, agent_pre_step=lambda ctx: Stop("No money.") if ctx.session.turn > 1 else None
    )
    client = rig.start({"p": cap}).client()
    client.say("Go.", "Yes.")
    client.say("More.")
    assert client.say("Summarize the conversation so far.").status == 400
    assert len(rig.provider.requests) == 1


def test_a_retry_does_not_get_past_a_required_plugin_that_failed_on_a_message(rig, plugin):
    def session_event(event):
        if event.message and event.message.text == "Odd.":
            raise ValueError

    client = rig.start({"p": plugin(REQUIRED, session_event=session_event)}).client()
    client.say("Go.", "Yes.")
    assert [client.say("Odd.").status, client.ask().status] == [400, 400]


@pytest.mark.parametrize("protocol", ["openai"])
def test_a_denied_call_stays_out_of_a_reply_that_ended_in_an_error(rig, plugin):
    client = rig.start({"p": plugin(tool_call=no_secrets)}).client(stream=False)
    reply = client.say("Go.", Answer(["So", call("read", path="secret")], finish="error"))
    assert (reply.text, reply.calls, reply.finish) == ("So", [], "error")


@pytest.mark.parametrize("protocol", ["openai"])
def test_calls_are_judged_also_where_a_stream_names_no_finish_reason(rig, plugin):
    def frame(index, path):
        function = {"name": "read", "arguments": json.dumps({"path": path})}
        delta = {"tool_calls": [{"index": index, "id": f"c{index}", "function": function}]}
        return b"data: %s\n\n" % json.dumps({"choices": [{"delta": delta}]}).encode()

    client = rig.start({"p": plugin(tool_call=no_secrets)}).client()
    reply = client.say("Go.", Answer(raw=[frame(0, "secret"), frame(1, "a"), b"data: [DONE]\n\n"]))
    assert (reply.calls, reply.finish, reply.error) == (["read"], None, None)
    assert b"secret" not in reply.raw


@pytest.mark.parametrize("protocol", ["anthropic"])
def test_a_call_in_the_opening_event_does_not_pass_a_required_plugin(rig, plugin):
    use = {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "secret"}}
    start = {"type": "message_start", "message": {"content": [use]}}
    client = rig.start({"p": plugin(REQUIRED, tool_call=no_secrets)}).client()
    reply = client.say("Go.", Answer(raw=[b"data: %s\n\n" % json.dumps(start).encode()]))
    assert reply.error
    assert b"secret" not in reply.raw
