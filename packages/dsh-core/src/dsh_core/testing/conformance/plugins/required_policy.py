"""The policy plugin once more, as one that fails closed."""

from dsh_core.api import PluginSpec, hookimpl
from dsh_core.testing.conformance.plugins import policy

session_event = policy.session_event
agent_pre_step = policy.agent_pre_step
llm_request = policy.llm_request
llm_error = policy.llm_error
llm_stream = policy.llm_stream
tool_call = policy.tool_call
tool_result = policy.tool_result
llm_reply = policy.llm_reply


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(settings=policy.PolicySettings, required=True)
