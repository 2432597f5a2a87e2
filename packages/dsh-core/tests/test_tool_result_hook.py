"""`tool_result`: the edit is all that the model, other plugins and the store ever get."""

import pytest
from pydantic import BaseModel

from dsh_core import Message, Opaque, PluginSpec, Text, Tool, ToolCall, replace
from dsh_core.testing import call
from dsh_core.testing.stored import stored_bytes

SECRET = "hunter2hunter2"


def redact(result):
    return result.text.replace(SECRET, "[gone]")


class NoArguments(BaseModel):
    pass


@pytest.fixture
def begin(scripted):
    def begin(*plugins, strict=True):
        named = {f"p{number}": plugin for number, plugin in enumerate(plugins)}
        session = scripted(named, tools=["read"], strict=strict)
        session.user("Go.")
        return session

    return begin


def everything_stored(session):
    session.restart()
    files = stored_bytes(session.home)
    return files + repr(session.run.history.events).encode()  # Long events are compressed.


def test_it_runs_once_and_the_edit_outlives_a_restart_and_the_plugin(plugin, begin):
    seen = []
    session = begin(plugin(tool_result=lambda result: seen.append(1) or redact(result)))
    session.step(call("read"))
    session.results(f"key={SECRET}")
    assert session.step("Done.").request.messages[-1].text == "key=[gone]"
    session.restart()
    assert session.request().messages[2].text == "key=[gone]"
    assert seen == [1]
    stored = everything_stored(session)
    assert b"key=[gone]" in stored
    assert SECRET.encode() not in stored


def test_other_plugins_get_only_the_edit(plugin, begin):
    seen = []
    spy = plugin(
        tool_result=lambda result: seen.append(result),
        session_event=lambda event: seen.append(event),
        llm_request=lambda ctx, request: seen.append((request, ctx.session.events)),
    )
    session = begin(plugin(tool_result=redact), spy)
    session.step(call("read"))
    session.results(SECRET)
    session.request()
    assert "[gone]" in repr(seen)
    assert SECRET not in repr(seen)


@pytest.mark.parametrize("ids", ["ab", "aa"])
def test_each_result_comes_with_its_own_call(plugin, begin, ids):
    session = begin(plugin(tool_result=lambda call, result: f"{call.arguments}: {result.text}"))
    calls = (ToolCall(ids[0], "read", "first"), ToolCall(ids[1], "read", "second"))
    session.run.add(Message(calls, role="assistant"))
    session.results("one", "two")
    assert [m.text for m in session.request().messages[-2:]] == ["first: one", "second: two"]


def test_the_result_of_a_plugins_tool_is_edited_too(plugin, begin):
    tool = Tool("mine", "", NoArguments, lambda ctx, arguments: SECRET)
    session = begin(plugin(PluginSpec(tools=[tool])), plugin(tool_result=redact))
    session.step(call("mine"))
    assert session.request().messages[-1].text == "[gone]"


def test_a_result_from_before_the_plugin_was_there_is_edited(plugin, begin):
    session = begin(plugin(tool_result=redact))
    session.run.add(Message((ToolCall("a", "read", "{}"),), role="assistant"), past=True)
    session.run.add(Message.of("tool", SECRET, tool_call_id="a"), past=True)
    assert session.request().messages[-1].text == "[gone]"


def test_a_text_keeps_an_image_and_a_message_can_drop_it(plugin, begin):
    def edit(result):
        if result.text == "keep":
            return "kept"
        return replace(result, content=(Text("dropped"),), is_error=True)

    session = begin(plugin(tool_result=edit))
    session.step(call("read"), call("read"))
    for asked, text in zip(session.run.calls, ["keep", "drop"], strict=True):
        session.run.add(Message((Text(text), Opaque("image")), role="tool", tool_call_id=asked.id))
    kept, dropped = session.request().messages[-2:]
    assert kept.content == (Text("kept"), Opaque("image"))
    assert (dropped.content, dropped.is_error) == ((Text("dropped"),), True)


def test_an_empty_text_is_an_edit(plugin, begin):
    session = begin(plugin(tool_result=lambda: ""))
    session.step(call("read"))
    session.results(SECRET)
    assert session.request().messages[-1].text == ""


@pytest.mark.parametrize(
    "edit",
    [
        lambda result: 1 / 0,
        lambda result: b"bytes",
        lambda result: Message.of("user", "x"),
        lambda result: replace(result, tool_call_id="other"),
        lambda result: replace(result, content=()),
        lambda result: replace(result, content=("no block",)),
    ],
)
@pytest.mark.parametrize("required", [False, True])
def test_after_a_fault_only_a_required_plugins_result_is_withheld(plugin, begin, edit, required):
    session = begin(plugin(PluginSpec(required=required), tool_result=edit), strict=False)
    session.step(call("read"))
    session.results(SECRET)
    assert "failed in tool_result" in session.reported("fault")[0]
    result = session.run.history.messages[-1]
    assert ("withheld" if required else SECRET) in result.text
    assert result.is_error == required


def test_an_error_that_quotes_a_withheld_result_is_not_stored(plugin, begin, caplog):
    faulty = plugin(PluginSpec(required=True), tool_result=lambda result: int(result.text))
    session = begin(faulty, strict=False)
    session.step(call("read"))
    session.results(SECRET)
    assert SECRET not in session.end_turn()[0] + caplog.text
    stored = everything_stored(session)
    assert b"failed in tool_result: ValueError" in stored
    assert SECRET.encode() not in stored
