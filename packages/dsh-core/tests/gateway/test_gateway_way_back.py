"""What the gateway adds never gets a request refused for good, nor ties a conversation to it."""

import json

import pytest
from pydantic import BaseModel

from dsh_core import Inject, PluginSpec, Reasoning, ReasoningDelta, TextDelta, Tool, replace
from dsh_core.engine import MAX_ROUNDS
from dsh_core.storage.overrides import scope_of
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

openai = pytest.mark.parametrize("protocol", ["openai"])
anthropic = pytest.mark.parametrize("protocol", ["anthropic"])
both_ways = pytest.mark.parametrize("stream", [True, False])
CLAUDE = "claude-opus-5-5"
THINK_AND_READ = [Reasoning("Hm."), call("read")]
THINK_AND_NOTE = [Reasoning("Hm."), call("note", text="x")]


def refusals(rig):
    return [request.rejected for request in rig.provider.requests if request.rejected]


def tool_names(rig):
    tools = rig.provider.requests[-1].body.get("tools", ())
    return [tool.get("function", tool)["name"] for tool in tools]


@both_ways
def test_refused_tools_are_left_out_for_that_client_and_the_user_is_told_once(
    rig, notebook, caplog, stream
):
    client = rig.start(notebook).client(stream=stream)
    rig.provider.rules.tool_cap = 1
    client.say("Go.", call("read"))
    assert client.answer("text", "Done.").text == "Done."
    assert len(refusals(rig)) == caplog.text.count("refused the plugins' tools") == 1
    assert "[step 2]" in rig.said()
    rig.provider.rules.tool_cap = None
    rig.client(key="sk-two").say("Go.", "Yes.")
    assert tool_names(rig) == ["read", "note"]


@openai
def test_a_refusal_without_a_reason_is_remembered_only_if_it_comes_twice_in_a_row(rig, notebook):
    slip = Answer(status=400, raw=[b'{"error": {"message": "Provider returned error"}}'])
    rig.start(notebook)
    for _ in range(2):
        rig.client().say("Go.", slip, "Yes.")
        rig.client().say("Go.", "Yes.")
        assert tool_names(rig) == ["read", "note"]
    for _ in range(2):
        rig.client().say("Go.", slip, "Yes.")
    rig.client().say("Go.", "Yes.")
    assert tool_names(rig) == ["read"]


def test_a_model_that_ignores_the_ban_on_calls_still_gets_to_answer(rig, notebook):
    client = rig.start(notebook).client()
    client.say("Go.", *[call("note", text="x")] * (MAX_ROUNDS - 1), "Done.")
    assert tool_names(rig) == ["read"]


@openai
def test_where_roles_must_alternate_injected_text_joins_its_neighbour(rig, notebook):
    client = rig.start(notebook).client()
    rig.provider.rules.alternation = True
    client.say("Go.", call("read"))
    assert client.answer("text", "Done.").text == "Done."
    assert len(refusals(rig)) == 1
    assert [block["content"] for _, block in rig.sent()][::2] == [
        "Go.\n\n[step 1]",
        "text\n\n[step 2]",
    ]


@openai
def test_reasoning_is_put_back_only_for_a_provider_that_demands_it(rig):
    client = rig.start().client()
    client.say("Go.", THINK_AND_READ)
    del client.messages[-1]["reasoning_content"]
    client.answer("text", THINK_AND_READ)
    assert "Hm." not in rig.said()
    rig.provider.rules.needs_reasoning = True
    assert client.answer("text", "Done.").text == "Done."
    assert len(refusals(rig)) == 1


@openai
def test_a_hidden_rounds_reasoning_is_left_out_where_it_is_refused(rig, notebook):
    client = rig.start(notebook).client()
    rig.provider.rules.refuses_reasoning = True
    assert client.say("Go.", THINK_AND_NOTE, "Done.").text == "Done."
    assert "notes: x" in rig.said()


def test_an_unknown_refusal_ends_with_the_clients_own_bytes(rig, notebook):
    client = rig.start(notebook).client()

    def model(request):
        is_own = request.raw == json.dumps(client.body).encode()
        return "Yes." if is_own else Answer(status=400, message="messages: something is off")

    rig.provider.script = model
    assert client.say("Go.").text == "Yes."
    assert len(rig.provider.requests) <= 4
    asked = len(rig.provider.requests)
    assert client.say("More.").text == "Yes."
    assert len(rig.provider.requests) == asked + 1


