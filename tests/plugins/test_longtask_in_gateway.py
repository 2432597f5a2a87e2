"""longtask-guard behind the gateway, with Anthropic's client."""

import json
import re

import anthropic
import pytest

from dsh_core import Host, Reasoning
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing import call
from dsh_core.testing.provider import ScriptedProvider

SETTINGS = {
    "longtask-guard": {"externalizeAtChars": 0, "keepRecentMessages": 2, "cooldownMessages": 0},
    "core": {"changeSignedRequests": True},
    "thinking-guard": {"wrapThinking": True},
}
READ = {"name": "read", "input_schema": {"type": "object"}}


@pytest.mark.parametrize(
    ("model", "signed", "stubs"),
    [("claude-opus-5-5", True, 0), ("claude-opus-5-5", False, 3), ("deepseek-flash", True, 3)],
)
def test_only_a_signature_that_binds_keeps_the_history_whole(dsh_home, model, signed, stubs):
    def lead_in(n):
        return Reasoning("Next.", replay={"signature": f"s{n}"}) if signed else "<think>Hm.</think>"

    replies = [[lead_in(n), call("read", n=n)] for n in range(4)]
    messages = [{"role": "user", "content": "Read the logs."}]
    with (
        ScriptedProvider([*replies, "Done."], binds_history="claude" in model) as provider,
        Host(settings=SETTINGS, strict=True) as host,
        in_background(Gateway(host, Options(provider.url))) as url,
        anthropic.Anthropic(base_url=url, api_key="key", max_retries=0) as client,
    ):

        def ask():
            reply = client.messages.create(
                model=model, max_tokens=1000, messages=messages, tools=[READ]
            )
            messages.append({"role": "assistant", "content": reply.content})
            return reply.content[-1]

        for n in range(4):
            result = {"type": "tool_result", "tool_use_id": ask().id}
            log = "ok " * 400 + f"fault {n}"
            messages.append({"role": "user", "content": [result | {"content": log}]})
        assert ask().text == "Done."
        ids = re.findall(r"longtask_read id=(\w+)", json.dumps(provider.steps[-1].body))
        assert len(ids) == stubs
        for stub_id in ids[:1]:
            provider.add(call("longtask_read", id=stub_id), "Found.")
            messages.append({"role": "user", "content": "And the first?"})
            assert ask().text == "Found."
            assert "fault 0" in json.dumps(provider.steps[-1].body["messages"][-1])


@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-opus-4-6"])
def test_a_task_outgrows_the_window_and_goes_on(dsh_home, model):
    messages = [{"role": "user", "content": "Read the logs."}]
    binds = model.endswith("5-5")
    with (
        ScriptedProvider(binds_history=binds, window=12_000) as provider,
        Host(strict=True) as host,
        in_background(Gateway(host, Options(provider.url))) as url,
        anthropic.Anthropic(base_url=url, api_key="key", max_retries=0) as client,
    ):
        for n in range(25):
            provider.add([Reasoning("Next.", replay={"signature": f"s{n}"}), call("read", n=n)])
            reply = client.messages.create(
                model=model, max_tokens=1000, messages=messages, tools=[READ]
            )
            result = {"type": "tool_result", "tool_use_id": reply.content[-1].id}
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": [result | {"content": f"ok {n} " * 800}]})
        assert len(provider.requests) == 26
