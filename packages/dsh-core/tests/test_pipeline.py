import random
import re
from itertools import repeat
from types import SimpleNamespace

import pytest

from dsh_core import (
    NEW,
    BlockEnd,
    BlockStart,
    Continue,
    EditLines,
    Finish,
    Hold,
    Host,
    Opaque,
    Reasoning,
    ReasoningDelta,
    Reclassify,
    ReplaceText,
    Request,
    Route,
    Show,
    Text,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    UnknownChunk,
    Usage,
    new_call,
    replace,
)
from dsh_core.engine import Frontend
from dsh_core.frontends.bridge.opening import FRONTEND as DSH
from dsh_core.runtime.steps import journal
from dsh_core.testing import (
    ScriptedSession,
    assert_well_formed,
    call,
    check_any_cut,
    check_any_fault,
    reply_chunks,
)

SIGNED = Reasoning("Hmm, think.", {"signature": "sig"})


class Mapped:
    """A stage that holds nothing."""

    order, held = 100, 0

    def __init__(self, feed):
        self.feed = feed


class Lagging:
    """Holds up to `size` of its input, whatever that is."""

    def __init__(self, size, order=100):
        self.order, self._size, self._hold = order, size, Hold()

    @property
    def held(self):
        return self._hold.size

    def feed(self, chunk):
        self._hold.add(chunk)
        return self._hold.release() if self.held > self._size or isinstance(chunk, Finish) else []


@pytest.fixture
def staged(plugin):
    return lambda *makers: {"p": plugin(llm_stream=lambda: [make() for make in makers])}


def pipeline(plugins, **options):
    session = ScriptedSession(plugins, **options)
    return session.session.pipeline(session.request())


def test_an_unchanged_stream_comes_out_as_the_same_chunks(staged):
    chunks = reply_chunks(SIGNED, Opaque("image", extra={"x": 1}), "", "Hello.", call("read", n=1))
    chunks.insert(2, UnknownChunk({"type": "ping"}))
    chunks[1] = replace(chunks[1], extra={"logprob": -1})
    out = list(pipeline(staged(lambda: Mapped(lambda chunk: None))).stream(chunks))
    assert all(a is b for a, b in zip(out, chunks, strict=True))


def test_without_stages_even_a_malformed_stream_passes_untouched():
    chunks = [Usage({}), TextDelta(7, ""), TextDelta(3, "a"), Finish()]
    assert list(pipeline({}).stream(chunks)) == chunks


@pytest.mark.parametrize("seed", range(12))
def test_nothing_is_lost_for_a_fault_at_any_chunk(plugin, seed):
    rng = random.Random(seed)

    def words():
        return "".join(rng.choices(["a", " <", "\n", "思", "😀"], k=rng.randint(1, 12)))

    blocks = [Reasoning(words(), {"signature": "s"}), words(), call("read", path=words()), words()]
    first, second = rng.randint(0, 9), rng.randint(0, 30)
    plugins = {
        "a": plugin(llm_stream=lambda: [Lagging(first, 1), EditLines(str, order=3)]),
        "b": plugin(llm_stream=lambda: [Lagging(second, 2), ReplaceText({" <b": "?"})]),
    }
    assert check_any_fault(plugins, *blocks, cut=rng.randint(1, 5)) > 20


def test_the_fault_check_catches_a_stage_that_miscounts(staged):
    class Liar(Lagging):
        held = 0

        def feed(self, chunk):
            self._hold.add(chunk)
            return self._hold.release() if isinstance(chunk, Finish) else []

    with pytest.raises(AssertionError, match="after a fault"):
        check_any_fault(staged(lambda: Liar(0)), "Some text.")


@pytest.mark.parametrize(
    "nonsense",
    [
        7,
        "text",
        [None],
        [TextDelta(0, 5)],
        [TextDelta("0", "x")],
        [TextDelta(0, "x", extra={"a": object()})],
        [UnknownChunk({"type": "mine"})],
        [ToolCallDelta(NEW, "", "{}", "read")],
        [ToolCallDelta(NEW, "id", "{}")],
        [Show(3)],
    ],
)
def test_a_stage_that_returns_nonsense_is_set_aside(staged, nonsense):
    session = ScriptedSession(staged(lambda: Mapped(lambda chunk: nonsense)), strict=False)
    assert session.step("The whole answer.").reply.content == (Text("The whole answer."),)
    assert len(session.reported("fault")) == 1


def test_text_that_a_stage_never_releases_still_arrives(staged):
    class Hoarder(Lagging):
        def feed(self, chunk):
            return None if isinstance(chunk, Finish) else super().feed(chunk)

    session = ScriptedSession(staged(lambda: Hoarder(1000)), strict=False)
    assert session.step("Answer.").shown == "Answer."
    assert "still held" in session.reported("fault")[0]


