"""A real server's streams, cut at real token boundaries, through the gateway and all plugins.

The model is too small to leak markup by itself, so example turns lead it to.
"""

import json

import anthropic
import openai
import pytest

from dsh_core import Host
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background

PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


def primed(question, answer, last):
    turns = [
        {"role": role, "content": text.replace("NAME", name)}
        for name in ("alpha", "beta", "delta")
        for role, text in (("user", question), ("assistant", answer))
    ]
    return [*turns, {"role": "user", "content": question.replace("NAME", last)}]


def ask_openai(url, messages):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    tools = [{"type": "function", "function": {"name": "read", "parameters": PARAMETERS}}]
    chunks = client.chat.completions.create(
        model="smol", messages=messages, tools=tools, temperature=0, max_tokens=80, stream=True
    )
    deltas = [chunk.choices[0].delta for chunk in chunks if chunk.choices]
    calls = [call.function for delta in deltas for call in delta.tool_calls or ()]
    return (
        "".join(getattr(delta, "reasoning_content", None) or "" for delta in deltas),
        "".join(delta.content or "" for delta in deltas),
        [(call.name, json.loads(call.arguments)) for call in calls],
    )


def ask_anthropic(url, messages):
    with anthropic.Anthropic(base_url=url, api_key="none").messages.stream(
        model="smol",
        messages=messages,
        tools=[{"name": "read", "input_schema": PARAMETERS}],
        max_tokens=80,
        extra_body={"temperature": 0},
    ) as events:
        blocks = events.get_final_message().content
    return (
        "".join(block.thinking for block in blocks if block.type == "thinking"),
        "".join(block.text for block in blocks if block.type == "text"),
        [(block.name, block.input) for block in blocks if block.type == "tool_use"],
    )


def ask_responses(url, messages):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    tools = [{"type": "function", "name": "read", "parameters": PARAMETERS}]
    request = {"model": "smol", "tools": tools, "temperature": 0, "max_output_tokens": 80}
    history = [{"type": "message", **message} for message in messages]
    *_, last = client.responses.create(**request, input=history, stream=True)
    items = last.response.output
    thoughts = [part for item in items if item.type == "reasoning" for part in item.summary]
    calls = [item for item in items if item.type == "function_call"]
    for call in calls:  # The server must take back what the plugins made.
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "Empty."}
        client.responses.create(**request, input=[*history, *items, result])
    return (
        "".join(part.text for part in thoughts),
        last.response.output_text,
        [(call.name, json.loads(call.arguments)) for call in calls],
    )


@pytest.fixture
def gateway(llama, dsh_home):
    with Host(strict=True) as host, in_background(Gateway(host, Options(llama))) as url:
        yield url


@pytest.mark.parametrize("ask", [ask_openai, ask_anthropic, ask_responses])
def test_a_leaked_call_and_leaked_thinking_are_repaired(llama, gateway, ask):
    leak = '<tool_call>\n{"name": "read", "arguments": {"path": "NAME.txt"}}\n</tool_call>'
    messages = primed("Read NAME.txt", f"<think>I need NAME.txt.</think>\n{leak}", "gamma")
    _, direct, calls = ask(llama, messages)
    assert "<think>" in direct and "<tool_call>" in direct and not calls
    reasoning, text, calls = ask(gateway, messages)
    assert (reasoning.strip(), text.strip()) == ("I need gamma.txt.", "")
    assert calls == [("read", {"path": "gamma.txt"})]


@pytest.mark.parametrize("ask", [ask_openai, ask_anthropic, ask_responses])
def test_a_plain_answer_is_the_same_as_without_the_gateway(llama, gateway, ask):
    messages = primed("Greet NAME.", "Hello, NAME!", "gamma")
    assert ask(gateway, messages) == ask(llama, messages) == ("", "Hello, gamma!", [])
