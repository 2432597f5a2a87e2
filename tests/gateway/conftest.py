"""The gateway with the installed plugins, and the official clients as a user would set them up."""

import json
from contextlib import ExitStack
from importlib.metadata import entry_points

import anthropic
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from dsh_core import Host
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing.provider import ScriptedProvider


class OpenAIAgent:
    def __init__(self, url, tools, stream=True, **options):
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0, **options)
        self.tools = [{"type": "function", "function": tool} for tool in tools]
        self.stream, self.messages = stream, []

    def step(self, **options):
        request = {"model": "deepseek-test", "messages": self.messages, "tools": self.tools}
        request |= options
        if self.stream:
            state = ChatCompletionStreamState()
            for chunk in self.client.chat.completions.create(**request, stream=True):
                state.handle_chunk(chunk)
            choice = state.current_completion_snapshot.choices[0]
        else:
            choice = self.client.chat.completions.create(**request).choices[0]
        message = choice.message
        self.messages.append(message)
        self.text = message.content or ""
        self.reasoning = getattr(message, "reasoning_content", "")
        self.calls = [
            (call.id, call.function.name, json.loads(call.function.arguments))
            for call in message.tool_calls or ()
        ]
        self.finish = {"tool_calls": "tool-calls", "length": "max-tokens"}.get(
            choice.finish_reason, choice.finish_reason
        )

    def add_results(self, results):
        self.messages += [
            {"role": "tool", "tool_call_id": id_, "content": text} for id_, text in results
        ]

    def add_history(self, messages):
        self.messages += messages


class AnthropicAgent:
    def __init__(self, url, tools, stream=True, **options):
        self.client = anthropic.Anthropic(base_url=url, api_key="k", max_retries=0, **options)
        self.tools = [{"name": t["name"], "input_schema": t["parameters"]} for t in tools]
        self.stream, self.messages, self.system = stream, [], anthropic.omit

    def step(self, **options):
        request = {"model": "deepseek-test", "messages": self.messages, "tools": self.tools}
        request |= {"system": self.system, **options}
        if self.stream:
            with self.client.messages.stream(**request, max_tokens=1000) as events:
                message = events.get_final_message()
        else:
            message = self.client.messages.create(**request, max_tokens=1000)
        blocks = message.content
        self.messages.append({"role": message.role, "content": blocks})
        self.text = "".join(block.text for block in blocks if block.type == "text")
        self.reasoning = "".join(block.thinking for block in blocks if block.type == "thinking")
        self.calls = [(b.id, b.name, b.input) for b in blocks if b.type == "tool_use"]
        finishes = {"end_turn": "stop", "tool_use": "tool-calls", "max_tokens": "max-tokens"}
        self.finish = finishes[message.stop_reason]

    def add_results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": i, "content": text} for i, text in results]
        self.messages.append({"role": "user", "content": blocks})

    def add_history(self, messages):
        """From OpenAI's form."""
        for message in messages:
            if message["role"] == "system":
                self.system = message["content"]
            elif message["role"] == "tool":
                self.add_results([(message["tool_call_id"], message["content"])])
            elif calls := message.get("tool_calls"):
                blocks = [
                    {"type": "tool_use", "id": c["id"], "name": c["function"]["name"], "input": {}}
                    for c in calls
                ]
                self.messages.append({"role": "assistant", "content": blocks})
            else:
                self.messages.append(message)


@pytest.fixture(params=[OpenAIAgent, AnthropicAgent], ids=["openai", "anthropic"])
def agent_type(request):
    return request.param


@pytest.fixture
def provider():
    with ScriptedProvider(needs_reasoning=True, call_ids="random") as provider:
        yield provider
    assert [request.rejected for request in provider.requests if request.rejected] == []


@pytest.fixture
def serve(provider, dsh_home, monkeypatch):
    """`serve(settings, only=…)` gives the URL of a gateway, in place of any earlier one."""
    with ExitStack() as stack:

        def start(settings=None, only=None):
            stack.close()
            others = entry_points(group="dsh_core.plugins").names - {only} if only else ()
            monkeypatch.setenv("DSH_PLUGINS_DISABLE", ",".join(others))
            host = stack.enter_context(Host(settings=settings, strict=True))
            return stack.enter_context(in_background(Gateway(host, Options(provider.url))))

        yield start
