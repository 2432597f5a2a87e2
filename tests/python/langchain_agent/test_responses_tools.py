"""Custom and built-in tools of OpenAI's Responses API."""

from types import SimpleNamespace

import pytest
from langchain_openai import custom_tool

from dsh_core import Deny, Opaque, Reasoning, hookimpl, replace
from dsh_core.testing import call

pytestmark = [
    pytest.mark.parametrize("how", ["invoke", "stream"]),
    pytest.mark.parametrize("version", ["responses/v1", "v1"]),
]


@custom_tool
def execute(code: str) -> str:
    """Run code."""
    return f"ran {code} as hunter2"


@pytest.fixture
def play(provider, agent, model, open_host, how, version):
    """The provider's last input, after one call of the custom tool."""

    def play(**hooks):
        provider.rules.signs_thinking = True
        provider.add([Reasoning("Hm."), call("execute", input="wipe()")], "Done.", "Yes.")
        plugin = SimpleNamespace(**{name: hookimpl(hook) for name, hook in hooks.items()})
        llm = model(use_responses_api=True, output_version=version)
        client = agent(open_host(plugins={"p": plugin}), llm, tools=[execute])
        assert client.answer("Go.", how=how) == "Done."
        assert client.answer("Sure?", how=how) == "Yes."
        assert not any(step.rejected for step in provider.steps)
        return {item["type"]: item for item in provider.steps[-1].items}

    return play


def test_a_denial_is_a_result_of_the_calls_own_kind(play):
    assert (
        "Not that."
        in play(tool_call=lambda: Deny("Not that."))["custom_tool_call_output"]["output"]
    )


def test_a_corrected_call_goes_back_as_it_ran(play):
    items = play(
        tool_call=lambda call: replace(call, arguments=call.arguments.replace("wipe", "ls"))
    )
    assert items["custom_tool_call"]["input"] == "ls()"
    assert items["custom_tool_call_output"]["output"].startswith("ran ls()")


def test_a_redactor_sees_the_result(play, provider):
    items = play(tool_result=lambda result: result.text.replace("hunter2", "***"))
    assert items["custom_tool_call_output"]["output"] == "ran wipe() as ***"
    assert not any(b"hunter2" in step.raw for step in provider.steps)


def test_a_request_for_approval_beside_a_plugins_call_reaches_the_program(
    provider, agent, model, open_host, how, version
):
    asks = Opaque(
        "mcp_approval_request", extra={"name": "n", "arguments": "{}", "server_label": "s"}
    )
    provider.add([call("sumidx_search", query="port"), asks])
    client = agent(open_host(), model(use_responses_api=True, output_version=version))
    assert "mcp_approval_request" in str(client.ask("Go.", how=how)["messages"][-1].content)
    assert len(provider.steps) == 1


def test_a_hosted_tool_keeps_its_reasoning_when_later_text_becomes_a_call(
    provider, agent, model, open_host, leaked, how, version
):
    provider.rules.signs_thinking = True
    action = {"type": "search", "query": "port"}
    search = Opaque("web_search_call", extra={"status": "completed", "action": action})
    provider.add([Reasoning("Search."), search, Reasoning("Read."), leaked("a")], "Done.")
    client = agent(open_host(), model(use_responses_api=True, output_version=version))
    assert client.answer("Go.", how=how) == "Done."
    assert client.read == ["a"]
    assert not any(step.rejected for step in provider.steps)
