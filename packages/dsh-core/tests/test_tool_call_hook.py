"""`tool_call`: what it sees, and what becomes of a call that it corrects or denies."""

import json

import pytest
from pydantic import BaseModel

from dsh_core import (
    BlockEnd,
    BlockStart,
    Deny,
    Finish,
    PluginSpec,
    Reasoning,
    Route,
    TextDelta,
    Tool,
    ToolCall,
    ToolCallDelta,
    new_call,
    replace,
)
from dsh_core.engine import Again, ClientCalls, Done
from dsh_core.testing import call, reply_chunks
from dsh_core.testing.streams import cuts


def deny_rm(call):
    return Deny("No.") if "rm" in call.arguments else None


def raises():
    raise RuntimeError("boom")


class MakesCalls:
    """Turns each text delta into a call of `bash`."""

    order = 100
    held = 0

    def feed(self, chunk):
        if isinstance(chunk, TextDelta):
            return [new_call("bash", json.dumps({"command": chunk.text}))]
        return None


class NoArguments(BaseModel):
    pass


@pytest.fixture
def begin(scripted):
    def begin(*plugins, strict=True):
        named = {f"p{number}": plugin for number, plugin in enumerate(plugins)}
        session = scripted(named, tools=["bash"], strict=strict)
        session.user("Go.")
        return session

    return begin


def streamed_arguments(chunks):
    return "".join(chunk.arguments_delta for chunk in chunks if isinstance(chunk, ToolCallDelta))


def results(request):
    return [(m.text, m.is_error) for m in request.messages if m.role == "tool"]


def feed(session, chunks):
    step = session.run.step(session.route, session.tools)
    shown = [out for chunk in chunks for out in step.feed(chunk)]
    outcome = step.finish()
    return [*shown, *outcome.chunks], outcome


def test_the_client_and_the_history_get_only_the_corrected_call_at_any_cut(plugin, begin):
    def correct(call):
        return replace(call, name="sh", arguments='{"command": "ls -l"}')

    for cut in cuts():
        session = begin(plugin(tool_call=correct))
        step = session.step("Before.", call("bash", command="ls"), "After.", cut=cut)
        assert streamed_arguments(step.chunks) == '{"command": "ls -l"}'
        assert [block.type for block in step.reply.content] == ["text", "tool-call", "text"]
        assert session.run.calls == step.outcome.calls
        assert [(c.name, c.arguments) for c in session.run.calls] == [
            ("sh", '{"command": "ls -l"}')
        ]


def test_a_correction_keeps_the_id_and_the_signatures(plugin, begin):
    session = begin(plugin(tool_call=lambda: ToolCall("other", "bash", '{"a": 1}')))
    thought = Reasoning("Hm.", {"signature": "s"})
    reply = session.step(thought, ToolCall("c1", "bash", "{}", {"thoughtSignature": "t"})).reply
    assert reply.content == (thought, ToolCall("c1", "bash", '{"a": 1}', {"thoughtSignature": "t"}))


def test_the_last_plugin_judges_the_call_as_the_others_left_it(plugin, begin):
    corrects = plugin(tool_call=lambda call: replace(call, arguments='{"command": "rm"}'))
    session = begin(corrects, plugin(tool_call=deny_rm))
    session.step(call("bash", command="ls"))
    assert results(session.request()) == [("No.", True)]


def test_no_later_plugin_can_undo_a_denial(plugin, begin):
    corrects = plugin(tool_call=lambda call: replace(call, arguments="{}"))
    session = begin(plugin(tool_call=deny_rm), corrects)
    assert isinstance(session.step(call("bash", command="rm")).outcome, Again)


def test_a_denied_call_reaches_the_model_and_never_the_client_at_any_cut(plugin, begin):
    for cut in cuts():
        session = begin(plugin(tool_call=deny_rm))
        step = session.step("Trying.", call("bash", command="rm"), cut=cut)
        assert isinstance(step.outcome, Again)
        assert (step.shown, streamed_arguments(step.chunks)) == ("Trying.", "")
        assert session.reported("deny") == ["bash: No."]
        request = session.request()
        assert request.messages[1].tool_calls[0].arguments == '{"command": "rm"}'
        assert results(request) == [("No.", True)]


