"""What is particular to the gateway when a session is stuck."""

import anthropic
import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

from .conftest import AnthropicAgent
from .test_gateway_clients import begin, said

THOUGHT = " ".join(f"Check {n} finds nothing." for n in range(150))
BOUND = {"core": {"models": [{"provider": "*", "model": "*", "bindsHistory": True}]}}


def test_a_rescue_names_no_path(agent_type, provider, serve):
    agent = begin(agent_type, serve())
    provider.add(*[Reasoning(THOUGHT)] * 3)
    agent.step()
    assert "are saved with the session" in agent.text
    assert ".md" not in agent.text


def test_a_conversation_that_is_left_alone_is_rescued_at_once(agent_type, provider, serve):
    agent = begin(agent_type, serve(BOUND))
    provider.add(Reasoning(THOUGHT, {"signature": "s"}))
    agent.step()
    assert agent.text.endswith("Check 149 finds nothing.")
    assert len(provider.steps) == 1


def test_a_loop_is_stopped_in_a_conversation_that_is_left_alone(agent_type, provider, serve):
    agent = begin(agent_type, serve(BOUND))
    for _ in range(12):
        provider.add(call("read", path="a.py"))
        agent.step()
        agent.add_results([(agent.calls[0][0], "x = 1")])
    agent.step()
    assert "went round in a loop" in agent.text
    assert "Automatic notice" not in said(provider)


@pytest.mark.parametrize("settings", [{}, BOUND], ids=["free", "bound"])
def test_thinking_that_was_cut_before_its_signature_ends_no_conversation(
    agent_type, provider, serve, settings
):
    provider.rules.signs_thinking = True
    agent = begin(agent_type, serve(settings), stream=True)
    provider.add(Answer([Reasoning("Wait, " * 5000)], finish="max-tokens", cut=100), "Fine.")
    agent.step()
    assert "kept repeating itself" in agent.text
    assert agent.text.count("Wait") == 1
    agent.messages.append({"role": "user", "content": "Try again."})
    agent.step()
    assert agent.text == "Fine."
    # A history that is left alone has the unsigned block until the provider has refused it once.
    refused = [step for step in provider.steps if step.rejected]
    assert len(refused) <= bool(settings)
    provider.requests.clear()


@pytest.mark.parametrize(
    ("blocks", "finish"),
    [
        (["Now I'll write the code:"], "stop_sequence"),
        ([], "stop_sequence"),
        ([Reasoning(THOUGHT)], "refusal"),
        ([Reasoning(THOUGHT)], "pause_turn"),
    ],
)
def test_a_reply_that_the_model_did_not_end_is_left_alone(provider, serve, blocks, finish):
    use = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    messages = [
        {"role": "user", "content": "Fix it."},
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "x"}]},
    ]
    provider.add(Answer(blocks, finish=finish))
    reply = ask_with_a_tool(serve(), messages)
    assert reply.stop_reason == finish
    assert "⚠️" not in reply.model_dump_json()
    assert len(provider.steps) == 1


def test_a_request_that_forbids_calls_gets_no_rescue_text(provider, serve):
    provider.add(Reasoning(THOUGHT))
    messages = [{"role": "user", "content": "Give this conversation a title."}]
    reply = ask_with_a_tool(serve(), messages, tool_choice={"type": "none"})
    assert not [block for block in reply.content if block.type == "text"]


@pytest.mark.parametrize("content", ["", []])
def test_an_empty_user_message_is_filled_once_it_is_refused(provider, serve, content):
    provider.add("Done.")
    messages = [
        {"role": "user", "content": content},
        {"role": "assistant", "content": "Yes?"},
        {"role": "user", "content": "Fix it."},
    ]
    assert ask_with_a_tool(serve(), messages).content[0].text == "Done."
    assert "(no text)" in said(provider)
    assert [bool(step.rejected) for step in provider.steps] == [True, False]
    provider.requests.clear()


def ask_with_a_tool(url, messages, **options):
    tools = [{"name": "read", "input_schema": {"type": "object"}}]
    with anthropic.Anthropic(base_url=url, api_key="key", max_retries=0) as client:
        return client.messages.create(
            model="model", max_tokens=1000, messages=messages, tools=tools, **options
        )


@pytest.mark.parametrize("agent_type", [AnthropicAgent])
def test_signed_thinking_that_repeated_up_to_the_limit_stays_valid(agent_type, provider, serve):
    provider.rules.signs_thinking = True
    agent = begin(agent_type, serve())
    thought = "I must check the file again. " * 200
    provider.add(Answer([Reasoning(thought)], "max-tokens", cut=100))
    agent.step()
    assert "repeating itself" in agent.text
    assert agent.reasoning == thought


@pytest.mark.parametrize("agent_type", [AnthropicAgent])
def test_cut_thinking_loses_a_signature_that_came_in_the_same_read(agent_type, provider, serve):
    thought = Reasoning("I must check the file again. " * 700, {"signature": "of all of it"})
    provider.add(Answer([thought, "Done."], cut=400))
    body = {"model": "m", "max_tokens": 9, "stream": True}
    client = anthropic.Anthropic(base_url=provider.url, api_key="k")
    messages = [{"role": "user", "content": "Go."}]
    stream = client.messages.with_raw_response.create(**body, messages=messages).read()
    provider.add(Answer(raw=[stream]))
    agent = begin(agent_type, serve())
    agent.step()
    assert len(agent.reasoning) < len(thought.text)
    assert "of all of it" not in str(agent.messages[-1])