def test_a_request_that_is_refused_whatever_we_do_gets_the_providers_error(rig, notebook):
    client = rig.start(notebook).client()
    rig.provider.script = lambda request: Answer(status=400, message="messages: no")
    reply = client.say("Go.")
    assert reply.status == 400
    assert b"messages: no" in reply.raw
    assert 1 < len(rig.provider.requests) <= 4
    rig.provider.script = None
    client.ask("Yes.")
    assert tool_names(rig) == ["read", "note"]
    assert "[step 1]" in rig.said()


def test_a_request_that_we_did_not_change_is_not_sent_again(rig):
    assert rig.start().client().say("Go.", Answer(status=400, message="messages: no")).status == 400
    assert len(rig.provider.requests) == 1


def test_with_a_required_plugin_there_is_no_way_back(rig, plugin):
    def llm_request(request):
        return replace(request, messages=[m.with_text("***") for m in request.messages])

    client = rig.start({"p": plugin(PluginSpec(required=True), llm_request=llm_request)}).client()
    assert client.say("A secret.", Answer(status=400, message="messages: no")).status == 400
    assert not any(b"secret" in request.raw for request in rig.provider.requests)


@both_ways
def test_read_backs_that_overflow_the_window_give_way(rig, plugin, stream):
    class Nothing(BaseModel):
        pass

    spec = PluginSpec(tools=[Tool("page", "", Nothing, lambda ctx, arguments: "word " * 600)])
    client = rig.start({"p": plugin(spec)}).client(stream=stream)
    rig.provider.rules.window = 2_000
    rig.provider.script = page_then_read
    client.say("Go.")
    for _ in range(6):
        assert client.answer("text").calls == ["read"]
    assert refusals(rig)


def page_then_read(request):
    has_page = "word" in json.dumps(request.body["messages"][-1])
    return call("read") if has_page or "page" not in request.offered else call("page")


@openai
def test_a_refusal_inside_a_stream_is_mended_before_any_output(rig, notebook):
    error = {"error": {"message": "Invalid 'tools': array too long.", "code": 400}}
    refusal = Answer(raw=[b"data: %s\n\n" % json.dumps(error).encode()])
    reply = rig.start(notebook).client().say("Go.", refusal, "Yes.")
    assert (reply.text, reply.error) == ("Yes.", None)
    assert tool_names(rig) == ["read"]


@pytest.fixture
def claude(rig, notebook):
    """Makes clients of a model that ties its thinking to the history."""
    rig.provider.rules.signs_thinking = True
    rig.provider.rules.call_ids = "random"
    rig.start(notebook)

    def client(opt_in=True, **options):
        rig.host.store.overrides.write(scope_of(), "core", {"change_signed_requests": opt_in})
        return rig.client(model=CLAUDE, **options)

    return client


@anthropic
def test_by_default_claudes_requests_go_as_they_came_and_the_user_is_told(rig, claude, caplog):
    client = claude(opt_in=False)
    client.say("Go.", THINK_AND_READ)
    client.answer("text", THINK_AND_READ)
    client.messages.pop()
    assert rig.provider.requests[-1].raw == json.dumps(client.body).encode()
    assert caplog.text.count("core.changeSignedRequests") == 1


@anthropic
def test_claude_code_needs_no_opt_in(rig, claude):
    claude(opt_in=False, headers={"user-agent": "claude-cli/2.1.358"}).say("Go.", THINK_AND_READ)
    assert tool_names(rig) == ["read", "note"]


@anthropic
def test_a_history_that_no_longer_fits_is_taken_over(rig, claude, plugin):
    def llm_request(request):
        old = [m.with_text("[stub]") if m.role == "tool" else m for m in request.messages[:-1]]
        return replace(request, messages=(*old, request.messages[-1]))

    rig.start({"p": plugin(llm_request=llm_request)})
    client = claude(opt_in=False)
    rig.provider.rules.window = 1_500
    client.say("Go.", THINK_AND_READ)
    for _ in range(3):
        assert client.answer("word " * 500, THINK_AND_READ).calls == ["read"]
    assert "[stub]" in rig.said()


@anthropic
@pytest.mark.parametrize("event", ["count", "compaction", "bare system", "plugin off", "new key"])
def test_a_signed_conversation_keeps_its_tools(rig, claude, event):
    client = claude()
    client.say("Go.", THINK_AND_NOTE, THINK_AND_READ)
    client.add_results("text")
    if event == "count":
        assert rig.send(client.body, "/v1/messages/count_tokens", client.headers).status == 200
    elif event == "compaction":
        rig.provider.summaries.append("All is well.")
        body = client.body | {"compaction": {"type": "summarize"}}
        assert rig.send(body, headers=client.headers).status == 200
    elif event == "bare system":
        client.messages.append({"role": "system", "output_config": {"effort": "low"}})
    elif event == "plugin off":
        rig.host.store.overrides.write(scope_of(), "notebook", {"enabled": False})
    else:
        client.headers["authorization"] = "Bearer sk-new"
    assert client.ask(THINK_AND_NOTE, THINK_AND_READ).calls == ["read"]
    assert not refusals(rig)
    assert all(len(request.body["tools"]) == 2 for request in rig.provider.requests)


