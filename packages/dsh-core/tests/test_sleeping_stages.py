"""A stage with `wakes_on` is spared plain deltas, and loses none of them."""

import random
from types import SimpleNamespace

import pytest

from dsh_core import (
    Finish,
    Hold,
    PluginSpec,
    Reasoning,
    ReasoningDelta,
    Stop,
    TextDelta,
    ToolCallDelta,
    hookimpl,
    replace,
)
from dsh_core.testing import ScriptedSession, call

TEXT = "Plain words go by. " * 20 + "Then a # comes, and a * too. " + "More words. " * 20


class Reader:
    held = 0
    wakes_on = frozenset("#")

    def __init__(self, order=100):
        self.order = order
        self.texts = []

    def feed(self, chunk):
        if isinstance(chunk, (TextDelta, ReasoningDelta)):
            self.texts.append(chunk.text)
            if "#" in chunk.text:
                return [replace(chunk, text=chunk.text.replace("#", "hash"))]
        return None


class Star:
    order = 200
    held = 0

    def feed(self, chunk):
        is_star = isinstance(chunk, TextDelta) and "*" in chunk.text
        return [replace(chunk, text=chunk.text.replace("*", "star"))] if is_star else None


def session_with(*stages, required=False, strict=True):
    plugin = SimpleNamespace(
        plugin_spec=hookimpl(lambda: PluginSpec(required=required)),
        llm_stream=hookimpl(lambda: list(stages)),
    )
    session = ScriptedSession({"p": plugin}, tools=["sh"], strict=strict)
    session.user("Go on.")
    return session


@pytest.mark.parametrize("seed", range(5))
def test_stages_around_one_that_edits_read_all_the_text_in_order(seed):
    before, after = Reader(100), Reader(300)
    session = session_with(before, Star(), after)
    step = session.step(Reasoning("Let me see. " * 9), TEXT, cut=random.Random(seed))
    edited = TEXT.replace("#", "hash").replace("*", "star")
    assert step.shown == step.reply.text == edited
    assert "".join(before.texts) == "Let me see. " * 9 + TEXT
    assert "".join(after.texts) == "Let me see. " * 9 + edited
    assert len(before.texts) < 20


@pytest.mark.parametrize("seed", range(5))
def test_a_stage_misses_no_more_than_its_wakes_after(seed):
    reader = Reader()
    reader.wakes_after = 30
    step = session_with(Reader(), reader).step(TEXT, cut=random.Random(seed))
    assert "".join(reader.texts) == step.shown == TEXT.replace("#", "hash")
    assert 20 < max(map(len, reader.texts)) <= 30


def test_a_required_plugin_is_fed_every_delta():
    reader = Reader()
    session_with(reader, required=True).step(TEXT, cut=1)
    assert reader.texts == list(TEXT)


@pytest.mark.parametrize("wakes_on", [frozenset("!"), 7])
def test_a_wrong_wakes_on_is_a_fault_that_loses_no_text(wakes_on):
    reader = Reader()
    reader.wakes_on = wakes_on
    session = session_with(reader, strict=False)
    step = session.step(TEXT)
    assert step.shown == step.reply.text == TEXT
    assert len(session.reported("fault")) == 1


class StopsWithCallsInHand:
    order = 100

    def __init__(self):
        self._hold = Hold()

    @property
    def held(self):
        return self._hold.size

    def feed(self, chunk):
        if isinstance(chunk, Finish):
            return self._hold.release()
        self._hold.add(chunk)
        return [Stop("Enough.")] if isinstance(chunk, TextDelta) else []


def test_a_call_that_a_stage_held_at_a_stop_does_not_run():
    step = session_with(StopsWithCallsInHand()).step(call("sh", cmd="rm x"), "Text.")
    assert not step.reply.tool_calls
    assert not any(isinstance(chunk, ToolCallDelta) for chunk in step.chunks)


@pytest.mark.parametrize(("sent", "wanted"), [("tool-calls", "stop"), ("max-tokens",) * 2])
def test_a_stage_can_correct_only_a_complete_finish(sent, wanted):
    def feed(chunk):
        return [chunk.with_calls(False)] if isinstance(chunk, Finish) else None

    stage = SimpleNamespace(order=100, held=0, feed=feed)
    assert session_with(stage).step("Done.", finish=sent).reply.finish.kind == wanted
