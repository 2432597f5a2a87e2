"""Properties of any stream. Set GUARD_EXAMPLES for a long run."""

import os
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_core import BlockEnd, Reasoning, ReasoningDelta, TextDelta
from dsh_core.testing import call, check_any_fault, reply_chunks

EVERYTHING = {"wrapThinking": True, "seamRepair": True, "dedupeText": True}
FRAGMENTS = [
    *"<[`\"'“”>#, \n\t",
    *["\n\n", "\n# ", "    ", "```", "\n```\n", "WORD", "WORD.", "WORD.", "Hmm, ", "Let me see. "],
    *["<think>", "</think>", "</think>\n", "</thinking>", "<|end|>", "<|start|>assistant"],
    *[
        "<|channel|>analysis<|message|>",
        "<|channel|>final<|message|>",
        "<tool_call>",
        "</tool_call>",
    ],
    *["<tool_call>ping</tool_call>", '<invoke name="ping"/>', "[TOOL_CALLS]ping", "{}", '{"a": "'],
    *['<invoke name="sh">', '<parameter name="cmd">', "</parameter>", "</invoke>", "<|DSML|calls>"],
    *["<function=sh>", "<parameter=cmd>", "</function>", "<|tool_call_begin|>ping:0", "<thi"],
    *["[THINK]", "[/THINK]", "<answer>", "</answer>", "[ping()]", "call:ping{}", "<ping></ping>"],
    *['{"name": "ping", "arguments": {}}', "]<]minimax[>[", "<thought>", "</thought>", "?", ":"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


def squeezed(result):
    return "".join(result.reasoning.split()), "".join(result.text.split()), result.calls


def check_stream(guard, thought, text, called, finish, rules, seed):
    numbers = iter(range(10**6))
    thought, text = (re.sub("WORD", lambda _: f"w{next(numbers)}w", t) for t in (thought, text))
    blocks = [Reasoning(thought)] * bool(thought) + [text] * bool(text) + [call("save")] * called
    cuts = (None, 1, random.Random(seed))
    replies = [guard.session(**rules).step(*blocks, finish=finish, cut=cut).reply for cut in cuts]
    whole, *others = map(guard.result, replies)
    assert [squeezed(other) for other in others] == [squeezed(whole)] * 2
    for word in re.findall(r"w\d+w", thought + text):
        assert word in repr(whole)
    if finish == "max-tokens":
        assert len(whole.calls) == called
    elif re.search(r"w\d+w\W*$", text) and "<think>" not in text and "<|" not in text:
        assert whole.text or whole.calls, "the answer was emptied"


@settings(max_examples=int(os.environ.get("GUARD_EXAMPLES", 200)), derandomize=True, deadline=None)
@given(
    st.just("") | texts,
    texts,
    st.booleans(),
    st.sampled_from([None, None, "max-tokens"]),
    st.sampled_from([{}, EVERYTHING]),
    st.integers(0, 99),
)
def test_cuts_change_nothing_and_no_word_is_lost(guard, thought, text, called, finish, rules, seed):
    check_stream(guard, thought, text, called, finish, rules, seed)


@pytest.mark.parametrize("rules", [{}, EVERYTHING])
@pytest.mark.parametrize(
    ("thought", "text"),
    [
        ("", "The same words.</think>The same words.\nWORD"),
        ("", "A</think>\n<think>A"),
        ("", '</tool_call><invoke name="ping"/></think>'),
        ("", "</think><|channel|>final<|message|><\n`<|end|>"),
        ("", "A.\n[ping()]</think>WORD"),
        ("", 'A.</think><think>{"name": "ping", "arguments": {}}'),
        ("```\n", 'A<|channel|>final<|message|><invoke name="ping"/>\n```\n'),
        ("<tool_call>ping</tool_call>", "<</think><think></think>"),
        ("```", '<invoke name="ping"/></think>'),
        ('"', '<invoke name="ping"/>{}</think>\n'),
        ("</think>`", "<|channel|>final<|message|>`WORD.</think>"),
    ],
)
def test_streams_that_fuzzing_found(guard, thought, text, rules):
    for called in (False, True):
        check_stream(guard, thought, text, called, None, rules, 0)


@pytest.mark.parametrize("rules", [{}, EVERYTHING | {"letmeRewrite": True}])
@pytest.mark.parametrize(
    "blocks",
    [
        [
            "<think>Aa.</think>\nBb <tool_call>sh<arg_key>cmd</arg_key>"
            "<arg_value>Cc</arg_value></tool_call>Dd"
        ],
        ['Aa.\n[TOOL_CALLS]sh{"cmd": "Bb"}\nCc.</think>Dd'],
        [Reasoning("I'll open Aa. Bb,"), " then Cc.", call("sh", cmd="Dd")],
        [Reasoning("Aa `Bb"), "` Cc.</think>Dd"],
        [Reasoning("Aa. Bb.</think>Cc <"), call("sh", cmd="Dd")],
        ["Let me see Aa, Bb.\n# Cc\nDd"],
    ],
    ids=range(6),
)
def test_a_fault_at_any_chunk_loses_nothing(guard, blocks, rules):
    keeps = ["Aa", "Bb", "Cc", "Dd"]
    check_any_fault(guard.plugins, *blocks, keeps=keeps, cut=7, **guard.options(**rules))


def test_clean_text_never_waits(guard):
    session = guard.session()
    pipeline = session.session.pipeline(session.request())
    chunks = reply_chunks(Reasoning("If a < b, [see] `x`."), 'So <b>i<3 "holds".', cut=5)
    for chunk in chunks:
        out = pipeline.feed(chunk)
        if isinstance(chunk, (TextDelta, ReasoningDelta)):
            assert out[-1] is chunk


def test_only_what_may_start_a_marker_is_held(guard):
    session = guard.session()
    pipeline = session.session.pipeline(session.request())
    shown = [pipeline.feed(TextDelta(0, text))[-1].text for text in ("A <tool_c", "at> [TO", "C]")]
    assert shown == ["A ", "<tool_cat> ", "[TOC]"]


@pytest.mark.parametrize(
    ("held", "decisive"),
    [
        ("[", "1"),
        ("[s", "e"),
        ("[sh", "]"),
        ('[sh(cmd="ls")]', "("),
        ('{\n  "', "k"),
        ('{"name": "', "A"),
        ('{"type": "', "o"),
        ('[{"name": "sh", "', "d"),
        ('{"name": "sh", "arguments": {"cmd": "ls"}}\n', "S"),
        ("sa", "y"),
        ("<", "b"),
        ("", "I"),
    ],
)
def test_a_reply_is_held_only_until_it_can_no_longer_be_a_call(guard, held, decisive):
    session = guard.session()
    pipeline = session.session.pipeline(session.request())
    outputs = [pipeline.feed(TextDelta(0, character)) for character in held + decisive]
    shown = ["".join(c.text for c in out if isinstance(c, TextDelta)) for out in outputs]
    assert shown == [""] * len(held) + [held + decisive]


def test_other_blocks_may_end_in_the_middle_of_a_marker(guard):
    chunks = reply_chunks(Reasoning("Why."), guard.dsml())
    end = next(chunk for chunk in chunks if isinstance(chunk, BlockEnd))
    chunks.remove(end)
    chunks[9:9] = [ReasoningDelta(0, ""), end]
    session = guard.session()
    pipeline = session.session.pipeline(session.request())
    list(pipeline.stream(chunks))
    assert guard.result(pipeline.reply) == ("Why.", "", [("sh", {"cmd": "ls"})])


def test_a_large_call_is_restored(guard):
    body = "<p>line</p>\n" * 20_000
    reply = guard.session().step(guard.dsml("save", body=body), cut=4096).reply
    assert guard.result(reply).calls == [("save", {"body": body})]


@pytest.mark.parametrize("start", ['<invoke name="save"><parameter name="body">', "So "])
def test_past_the_cap_on_held_text_the_reply_arrives_as_it_came(guard, start):
    ping = '<invoke name="ping"/>'
    text = f"{ping}{start}{'x' * 6_000_000}{ping}</parameter></invoke>"
    session = guard.session()
    assert guard.result(session.step(text, cut=1_000_000).reply) == ("", text, [])
    assert not session.reported("fault")
    assert session.step(ping).reply.tool_calls
