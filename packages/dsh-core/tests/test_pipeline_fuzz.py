"""Random streams through random stages: nothing raises, or is lost, repeated or reordered."""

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
from dsh_core.runtime.steps.journal import JournaledStage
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


def model_text(items):
    """The characters that came from the model, in the deltas or blocks among `items`."""
    prose = Text | Reasoning | TextDelta | ReasoningDelta
    text = "".join(item.text for item in items if isinstance(item, prose))
    return [character for character in text if ord(character) >= FIRST]


@pytest.fixture
def fuzz(plugin, monkeypatch):
    monkeypatch.setattr("dsh_core.runtime.plugins.dispatch.MAX_FAULTS", float("inf"))

    def fuzz(damaged=False, wild=False, gated=False):
        stages = []
        plugins = {
            "a": plugin(llm_stream=lambda: stages[:1]),
            "b": plugin(llm_stream=lambda: stages[1:]),
        }
        if gated:
            plugins["c"] = plugin(tool_call=lambda: None)
        session = ScriptedSession(plugins, strict=False)
        request = session.request()
        for seed in range(RUNS):
            rng = random.Random(seed)
            blocks = list(random_blocks(rng))
            finish = rng.choice([None, None, "max-tokens", "error"])
            chunks = reply_chunks(*blocks, finish=finish, cut=rng.randint(1, 4))
            if damaged:
                damage(rng, chunks)
            stages[:] = [RandomStage(rng, wild) for _ in range(rng.randint(1, 3))]
            pipeline = session.session.pipeline(request)
            shown = list(pipeline.stream(chunks))
            stored = pipeline.reply.content
            assert_well_formed(shown)
            assert set(model_text(chunks)) <= set(model_text(stored)), seed
            if damaged:
                continue
            assert model_text(shown) == model_text(chunks), f"{seed}: the text differs"
            assert signed_texts(stored) == signed_texts(blocks), seed
            if not signed_texts(blocks):  # A signed block keeps even what a stage moved out of it.
                assert sorted(model_text(stored)) == model_text(chunks), seed
            if not wild and not (gated and finish == "error"):
                calls = [c.arguments for c in pipeline.reply.tool_calls if c.name == "t"]
                assert calls == [b.arguments for b in blocks if b.type == "tool-call"], seed

    return fuzz


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize("gated", [False, True])
def test_any_stream_through_any_stages(fuzz, damaged, wild, gated):
    fuzz(damaged, wild, gated)


@pytest.mark.parametrize(
    "spoil", [lambda prose: prose * 2, lambda prose: prose[::-1]], ids=["repeats", "reorders"]
)
def test_the_fuzzer_notices_a_broken_journal(fuzz, monkeypatch, spoil):
    bypass = JournaledStage.bypass

    def broken_bypass(stage):
        held = bypass(stage)
        is_prose = all(isinstance(chunk, TextDelta | ReasoningDelta) for chunk in held)
        return spoil(held) if is_prose else held

    monkeypatch.setattr(JournaledStage, "bypass", broken_bypass)
    with pytest.raises(AssertionError, match="the text differs"):
        fuzz()
