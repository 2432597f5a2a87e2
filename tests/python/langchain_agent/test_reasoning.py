"""LangChain's real provider packages, against the rules of the providers that they talk to."""

import pytest
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

from dsh_core import Reasoning, ReasoningDelta, Stop, hookimpl
from dsh_core.testing import call

NEEDS = {
    "DeepSeek": {"needs_reasoning": True},
    "OpenRouter": {"signs_thinking": True, "signature_field": "reasoning_details"},
    "LiteLLM": {"signs_thinking": True, "signature_field": "thinking_blocks"},
    "gemini": {"thought_signatures": True},
}


def play(provider, client, leaked, how, rules):
    """A healthy call, a restored one, a plugin's tool beside the agent's, and a second turn."""
    vars(provider.rules).update(rules)
    provider.add(
        [Reasoning("First a."), call("read", path="a")],
        [Reasoning("Then b."), leaked("b")],
        [Reasoning("Search."), call("sumidx_search", query="x")],
        [Reasoning("Both."), call("sumidx_search", query="y"), call("read", path="c")],
        [Reasoning("Enough."), "Done."],
        [Reasoning("Yes."), "Sure."],
    )
    assert client.answer("Go.", how=how) == "Done."
    assert client.answer("Sure?", how=how) == "Sure."
    assert client.read == ["a", "b", "c"]
    return [step.rejected for step in provider.steps if step.rejected]


@pytest.mark.parametrize("how", ["invoke", "stream"])
@pytest.mark.parametrize("package", ["openai", "deepseek"])
@pytest.mark.parametrize("name", NEEDS)
def test_what_the_provider_needs_goes_back(
    provider, agent, model, open_host, leaked, name, package, how
):
    client = agent(open_host(), model(package, name))
    assert play(provider, client, leaked, how, NEEDS[name]) == []
    if "signature_field" in NEEDS[name]:
        replies = [m for m in provider.steps[-1].body["messages"] if m["role"] == "assistant"]
        assert [len(reply[NEEDS[name]["signature_field"]]) for reply in replies] == [1] * 5


@pytest.mark.parametrize("package", ["openai", "deepseek"])
def test_without_the_plugins_these_packages_are_refused(provider, agent, model, package):
    provider.rules.needs_reasoning = True
    provider.add([Reasoning("First a."), call("read", path="a")], "Done.")
    with pytest.raises(Exception, match="must be passed back"):
        agent(None, model(package)).ask("Go.")


def test_a_provider_that_refuses_reasoning_does_so_once(provider, agent, open_host, leaked):
    host = open_host()
    for _ in range(2):  # A server may build an agent for each request.
        refusals = play(provider, agent(host), leaked, "invoke", {"refuses_reasoning": True})
    assert len(refusals) == 1


def test_replies_without_reasoning_get_an_empty_one_on_demand(provider, agent, open_host):
    provider.add(call("read", path="a"), "Done.", call("read", path="b"), "Sure.")
    client = agent(open_host())
    client.ask("Go.")
    provider.rules.needs_reasoning = True
    assert client.answer("Sure?") == "Sure."
    assert len([step for step in provider.steps if step.rejected]) == 1


def test_without_tools_no_reasoning_is_sent(provider, agent, open_host):
    provider.add([Reasoning("Hm."), "One."], "Two.")
    client = agent(open_host(), tools=[])
    client.ask("Go.")
    client.ask("Again.")
    assert b"Hm." not in provider.steps[-1].raw


@pytest.mark.parametrize("how", ["invoke", "stream"])
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_anthropics_thinking_goes_back_signed(
    provider, agent, model, open_host, leaked, version, how
):
    llm = model("anthropic", output_version=version)
    client = agent(open_host(), llm, after=[AnthropicPromptCachingMiddleware()])
    assert play(provider, client, leaked, how, {"signs_thinking": True}) == []
    last = provider.steps[-1]
    assert last.raw.count(b'"signature"') == 5
    assert b"cache_control" in last.raw


@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_the_standard_content_form_keeps_the_reasoning_once(
    provider, agent, model, open_host, leaked, how
):
    client = agent(open_host(), model("deepseek", output_version="v1"))
    assert play(provider, client, leaked, how, NEEDS["DeepSeek"]) == []
    assert provider.steps[-1].raw.count(b"Then b.") == 1


def test_a_thread_whose_thinking_is_bound_also_goes_on_without_the_plugins(
    provider, agent, model, open_host, leaked
):
    vars(provider.rules).update(signs_thinking=True, binds_history=True)
    provider.add([Reasoning("A."), call("read", path="a")], [Reasoning("B."), "Done."], "Sure.")
    llm = model("anthropic", "claude-opus-5-5")
    client = agent(open_host(summaries=True, shrinks=True), llm)
    client.ask("Go.")
    assert agent(None, llm, checkpointer=client.graph.checkpointer).answer("Sure?") == "Sure."


@pytest.mark.parametrize("how", ["invoke", "stream"])
@pytest.mark.parametrize(
    "options",
    [
        {"include": ["reasoning.encrypted_content"]},
        {"store": False},
        {"output_version": "v1"},
        {"output_version": "v0"},
        {"use_previous_response_id": True},
    ],
    ids=["encrypted", "not stored", "v1", "v0", "held by the server"],
)
def test_the_responses_apis_reasoning_goes_back(
    provider, agent, model, open_host, leaked, options, how
):
    client = agent(open_host(), model(use_responses_api=True, **options))
    assert play(provider, client, leaked, how, {"signs_thinking": True}) == []
    items = provider.steps[-1].items
    thoughts = str([item for item in items if item.get("type") == "reasoning"])
    assert "First a." in thoughts
    assert "Enough." in thoughts


@pytest.mark.parametrize("package", ["anthropic", "responses", "OpenRouter", "LiteLLM"])
def test_thinking_that_a_stop_cut_off_is_not_sent_back(provider, agent, model, open_host, package):
    class Impatient:
        order = 700
        held = 0

        def feed(self, chunk):
            return [chunk, Stop("Enough.")] if isinstance(chunk, ReasoningDelta) else None

        @hookimpl
        def llm_stream(self):
            return [Impatient()]

    vars(provider.rules).update(NEEDS.get(package, {"signs_thinking": True}))
    provider.add([Reasoning("Round and round. " * 20), "Never."], "Back.")
    llm = (
        model(package)
        if package == "anthropic"
        else model(use_responses_api=package == "responses")
    )
    client = agent(open_host(plugins={"impatient": Impatient()}), llm)
    assert client.answer("Go.", how="stream") == "Enough."
    assert client.answer("Go on.") == "Back."
    assert not any(step.rejected for step in provider.steps)
    assert package in NEEDS or b"Roun" not in provider.steps[-1].raw


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # The SDK expects plain text.
@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_mistrals_thinking_parts_are_reasoning(provider, agent, open_host, how):
    vars(provider.rules).update(list_content=True, refuses_reasoning=True)
    provider.add(Reasoning("It is the port."), "The port.")
    reply = agent(open_host()).ask("What is wrong?", how=how)["messages"][-1]
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "It is the port."}]}
    assert reply.content == [thought, {"type": "text", "text": "The port."}]
