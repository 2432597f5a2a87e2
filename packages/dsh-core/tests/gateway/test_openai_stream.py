"""The forms in which OpenAI-compatible servers send the same reply."""

import pytest

from dsh_core import BlockEnd, Message, Reasoning, Text, ToolCall
from dsh_core.formats.openai_encoder import OpenAIEncoder
from dsh_core.formats.openai_stream import OpenAIDecoder
from dsh_core.model.errors import InputError
from dsh_core.testing import assert_well_formed

TWO_CALLS = [ToolCall("a", "read", '{"n":1}'), ToolCall("b", "read", '{"n":2}')]


def piece(index, arguments, id=None, name=None):
    call = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {"tool_calls": [call]}


@pytest.mark.parametrize(
    ("deltas", "blocks"),
    [
        ([{"reasoning_content": ""}, {"content": "a"}], [Reasoning(""), Text("a")]),
        ([{"content": "a", "reasoning_content": ""}, {"content": "b"}], [Text("ab")]),
        (
            [{"reasoning": "a", "reasoning_content": "a"}],
            [Reasoning("a", extra={"fields": ["reasoning_content", "reasoning"]})],
        ),
        ([{"content": "\ud83d"}, {"content": "\ude00"}], [Text("😀")]),
        (
            [
                *(piece(0, '{"n":', "a", "read"), piece(1, '{"n":', "b", "read")),
                *(piece(0, "1}"), piece(1, "2}", "b", "read")),
            ],
            TWO_CALLS,
        ),
        ([piece(0, '{"n":1}', "a", "read"), piece(0, '{"n":2}', "b", "read")], TWO_CALLS),
        ([piece(None, {"n": 1}, "a", "read"), piece(None, {"n": 2}, "b", "read")], TWO_CALLS),
    ],
)
def test_decoding_and_encoding_again_keep_the_blocks(deltas, blocks):
    raws = [{"choices": [{"delta": delta}]} for delta in deltas]
    for _ in range(2):
        decoder, chunks, relayed = OpenAIDecoder(), [], []
        encoder = OpenAIEncoder(decoder)
        for raw in [*raws, {"choices": [{"finish_reason": "stop"}]}]:
            chunks += (decoded := decoder.feed(raw))
            relayed += encoder.relay(raw, decoded, decoded)
        assert_well_formed(chunks := chunks + decoder.close())
        assert [chunk.block for chunk in chunks if isinstance(chunk, BlockEnd)] == blocks
        raws = relayed


@pytest.mark.parametrize(
    "raw", [[], {"choices": [{}, {}]}, {"choices": [{"delta": {"content": 1}, "message": 1}]}]
)
def test_another_shape_is_bad_input(raw):
    for read in (OpenAIDecoder().feed, OpenAIDecoder().feed_whole):
        with pytest.raises(InputError):
            read(raw)


def test_the_reasoning_details_of_a_whole_reply_are_not_joined():
    details = [{"type": "reasoning.text", "text": text, "signature": text} for text in "ab"]
    decoder = OpenAIDecoder()
    decoder.feed_whole({"choices": [{"message": {"reasoning_details": details}}]})
    assert decoder.for_history(Message((), role="assistant")).extra["reasoning_details"] == details
