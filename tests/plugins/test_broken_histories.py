"""A history that the provider refuses, sent by real clients through the gateway."""

import anthropic
import openai
import pytest

from dsh_core import Host, Reasoning
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing import call
from dsh_core.testing.provider import ScriptedProvider

READ = {"name": "read", "input_schema": {"type": "object"}}


@pytest.mark.parametrize("made", [{"id": "a"}, {"id": None}, {"id": "a", "function": {}}])
def test_an_interrupted_call_no_longer_ends_the_conversation(dsh_home, made):
    made = {"type": "function", "function": {"name": "read", "arguments": '{"pa'}} | made
    messages = [
        {"role": "user", "content": "Read it."},
        {"role": "assistant", "content": None, "tool_calls": [made]},
        {"role": "user", "content": "Go on."},
    ]

    def ask(url):
        with openai.OpenAI(base_url=f"{url}/v1", api_key="key", max_retries=0) as client:
            reply = client.chat.completions.create(model="model", messages=messages)
        return reply.choices[0].message.content

    with (
        ScriptedProvider(["Done."]) as provider,
        Host(strict=True) as host,
        in_background(Gateway(host, Options(provider.url))) as url,
    ):
        with pytest.raises(openai.BadRequestError):
            ask(provider.url)
        assert ask(url) == "Done."


def test_a_signed_conversation_is_mended_once_it_is_refused(dsh_home):
    messages = [{"role": "user", "content": "Read it."}]
    replies = [[Reasoning("First."), call("read")], [Reasoning("Second."), "Stopped."], "Done."]
    with (
        ScriptedProvider(replies, signs_thinking=True, binds_history=True) as provider,
        Host(strict=True) as host,
        in_background(Gateway(host, Options(provider.url))) as url,
        anthropic.Anthropic(base_url=url, api_key="key", max_retries=0) as client,
    ):

        def ask():
            reply = client.messages.create(
                model="claude-opus-5-5", max_tokens=1000, messages=messages, tools=[READ]
            )
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": "Go on."})
            return reply.content[-1]

        assert ask().type == "tool_use"
        assert ask().text == "Stopped."
        before = len(provider.steps)
        assert ask().text == "Done."
        assert len(provider.steps) == before + 1