@anthropic
def test_a_conversation_that_was_signed_without_us_gets_no_tools(rig, claude):
    client = claude()
    gateway_port = rig.port
    rig.port = int(rig.provider.url.rpartition(":")[2])
    client.say("Go.", THINK_AND_READ)
    rig.port = gateway_port
    assert client.answer("text", THINK_AND_READ).calls == ["read"]
    assert not refusals(rig)


@anthropic
def test_after_a_lost_store_the_earlier_thinking_is_left_out_for_good(rig, claude):
    client = claude()
    client.say("Go.", THINK_AND_NOTE, THINK_AND_READ)
    rig.stack.close()
    (rig.home / "store.sqlite3").unlink()
    rig.restart()
    for _ in range(3):
        assert client.answer("text", THINK_AND_READ).calls == ["read"]
        rig.restart()
    assert len(refusals(rig)) == 1
    assert rig.said().count('"signature"') == 2


@anthropic
def test_thinking_that_the_client_removed_is_never_put_back(rig, claude):
    client = claude()
    client.say("Go.", THINK_AND_NOTE, THINK_AND_READ)
    reply = client.messages[-1]
    reply["content"] = [block for block in reply["content"] if block["type"] != "thinking"]
    client.fields["system"] = "It is a new day."
    assert client.answer("text", "Done.").text == "Done."
    assert not refusals(rig)
    assert "notes: x" in rig.said()


class ToReasoning:
    order = 1
    held = 0

    def feed(self, chunk):
        is_thought = isinstance(chunk, TextDelta) and chunk.text == "hmm "
        return [ReasoningDelta(chunk.index, chunk.text)] if is_thought else None


@anthropic
@both_ways
def test_claudes_client_never_gets_a_signature_that_claude_would_refuse(rig, plugin, stream):
    rig.start({"p": plugin(llm_stream=lambda: [ToReasoning()])})
    client = rig.client(model="claude-opus-4-6", stream=stream)
    assert client.say("Go.", Answer(["hmm ", "Yes."], cut=None)).text == "Yes."
    assert "signature" not in json.dumps(client.messages)


@anthropic
def test_a_thread_passes_through(rig, plugin):
    rig.start({"p": plugin(agent_pre_step=lambda: [Inject("[hint]")])})
    client = rig.client(thread={"type": "create"})
    client.say("Go.", "Yes.")
    assert "[hint]" not in rig.said()


def test_one_sessions_refusal_does_not_take_the_plugins_from_one_that_lives_on_them(rig, plugin):
    def llm_request(request):
        edited = [m.with_text("[stub]") if m.role == "tool" else m for m in request.messages]
        return replace(request, messages=edited)

    rig.start({"p": plugin(llm_request=llm_request, agent_pre_step=lambda: Inject("[hint]", True))})
    long = rig.client()
    long.say("Read.", call("read"))
    long.answer("a long file", call("read"))
    refusal = Answer(status=400, message="messages: something is off")
    assert rig.client().say("Go.", refusal, refusal, "Yes.").text == "Yes."
    assert "[hint]" not in rig.said()
    long.answer("another", "Done.")
    assert "a long file" not in rig.said()


@anthropic
def test_the_clients_own_request_goes_without_thinking_that_was_signed_with_our_tools(rig, claude):
    client = claude()
    client.say("Go.", THINK_AND_READ)
    client.add_results("text")
    rig.provider.rules.window = len(json.dumps(client.body)) // 4
    assert client.ask("Done.").text == "Done."


def test_a_filter_that_objects_to_a_hidden_round_does_not_end_the_conversation(rig, notebook):
    def model(request):
        return (
            Answer(status=400, message="Content Exists Risk") if b"risky" in request.raw else "Yes."
        )

    client = rig.start(notebook).client()
    client.say("Go.", [call("note", text="risky"), call("read")])
    rig.provider.script = model
    assert client.answer("text").text == "Yes."
    asked = len(rig.provider.requests)
    assert client.say("More.").text == "Yes."
    assert len(rig.provider.requests) == asked + 1