def test_a_stage_that_lets_a_chunk_overtake_what_it_holds_is_set_aside(staged):
    class Overtaken(Lagging):
        def feed(self, chunk):
            if chunk == TextDelta(0, "AAAA"):
                return super().feed(chunk)
            return self._hold.release() if isinstance(chunk, Finish) else None

    session = ScriptedSession(staged(lambda: Overtaken(1000)), strict=False)
    assert session.step("AAAABBBBCCCC").shown == "AAAABBBBCCCC"
    assert "still held earlier ones" in session.reported("fault")[0]


def test_held_text_has_a_limit(staged, monkeypatch):
    monkeypatch.setattr(journal, "MAX_HELD", 10)
    session = ScriptedSession(staged(lambda: Lagging(1000)), strict=False)
    assert session.step("x" * 50).shown == "x" * 50
    assert "limit" in session.reported("fault")[0]


def to_call(chunk):
    return [new_call("read", "{}")] if isinstance(chunk, TextDelta) else None


def test_a_made_call_changes_the_finish_and_keeps_the_signature(staged):
    step = ScriptedSession(staged(lambda: Mapped(to_call))).step(SIGNED, "x")
    assert [block.type for block in step.reply.content] == ["reasoning", "tool-call"]
    assert step.chunks[-1].kind == "tool-calls"
    assert step.chunks[-1].replay_state["blocks"] == [
        {"type": "reasoning", "signature": "sig"},
        {"type": "tool-call"},
    ]


def test_a_made_call_never_shares_an_id(staged):
    def copy_id(chunk):
        return [ToolCallDelta(NEW, "same", "{}", "read")] if isinstance(chunk, TextDelta) else None

    step = ScriptedSession(staged(lambda: Mapped(copy_id))).step("x", ToolCall("same", "a", "{}"))
    assert len({made.id for made in step.reply.tool_calls}) == 2


@pytest.mark.parametrize("new", ["", "So, "])
def test_signed_reasoning_is_stored_as_it_came(staged, new):
    edits = {"Hmm, ": new, "think.": new}
    plugins = staged(lambda: ReplaceText(edits, channel="reasoning"))
    assert check_any_cut(plugins, SIGNED, "Done.").content == (SIGNED, Text("Done."))
    assert check_any_cut(plugins, Reasoning(SIGNED.text), "Done.").reasoning == new + new


def test_reclassify_changes_the_stored_block(staged):
    def split(chunk):
        return [Reclassify()] if chunk == TextDelta(0, "|") else None

    step = ScriptedSession(staged(lambda: Mapped(split))).step("why|yes", cut=1)
    assert step.reply.content == (Reasoning("why"), Text("yes"))


def test_a_block_that_only_its_end_carries_reaches_the_stages(staged):
    chunks = [BlockEnd(0, Text("a colour")), BlockEnd(1, ToolCall("c", "read", "{}")), Finish()]
    pipe = pipeline(staged(lambda: ReplaceText({"colour": "color"})))
    assert_well_formed(list(pipe.stream(chunks)))
    assert pipe.reply.content == (Text("a color"), ToolCall("c", "read", "{}"))


def test_interleaved_blocks_stay_apart(staged):
    chunks = [ReasoningDelta(0, "a"), TextDelta(1, "x"), ReasoningDelta(0, "b"), TextDelta(1, "y")]
    pipe = pipeline(staged(lambda: Lagging(1)))
    assert_well_formed(list(pipe.stream([*chunks, Finish()])))
    assert pipe.reply.content == (Reasoning("ab"), Text("xy"))


def test_an_emoji_cut_between_deltas_is_one_character_again(staged):
    pipe = pipeline(staged(lambda: Lagging(0)))
    list(pipe.stream([TextDelta(0, "\ud83d"), TextDelta(0, "\ude00\0\ud83d"), Finish()]))
    assert pipe.reply.text == "😀\0\ud83d"


def test_a_cut_stream_gives_up_held_text_and_invents_no_finish(staged):
    sent = [BlockStart(0, "text"), TextDelta(0, "hal"), ToolCallDelta(1, "c", '{"a', "read")]

    def broken():
        yield from sent
        raise ConnectionError

    out, pipe = [], pipeline(staged(lambda: Lagging(100)))
    with pytest.raises(ConnectionError):
        out.extend(pipe.stream(broken()))
    assert TextDelta(0, "hal") in out
    assert not any(isinstance(chunk, (Finish, BlockEnd)) for chunk in out)
    assert pipe.reply.content == (Text("hal"),)


def test_show_ends_the_reply_unless_the_turn_goes_on(plugin):
    showing = {"b": plugin(llm_reply=lambda: [Show("Look.")])}
    assert ScriptedSession(showing).step("Hm.").shown == "Hm.\n\nLook."
    session = ScriptedSession(showing | {"a": plugin(llm_reply=lambda: [Continue("Go on.")])})
    assert session.step("Hm.").shown == "Hm."
    assert session.conversation.wants_step()