@pytest.mark.parametrize("ids", ["abc", "aaa", "aab", ["", "", ""]], ids=str)
def test_of_parallel_calls_only_the_denied_one_is_kept_back(plugin, begin, ids):
    session = begin(plugin(tool_call=deny_rm))
    chunks = []
    for index, command in enumerate(["ls", "rm", "pwd"]):
        chunks += [
            BlockStart(index, "tool-call"),
            ToolCallDelta(index, ids[index], command, "bash"),
            BlockEnd(index, ToolCall(ids[index], "bash", command)),
        ]
    shown, outcome = feed(session, [*chunks, Finish("tool-calls")])
    assert streamed_arguments(shown) == "lspwd"
    assert [call.arguments for call in outcome.calls] == ["ls", "pwd"]
    assert session.run.calls == outcome.calls
    session.results("files", "/")
    assert sorted(results(session.request())) == [("/", False), ("No.", True), ("files", False)]


def test_calls_whose_deltas_alternate_are_judged_whole(plugin, begin):
    chunks = [
        ToolCallDelta(0, "a", "r", "bash"),
        ToolCallDelta(1, "b", "l", "bash"),
        ToolCallDelta(0, "a", "m"),
        ToolCallDelta(1, "b", "s"),
        Finish("tool-calls"),
    ]
    shown, outcome = feed(begin(plugin(tool_call=deny_rm)), chunks)
    assert streamed_arguments(shown) == "ls"
    assert [call.id for call in outcome.calls] == ["b"]


@pytest.mark.parametrize("streamed", [None, "", "r", "ls"])
def test_a_call_is_judged_as_its_end_has_it(plugin, begin, streamed):
    deltas = [] if streamed is None else [ToolCallDelta(0, "a", streamed, "bash")]
    end = BlockEnd(0, ToolCall("a", "bash", "rm"))
    chunks = [BlockStart(0, "tool-call"), *deltas, end, Finish("tool-calls")]
    shown, outcome = feed(begin(plugin(tool_call=deny_rm)), chunks)
    assert (shown, type(outcome)) == ([], Again)


def test_a_call_that_a_stage_made_is_judged_too(plugin, begin):
    session = begin(plugin(llm_stream=lambda: [MakesCalls()]), plugin(tool_call=deny_rm))
    step = session.step("lsrm", cut=2)
    assert streamed_arguments(step.chunks) == '{"command": "ls"}'
    session.results("files")
    assert sorted(results(session.request())) == [("No.", True), ("files", False)]


def test_a_denied_call_of_a_plugins_tool_does_not_run(plugin, begin):
    ran = []
    tool = Tool("mine", "", NoArguments, lambda ctx, arguments: ran.append(1) or "Ran.")
    session = begin(plugin(PluginSpec(tools=[tool])), plugin(tool_call=deny_rm))
    session.step(call("mine", command="rm"), call("mine"))
    assert results(session.request()) == [("No.", True), ("Ran.", False)]
    assert ran == [1]


@pytest.mark.parametrize("finish", ["max-tokens", "error", "aborted"])
def test_half_a_call_is_neither_judged_nor_released(plugin, begin, finish):
    seen = []
    session = begin(plugin(tool_call=lambda call: seen.append(call)))
    step = session.step("Text.", ToolCall("", "bash", '{"command": "r'), finish=finish)
    assert (seen, streamed_arguments(step.chunks), session.run.calls) == ([], "", [])
    assert step.shown == "Text."


def test_a_whole_call_in_a_cut_reply_is_judged_and_the_turn_ends(plugin, begin):
    session = begin(plugin(tool_call=deny_rm))
    step = session.step(call("bash", command="rm"), "And th", finish="max-tokens")
    assert isinstance(step.outcome, Done)
    assert (streamed_arguments(step.chunks), session.run.calls) == ("", [])


@pytest.mark.parametrize(
    ("spec", "size", "is_judged"),
    [
        (PluginSpec(max_call_chars=20), 20, True),
        (PluginSpec(max_call_chars=20), 21, False),
        (PluginSpec(max_call_chars=20, required=True), 21, True),
        (PluginSpec(), 5000, True),
    ],
)
def test_only_a_call_longer_than_plugins_need_to_see_streams(plugin, begin, spec, size, is_judged):
    seen = []
    session = begin(plugin(spec, tool_call=lambda call: seen.append(call.arguments)))
    step = session.run.step(session.route, session.tools)
    *chunks, finish = reply_chunks(ToolCall("", "bash", "x" * size))
    early = [out for chunk in chunks for out in step.feed(chunk)]
    late = [*step.feed(finish), *step.finish().chunks]
    assert streamed_arguments(late if is_judged else early) == "x" * size
    assert seen == ["x" * size] * is_judged


