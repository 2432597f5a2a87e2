"""What the agent gets of a reply, in its state and as tokens."""

import pytest
from langchain.agents.middleware import ModelFallbackMiddleware, PIIMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.chat_models import init_chat_model
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.language_models import FakeListChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.tools import tool
from langsmith.utils import tracing_is_enabled
from pydantic import BaseModel

from dsh_core import (
    InputError,
    Opaque,
    PluginSpec,
    Reasoning,
    Show,
    Stop,
    ToolCall,
    TurnStoppedError,
    hookimpl,
    replace,
)
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

HOWS = ["invoke", "ainvoke", "stream", "astream"]
SEARCH = call("sumidx_search", query="anything")


class Verdict(BaseModel):
    fine: bool


def test_tracing_is_off(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    assert not tracing_is_enabled()


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("package", ["openai", "anthropic"])
def test_a_call_written_as_text_runs(provider, agent, model, open_host, leaked, package, how):
    provider.add("Looking. " + leaked("a"), "<think>Enough.</think>It is fine.")
    client = agent(open_host(), model(package))
    messages = client.ask("Read a.", how=how)["messages"]
    assert client.read == ["a"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai"]
    assert messages[-1].text == "It is fine."
    if "stream" in how:
        assert client.streamed.split() == ["Looking.", "It", "is", "fine."]
        assert [c["args"] for token in client.tokens for c in token.tool_calls] == [{"path": "a"}]


@pytest.mark.parametrize("package", ["openai", "deepseek", "anthropic"])
def test_tokens_come_one_by_one_and_add_up_to_the_reply(provider, agent, model, open_host, package):
    provider.add([Reasoning("Let me think about it."), "One two three four five six."])
    client = agent(open_host(), model(package))
    reply = client.ask("Go.", how="stream")["messages"][-1]
    whole = sum(client.tokens[1:], client.tokens[0])
    assert len([token for token in client.tokens if token.text]) > 3
    assert (whole.id, whole.text) == (reply.id, "One two three four five six.")
    assert whole.usage_metadata == reply.usage_metadata
    thought = whole.additional_kwargs.get("reasoning_content") or whole.content[0]["thinking"]
    assert thought == "Let me think about it."


@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_plugins_tools_stay_out_of_the_state_and_are_paid_for(provider, agent, open_host, how):
    provider.add(["Searching.", SEARCH], "Nothing.", "Sure.")
    client = agent(open_host())
    with get_usage_metadata_callback() as spent:
        _, reply = client.ask("Go.", how=how)["messages"]
    assert (reply.text, reply.tool_calls) == ("Searching.\n\nNothing.", [])
    assert how == "invoke" or client.streamed == reply.text
    assert not any(token.tool_calls for token in client.tokens)
    first, second = provider.steps
    assert reply.usage_metadata["input_tokens"] == second.input_tokens
    assert reply.usage_metadata["output_tokens"] == first.output_tokens + second.output_tokens
    (total,) = spent.usage_metadata.values()
    assert total["input_tokens"] == first.input_tokens + second.input_tokens
    client.ask("Sure?")
    assert provider.steps[-1].body["messages"][:3] == second.body["messages"]


@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_an_invalid_call_reaches_the_plugins_as_it_was_written(provider, agent, open_host, how):
    class Mender:
        @hookimpl
        def tool_call(self, call):
            return replace(call, arguments=call.arguments.replace("'", '"'))

    provider.add(ToolCall("", "read", "{'path': 'a'}"), "Read.")
    client = agent(open_host(plugins={"mender": Mender()}))
    _, reply, _, last = client.ask("Go.", how=how)["messages"]
    assert (client.read, reply.invalid_tool_calls, last.text) == (["a"], [], "Read.")


@pytest.mark.parametrize("how", ["invoke", "stream"])
@pytest.mark.parametrize("arguments", ['{"path": "a"', "{'path'", '{"path": "a\nb"}', ""])
def test_a_call_that_nobody_mends_fares_as_without_plugins(
    provider, agent, open_host, how, arguments
):
    host = open_host(plugins={})
    outcomes = []
    for client in (agent(None), agent(host)):
        provider.replies.clear()
        provider.add(ToolCall("c", "read", arguments), "One.", "Two.")
        client.ask("Go.", how=how)
        messages = client.ask("Again.", how=how)["messages"]
        outcomes.append((client.read, [(message.type, message.text) for message in messages]))
    assert outcomes[0] == outcomes[1]
    assert len(host.store.sessions.recent()) == 1


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_no_call_of_a_cut_reply_runs(provider, agent, open_host, finish):
    provider.add(Answer(["So.", ToolCall("", "read", '{"path": "ha')], finish=finish), "Back.")
    client = agent(open_host(plugins={}))
    assert client.answer("Go.", how="stream") == "So."
    assert (client.answer("Go on."), client.read) == ("Back.", [])


def test_a_stream_that_just_ends_runs_no_half_call(provider, agent, open_host):
    provider.add(Answer([call("read", path="a-long-name")], stop_after=4))
    client = agent(open_host())
    client.ask("Go.", how="stream")
    assert client.read == []


def test_a_broken_stream_raises_and_the_thread_goes_on(provider, agent, open_host):
    thought = Reasoning("The lock is stale. " * 200)
    provider.add(Answer([thought, "Half"], stop_after=900, ending="drop"), "Back.")
    client = agent(open_host())
    with pytest.raises(Exception, match=r"(?i)connection|peer closed"):
        client.ask("Go.", how="stream")
    assert "The lock is stale." in "".join(client.notices)
    assert client.answer(None) == "Back."


def test_a_server_tools_blocks_keep_their_place(provider, agent, model, open_host):
    used = Opaque("server_tool_use", extra={"id": "s1", "name": "web_search", "input": {}})
    found = Opaque("web_search_tool_result", extra={"tool_use_id": "s1", "content": []})
    provider.add([Reasoning("Hm."), "First.", used, found, "Then.", SEARCH], "Done.")
    provider.rules.signs_thinking = True
    agent(open_host(), model("anthropic")).ask("Go.", how="stream")
    sent = provider.steps[-1].body["messages"][1]["content"]
    assert [block["type"] for block in sent] == (
        ["thinking", "text", "server_tool_use", "web_search_tool_result", "text", "tool_use"]
    )


def test_tokens_that_a_program_hides_stay_hidden(provider, agent, model, open_host):
    provider.add(*["Write to ann@example.com today."] * 3)
    redactor = PIIMiddleware("email", apply_to_output=True)
    client = agent(open_host(), before=[redactor])
    assert "ann@" not in client.answer("Go.", how="stream") + client.streamed
    for hidden in (model(tags=["nostream"]), model().with_config(tags=["nostream"])):
        client = agent(open_host(), hidden)
        client.ask("Go.", how="stream")
        assert not any(isinstance(token, AIMessageChunk) for token in client.tokens)


def test_tokens_carry_the_same_metadata_as_without_plugins(provider, agent, model, open_host):
    provider.add("Hello.", "Hello.")
    seen = []
    for host in (None, open_host()):
        graph = agent(host, model(tags=["mine"]), checkpointer=None).graph
        _, metadata = next(iter(graph.stream({"messages": "Go."}, stream_mode="messages")))
        seen.append({key: value for key, value in metadata.items() if "checkpoint" not in key})
    assert seen[0] == seen[1]
    assert seen[1]["tags"] == ["mine"]


def test_an_output_tool_written_as_text_gives_the_output(provider, agent, open_host):
    class Watcher:
        ends = 0

        @hookimpl
        def session_event(self, event):
            Watcher.ends += event.type == "turn/end"

    written = '<tool_call>\n{"name": "Verdict", "arguments": {"fine": true}}\n</tool_call>'
    provider.add(SEARCH, written, call("Verdict", fine=False), call("Verdict", fine=False))
    client = agent(open_host(), response_format=ToolStrategy(Verdict))
    assert client.ask("Go.")["structured_response"] == Verdict(fine=True)
    assert client.ask("Sure?")["structured_response"] == Verdict(fine=False)
    watched = agent(open_host(plugins={"w": Watcher()}), response_format=ToolStrategy(Verdict))
    watched.ask("Go.")
    assert Watcher.ends == 1


@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_native_output_stays_one_document(provider, agent, open_host, how):
    class Teller:
        @hookimpl
        def agent_pre_step(self):
            return Show("Mind this.")

    provider.add('{"fine": true}', '<think>Hm.</think>{"fine": true}')
    client = agent(open_host(plugins={"t": Teller()}), response_format=ProviderStrategy(Verdict))
    assert client.ask("Go.", how=how)["structured_response"] == Verdict(fine=True)
    assert client.notices == ["Mind this."]
    client = agent(open_host(summaries=True), response_format=ProviderStrategy(Verdict))
    assert client.ask("Go.", how=how)["structured_response"] == Verdict(fine=True)


@pytest.mark.parametrize("hook", ["agent_pre_step", "tool_call"])
def test_a_stop_raises_where_an_output_is_due(provider, agent, open_host, hook):
    stopper = type("Stopper", (), {hook: hookimpl(lambda self: Stop("Enough."))})
    provider.add(call("Verdict", fine=True))
    host = open_host(plugins={"s": stopper()})
    with pytest.raises(TurnStoppedError, match=r"Enough\."):
        agent(host, tools=[], response_format=ToolStrategy(Verdict)).ask("Go.")


def test_a_fallback_model_has_the_plugins_unless_it_comes_later(
    provider, agent, model, open_host, caplog
):
    class Required:
        @hookimpl
        def plugin_spec(self):
            return PluginSpec(api_version=1, required=True)

    fallback = [ModelFallbackMiddleware(model(name="other"))]
    provider.add(*[Answer(status=503), "<think>Hm.</think>Fine."] * 3)
    assert agent(open_host(), before=fallback).answer("Go.") == "Fine."
    assert agent(open_host(), after=fallback).answer("Go.").endswith("</think>Fine.")
    assert "put DshPlugins last" in caplog.text
    with pytest.raises(InputError, match="put DshPlugins last"):
        agent(open_host(plugins={"r": Required()}), after=fallback).ask("Go.")


def test_langchains_cache_still_answers(provider, agent, model, open_host):
    provider.add("<think>Hm.</think>Fine.")
    client = agent(open_host(), model(cache=InMemoryCache()))
    assert [client.answer("Go.", thread) for thread in "12"] == ["Fine.", "Fine."]
    assert len(provider.steps) == 1


@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_any_chat_model_will_do(agent, open_host, how):
    fake = FakeListChatModel(responses=["<think>Hm.</think>Fine."])
    assert agent(open_host(), fake, tools=[]).answer("Go.", how=how) == "Fine."


@pytest.mark.parametrize("how", ["invoke", "stream"])
@pytest.mark.parametrize("package", ["openai", "deepseek"])
def test_thinking_guard_mends_an_invalid_call(provider, agent, model, open_host, package, how):
    provider.add(ToolCall("", "read", "{'path': 'a',}"), "Read.")
    client = agent(open_host(), model(package))
    assert (client.answer("Go.", how=how), client.read) == ("Read.", ["a"])


def test_a_model_that_is_chosen_at_run_time(provider, agent, open_host):
    provider.add(SEARCH, "<think>Hm.</think>Fine.")
    llm = init_chat_model(base_url=provider.url + "/v1", api_key="k", model_provider="openai")
    assert agent(open_host(), llm).answer("Go.", model="chosen") == "Fine."
    assert provider.steps[-1].body["model"] == "chosen"


def test_a_reply_may_carry_what_is_not_json(agent, open_host):
    odd = {"raw": object(), "bytes": b"\xff"}
    part = {"type": "reasoning_content", "reasoning_content": {"redacted": b"\xff"}}
    replies = [AIMessage([part, "One."], additional_kwargs=odd), AIMessage("Two.")]
    client = agent(
        open_host(), GenericFakeChatModel(messages=iter(replies)), tools=[], checkpointer=None
    )
    messages = client.ask("Go.")["messages"]
    assert messages[-1].additional_kwargs == odd
    assert client.answer({"messages": [*messages, "Again."]}) == "Two."


def test_a_subagent_keeps_its_tokens_and_its_history_to_itself(provider, agent, open_host):
    host = open_host()
    helper = agent(host, checkpointer=None).graph

    def delegate(task: str) -> str:
        """Hand a task over."""
        return helper.invoke({"messages": task})["messages"][-1].text

    provider.add(
        call("delegate", task="Look."), ["Private.", call("read", path="a")], "Seen.", "Done."
    )
    client = agent(host, tools=[delegate])
    client.ask("The boss's words.", how="stream")
    assert client.streamed == "Done."
    assert b"boss" not in provider.steps[2].raw
    assert b"Private." not in provider.steps[3].raw


def test_an_edited_result_keeps_its_image_and_its_artifact(provider, agent, model, open_host):
    class Redactor:
        @hookimpl
        def tool_result(self, result):
            return result.text.replace("secret", "[gone]")

    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}

    @tool(response_format="content_and_artifact")
    def look():
        """Take a picture."""
        return [{"type": "text", "text": "A secret."}, image], {"size": 2}

    provider.add(call("look"), "Seen.", "Sure.")
    client = agent(open_host(plugins={"r": Redactor()}), model("anthropic"), tools=[look])
    client.ask("Go.")
    result = client.ask("Sure?")["messages"][2]
    assert (result.text, result.artifact) == ("A [gone].", {"size": 2})
    assert all(b"aGk=" in step.raw and b"secret" not in step.raw for step in provider.steps[1:])
