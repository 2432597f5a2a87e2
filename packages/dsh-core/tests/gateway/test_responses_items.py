"""Items of the Responses API, read as messages."""

import json

import pytest

from dsh_core import InputError
from dsh_core.formats.responses_items import grouped, messages_from_items

PATCH = '*** Begin Patch\n+say("é\\n")\n*** End Patch'
REASONING = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "One."}, {"type": "summary_text", "text": "Two."}],
    "encrypted_content": "sealed",
}
MESSAGE = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Patching.", "annotations": []}],
}
CUSTOM = {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": PATCH}
CALL = {"type": "function_call", "call_id": "b", "name": "get", "namespace": "crm", "arguments": ""}


def roles(*items):
    return [(group.role, len(group.items)) for group in grouped(items)]


def test_the_items_of_a_reply_are_one_message():
    output = {"type": "custom_tool_call_output", "call_id": "a", "output": "Done."}
    items = [{"role": "user", "content": "Go."}, REASONING, MESSAGE, CUSTOM, CALL, output]
    user, reply, result = messages_from_items(items)
    assert (user.role, user.text) == ("user", "Go.")
    assert (reply.reasoning, reply.text) == ("One.\n\nTwo.", "Patching.")
    assert reply.content[0].signature == "sealed"
    assert [call.name for call in reply.tool_calls] == ["apply_patch", "crm.get"]
    assert json.loads(reply.tool_calls[0].arguments) == {"input": PATCH}
    assert (result.role, result.tool_call_id, result.text) == ("tool", "a", "Done.")


def test_only_the_clients_own_output_ends_a_reply():
    shell = {"type": "shell_call", "call_id": "s"}
    hosted = shell | {"environment": {"type": "container_reference"}}
    output = {"type": "shell_call_output", "call_id": "s"}
    assert roles(hosted, output, MESSAGE) == [("assistant", 3)]
    assert roles(shell, output, MESSAGE) == [("assistant", 1), ("other", 1), ("assistant", 1)]


def test_nothing_stands_between_a_reply_and_its_results():
    shell = {"type": "shell_call", "call_id": "s"}
    outputs = [{"type": "shell_call_output"}, {"type": "function_call_output", "call_id": "b"}]
    assert roles(shell, CALL, *outputs) == [("assistant", 2), ("tool", 2)]


@pytest.mark.parametrize("item", ["text", {"role": "user", "content": 1}])
def test_another_shape_is_refused(item):
    with pytest.raises(InputError):
        messages_from_items([item])
