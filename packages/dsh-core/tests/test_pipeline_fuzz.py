"""Random streams through random stages: nothing raises, is lost, or breaks DSH's grammar."""

import os
import random
from itertools import count

import pytest

from dsh_core import (
    NEW,
    BlockEnd,
    BlockStart,
    Finish,
    Hold,
    Opaque,
    Reasoning,
    ReasoningDelta,
    Reclassify,
    Text,
    TextDelta,
    ToolCallDelta,
    new_call,
    replace,
)
from dsh_core.testing import ScriptedSession, assert_well_formed, call, reply_chunks

RUNS = int(os.environ.get("DSH_FUZZ_RUNS", "500"))
FIRST = 0x4E00
"""Each character that the model sends is another one, from here up."""


def random_blocks(rng):
    characters = map(chr, count(FIRST))
    for _ in range(rng.randint(0, 4)):
        text = "".join(next(characters) for _ in range(rng.randint(0, 9)))
        signed = Reasoning(text, {"signature": "s"})
        yield rng.choice([Text(text), Reasoning(text), signed, call("t", a=text), Opaque("image")])


def damage(rng, chunks):
    """Drop, move, repeat or renumber some. Ends and calls keep their index: DSH believes those."""
    for _ in range(min(3, len(chunks) - 1)):
        at, to = (rng.randrange(len(chunks) - 1) for _ in range(2))
        chunk, how = chunks[at], rng.randrange(4)
        if how < 2:
            del chunks[at]
        if how in (1, 2):
            chunks.insert(to, chunk)
        if how == 3 and isinstance(chunk, BlockStart):
            chunks[at] = replace(chunk, block_type="reasoning")
        if len(chunks) == 1:
            break


class RandomStage:
    """Holds, moves, adds and raises at random. A `wild` one also frames wrongly."""

    def __init__(self, rng, wild):
        self.rng, self.wild, self.hold = rng, wild, Hold()
        self.order, self.size = rng.randrange(3), rng.choice([0, 0, 3, 10, 99])
        self.failing, self.habit = rng.choice([0, 0, 0.1]), rng.randrange(5)

    @property
    def held(self):
        return self.hold.size

    def feed(self, chunk):
        if self.rng.random() < self.failing:
            raise RuntimeError
        if not self.held and self.rng.random() < 0.3:
            return None
        self.hold.add(chunk)
        if self.held <= self.size and not isinstance(chunk, Finish):
            return []
        return [out for held in self.hold.release() for out in self.edit(held)]

    def edit(self, chunk):
        rng, at = self.rng, self.rng.randrange(-1, 5)
        if rng.random() < 0.6:
            return [chunk]
        if self.habit == 1 and type(chunk) is TextDelta:
            return [ReasoningDelta(chunk.index, chunk.text)]
        if self.habit == 2 and type(chunk) is ReasoningDelta:
            return [TextDelta(rng.choice([NEW, chunk.index]), chunk.text)]
        if self.habit == 3:
            made = [new_call("m", "{}"), Reclassify(), TextDelta(NEW, "x"), ReasoningDelta(at, "x")]
            return [chunk, rng.choice(made)]
        if not self.wild:
            return [chunk]
        if isinstance(chunk, BlockStart | BlockEnd):
            return []
        calls = [ToolCallDelta(at, "call_1", "{}", "n"), ToolCallDelta(at, "", "")]
        return [rng.choice([BlockStart(at, "text"), BlockEnd(at, Text("y")), *calls]), chunk]


def signed_texts(blocks):
    return sorted(b.text for b in blocks if isinstance(b, Reasoning) and b.signature)


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("wild", [False, True])
def test_any_stream_through_any_stages(plugin, monkeypatch, damaged, wild):
    monkeypatch.setattr("dsh_core.runtime.plugins.dispatch.MAX_FAULTS", float("inf"))
    stages = []
    plugins = {
        "a": plugin(llm_stream=lambda: stages[:1]),
        "b": plugin(llm_stream=lambda: stages[1:]),
    }
    session = ScriptedSession(plugins, strict=False)
    request = session.request()
    for seed in range(RUNS):
        rng = random.Random(seed)
        blocks, finish = list(random_blocks(rng)), rng.choice([None, None, "max-tokens", "error"])
        chunks = reply_chunks(*blocks, finish=finish, cut=rng.randint(1, 4))
        if damaged:
            damage(rng, chunks)
        stages[:] = [RandomStage(rng, wild) for _ in range(rng.randint(1, 3))]
        pipeline = session.session.pipeline(request)
        assert_well_formed(list(pipeline.stream(chunks)))
        reply = pipeline.reply
        sent = "".join(c.text for c in chunks if isinstance(c, TextDelta | ReasoningDelta))
        assert set(sent) <= set(reply.text + reply.reasoning), seed
        if not damaged:
            assert signed_texts(reply.content) == signed_texts(blocks), seed
        if not damaged and not wild:
            calls = [c.arguments for c in reply.tool_calls if c.name == "t"]
            assert calls == [b.arguments for b in blocks if b.type == "tool-call"], seed