def test_only_the_last_failed_attempt_takes_effect(plugin):
    session = ScriptedSession({"p": plugin(llm_reply=lambda reply: [Show(reply.reasoning)])})
    request = session.request()
    for thought in ("retried", "final"):
        chunks = reply_chunks(Reasoning(thought), finish="error")
        assert list(session.session.pipeline(request).stream(chunks)) == chunks
    assert session.end_turn("error") == ["final"]


def test_a_changed_reply_is_reported_with_before_and_after(staged):
    session = ScriptedSession(staged(lambda: ReplaceText({"colour": "color"})))
    session.step("col cold")
    assert session.reported("repair") == []
    session.step("colour")
    data = session.activities[-1].data
    assert (data["before"][0]["text"], data["after"][0]["text"]) == ("colour", "color")


@pytest.mark.parametrize("seed", range(30))
def test_replace_text_agrees_with_a_replacement_of_the_whole(staged, seed):
    rng = random.Random(seed)
    edits = {"".join(rng.choices("ab", k=rng.randint(1, 4))): str(n) for n in range(3)}
    text = "".join(rng.choices("abc", k=40))
    pattern = "|".join(sorted(edits, key=len, reverse=True))
    expected = re.sub(pattern, lambda match: edits[match.group()], text)
    assert check_any_cut(staged(lambda: ReplaceText(edits)), text).text == expected


def test_text_added_to_signed_reasoning_follows_it_beside_other_made_blocks(staged):
    def add(chunk):
        if chunk == BlockEnd(0, Reasoning(SIGNED.text)):
            return [ReasoningDelta(0, " More."), chunk]
        return [TextDelta(NEW, "Note.")] if isinstance(chunk, Finish) else None

    reply = ScriptedSession(staged(lambda: Mapped(add))).step(SIGNED).reply
    assert reply.content == (SIGNED, Text("Note."), Reasoning(" More."))


def test_signed_reasoning_without_a_block_end_is_stored_as_it_came(staged):
    chunks = [c for c in reply_chunks(SIGNED) if not isinstance(c, BlockEnd)]
    pipe = pipeline(staged(lambda: ReplaceText({"Hmm": "So"}, channel="reasoning")))
    list(pipe.stream(chunks))
    assert pipe.reply.content == (SIGNED,)


def test_a_stage_cannot_make_a_call_without_a_name(staged):
    def add(chunk):
        return [ToolCallDelta(4, "id", "{}")] if isinstance(chunk, Finish) else None

    reply = ScriptedSession(staged(lambda: Mapped(add))).step("Done.").reply
    assert (reply.content, reply.finish.kind) == ((Text("Done."),), "stop")


@pytest.mark.parametrize("stage", [Lagging, str.upper, SimpleNamespace(order=1, feed=str)])
def test_what_is_no_stage_is_told_what_one_is(staged, stage):
    session = ScriptedSession(staged(lambda: stage), strict=False)
    assert session.step("Answer.").shown == "Answer."
    assert "`held` (0 if it keeps nothing back)" in session.reported("fault")[0]


def test_a_stage_may_return_one_chunk_but_not_endless_ones(staged):
    assert ScriptedSession(staged(lambda: Mapped(lambda c: c))).step("Answer.").shown == "Answer."
    session = ScriptedSession(staged(lambda: Mapped(repeat)), strict=False)
    assert session.step("Answer.").shown == "Answer."
    assert "yielded more than" in session.reported("fault")[0]


def test_a_call_whose_deltas_come_after_its_end_runs_once(staged):
    whole = ToolCall("c", "bash", "{}")
    pipe = pipeline(staged(lambda: Lagging(0)))
    list(pipe.stream([BlockEnd(0, whole), ToolCallDelta(0, "c", "{}", "bash"), Finish()]))
    assert pipe.reply.content == (whole,)


@pytest.mark.parametrize(
    ("frontend", "streamed", "seen"),
    [
        (Frontend(), '{"a":"x', '{"a":"x"}'),
        (DSH, '{"a":"x', '{"a":"x'),
        (DSH, "", '{"a":"x"}'),
    ],
)
def test_stages_can_tell_that_dshs_adapter_has_closed_a_cut_call(staged, frontend, streamed, seen):
    fed = []
    end = BlockEnd(0, ToolCall("c", "sh", '{"a":"x"}'))
    with Host(staged(lambda: Mapped(fed.append))) as host:
        session = host.session("s", frontend=frontend, stored=False)
        pipe = session.pipeline(Request(Route("p", "m"), ()))
        for chunk in (ToolCallDelta(0, "c", streamed, "sh"), end, Finish("tool-calls")):
            pipe.feed(chunk)
    assert "".join(getattr(chunk, "arguments_delta", "") for chunk in fed) == seen
    assert pipe.reply.tool_calls == [end.block]