def test_one_plugins_limit_hides_no_call_from_another(plugin, begin):
    limited = plugin(PluginSpec(max_call_chars=5), tool_call=raises)
    session = begin(limited, plugin(tool_call=deny_rm))
    assert isinstance(session.step(call("bash", command="x" * 99 + "rm")).outcome, Again)


@pytest.mark.parametrize("commands", [["x" * 99, "rm"], ["rm", "x" * 99]])
def test_a_short_call_beside_a_long_one_is_still_judged(plugin, begin, commands):
    session = begin(plugin(PluginSpec(max_call_chars=30), tool_call=deny_rm))
    step = session.step(*(call("bash", command=command) for command in commands))
    assert streamed_arguments(step.chunks) == json.dumps({"command": "x" * 99})


@pytest.mark.parametrize(
    "answer",
    [
        raises,
        lambda: "No.",
        lambda: False,
        lambda: Deny(" "),
        lambda: ToolCall("", "", "{}"),
        lambda: ToolCall("", "bash", {"command": "ls"}),
    ],
)
def test_after_a_fault_of_an_optional_plugin_the_call_goes_on_unchanged(plugin, begin, answer):
    session = begin(plugin(tool_call=answer), strict=False)
    step = session.step(call("bash", command="rm"))
    assert isinstance(step.outcome, ClientCalls)
    assert streamed_arguments(step.chunks) == '{"command": "rm"}'
    assert "failed in tool_call" in session.reported("fault")[0]


def test_a_denial_stands_whatever_the_hook_yields_after_it(plugin, begin):
    def deny_and_correct(call):
        yield Deny("No.")
        yield replace(call, arguments="{}")

    session = begin(plugin(tool_call=deny_and_correct))
    assert isinstance(session.step(call("bash", command="rm")).outcome, Again)


def test_made_calls_carry_on_the_numbers_that_kimi_uses(plugin, begin):
    session = begin(plugin(llm_stream=lambda: [MakesCalls()]))
    session.route = Route("moonshot", "Kimi-K2")
    session.step(ToolCall("functions.bash:6", "bash", "{}"))
    session.results("done")
    made = session.step("lsdu", cut=2).reply.tool_calls
    assert [call.id for call in made] == ["functions.bash:7", "functions.bash:8"]


def test_made_calls_of_other_models_have_the_id_that_mistral_demands(plugin, begin):
    session = begin(plugin(llm_stream=lambda: [MakesCalls()]))
    (made,) = session.step("ls").reply.tool_calls
    assert (len(made.id), made.id.isalnum()) == (9, True)


def test_the_event_of_a_call_has_its_arguments_also_after_a_restart(plugin, begin):
    heard = []
    session = begin(plugin(session_event=lambda event: heard.append((event.type, {**event.data}))))
    session.step(ToolCall("same", "bash", '{"n": 1}'), ToolCall("other", "bash", '{"n": 2}'))
    session.restart()
    stored = [(event.type, event.data) for event in session.run.history.events]
    for events in (heard, stored):
        arguments = [data["arguments"] for kind, data in events if kind == "tool/call"]
        assert arguments == ['{"n": 1}', '{"n": 2}']


def test_a_plugins_stage_and_its_judgement_both_keep_their_state(plugin, begin):
    def note_stream(ctx):
        ctx.state["streamed"] = True
        ctx.records.append("seen", "stream")

    def note_call(ctx):
        ctx.state["judged"] = True
        ctx.records.append("seen", "call")

    kept = []
    notes = plugin(
        llm_stream=note_stream,
        tool_call=note_call,
        llm_reply=lambda ctx: kept.extend([ctx.state, ctx.records.read("seen")]),
    )
    begin(notes).step(call("bash"))
    assert kept == [{"streamed": True, "judged": True}, ["stream", "call"]]
