import pytest

from dsh_core import InputError, Message, RequestMeter, dump_json, load_json, replace
from dsh_core.formats.dsh_chunks import decode_chunk, encode_chunk
from dsh_core.formats.dsh_messages import event_from_json, event_to_json, message_to_json
from dsh_core.formats.openai_messages import (
    allowed_tools_from_openai,
    message_from_openai,
    message_to_openai,
)

EVENT = {
    "type": "assistant/message",
    "seq": 9,
    "time": 5,
    "surfaceOp": {"op": "replace", "startSeq": 1, "endSeq": 2},
    "sourceEventSeqs": [1, 2],
    "data": {
        "turn": 1,
        "message": {
            "id": "a",
            "role": "assistant",
            "mood": "calm",
            "content": [
                {"type": "reasoning", "text": "t"},
                {"type": "hologram", "depth": 3},
                {"type": "tool-call", "id": "c", "name": "n", "arguments": "{}", "new": 1},
            ],
            "source": {
                "kind": "model",
                "replayState": {
                    "response": {"version": 1},
                    "blocks": [
                        {"type": "reasoning", "signature": "s"},
                        {"type": "hologram"},
                        {"type": "tool-call", "thoughtSignature": "g"},
                    ],
                },
            },
        },
    },
}


def test_unknown_blocks_and_fields_of_an_event_pass_through():
    assert load_json(dump_json(event_to_json(event_from_json(EVENT)))) == EVENT


def test_signatures_follow_their_blocks_when_one_is_removed():
    message = event_from_json(EVENT).message
    assert message.content[0].signature == "s"
    state = message_to_json(replace(message, content=message.content[2:]))["source"]["replayState"]
    assert state["blocks"] == [{"type": "tool-call", "thoughtSignature": "g"}]


@pytest.mark.parametrize(
    "raw",
    [
        {"type": "text-delta", "index": 0, "text": "\ud83d\0"},
        {"type": "reasoning-delta", "index": 0, "text": "a", "extra": [1]},
        {"type": "tool-call-delta", "index": 1, "id": "c", "name": "n", "argumentsDelta": "{"},
        {"type": "block-start", "index": 2, "blockType": "image", "x": None},
        {"type": "block-end", "index": 2, "block": {"type": "image", "url": "u"}},
        {"type": "finish", "reason": {"kind": "error", "failure": {"code": 1}}, "x": 2},
        {"type": "something-new", "x": 1},
    ],
)
def test_a_chunk_survives_the_round_trip(raw):
    assert load_json(encode_chunk(decode_chunk(dump_json(raw)))) == raw


@pytest.mark.parametrize(
    "raw",
    [
        {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": "u"}}],
            "name": "n",
        },
        {"role": "tool", "content": "", "tool_call_id": "c"},
        {"role": "assistant", "content": "a", "reasoning": "r"},
        {
            "role": "assistant",
            "content": None,
            "reasoning_content": "",
            "tool_calls": [
                {"id": "c", "type": "function", "function": {"name": "n", "arguments": "{"}, "x": 1}
            ],
        },
    ],
)
def test_a_chat_message_survives_the_round_trip(raw):
    assert message_to_openai(message_from_openai(raw)) == raw


def test_tool_choice():
    named = {"type": "function", "function": {"name": "read"}}
    listed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named]}}
    choices = [None, "required", "none", named, listed]
    assert [*map(allowed_tools_from_openai, choices)] == [None, None, set(), {"read"}, {"read"}]


def test_deep_nesting_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        load_json(b"[" * 200_000)


@pytest.mark.parametrize("changed", range(9))
def test_the_meter_caches_up_to_the_first_change(changed):
    messages = [Message.of("user", str(number)) for number in range(9)]
    meter = RequestMeter()
    assert meter.measure(tuple(messages)) == (9, 0)
    messages[changed] = Message.of("user", "xx")
    assert (meter.measure(tuple(messages)), meter.broke_cache) == ((10, changed), True)
