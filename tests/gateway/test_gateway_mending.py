"""A mended reply is one that its provider takes back, also without the gateway."""

import pytest

from dsh_core import replace
from dsh_core.testing import call

from .conftest import OpenAIAgent
from .test_gateway_clients import begin

NAMELESS = replace(call("read", unknown=1), name="")
MISTAKES = {
    "gemini-3-pro": ({"thought_signatures": True}, [NAMELESS, call("read", path="a")]),
    "kimi-k2": ({"call_ids": "kimi"}, [call("Read", path="a")]),
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("through_us", [True, False])
@pytest.mark.parametrize("model", MISTAKES)
def test_the_conversation_goes_on_after_a_mended_call(provider, serve, model, through_us, stream):
    rules, reply = MISTAKES[model]
    vars(provider.rules).update(rules, needs_reasoning=False)
    provider.add(reply, "Done.")
    agent = begin(OpenAIAgent, serve(), stream=stream)
    agent.step(model=model)
    ((call_id, name, _),) = agent.calls
    assert name == "read"
    agent.add_results([(call_id, "x = 1")])
    if not through_us:
        agent.client.base_url = f"{provider.url}/v1"
    agent.step(model=model)
    assert agent.text == "Done."
