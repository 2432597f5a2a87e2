"""reasoning-summary beside the other plugins, in process and in stock DSH."""

import json

import pytest

from dsh_core import Reasoning, ToolSchema
from dsh_core.testing import call, check_any_cut, check_any_fault
from dsh_core.testing.dsh import StockDsh
from dsh_core.testing.provider import ScriptedProvider

NOTE = "Read a.py; next b.py."
TAG = f"<summary>{NOTE}</summary>"
LEAKED = '<tool_call>\n{"name": "read", "arguments": {"file_path": "b.py"}}\n</tool_call>'
READ = ToolSchema("read", {"type": "object", "properties": {"file_path": {"type": "string"}}})
THOUGHT = "Cause by cause. " * 60 + "So the lock is stale."
EVERY_ROUTE = [{"provider": "*", "model": "*"}]

pytestmark = pytest.mark.usefixtures("dsh_home")


def options(**thinking_guard):
    summary = {"models": EVERY_ROUTE, "warmup": False}
    settings = {"reasoning-summary": summary, "thinking-guard": thinking_guard}
    return {"settings": settings, "tools": [READ]}


def relay_after(session, *blocks):
    session.user("Go.")
    reply = session.step(*blocks).reply
    session.results("contents")
    return reply, session.request().messages[-1].text


@pytest.mark.parametrize("between", ["", "\n\n", "\nLooking at b.\n"])
def test_a_summary_before_a_restored_call(scripted, between):
    reply, relay = relay_after(scripted(**options()), TAG + between + LEAKED)
    assert (reply.text.strip(), reply.finish.kind) == (between.strip(), "tool-calls")
    assert relay.startswith(f"[Action summary]\n{NOTE}\n")
    assert "summary>" not in check_any_cut(None, TAG + between + LEAKED, **options()).text


def test_a_long_restored_call_does_not_push_the_tag_out(scripted):
    reply, relay = relay_after(scripted(**options()), TAG + LEAKED.replace("b.py", "b" * 9000))
    assert (reply.text, NOTE in relay) == ("", True)


def test_two_summaries_with_restored_calls_are_no_spin(scripted):
    session = scripted(**options())
    session.user("Go.")
    reply = session.step(TAG + LEAKED + TAG + LEAKED.replace("b.py", "c.py")).reply
    assert (reply.text.strip(), len(reply.tool_calls)) == ("", 2)
    assert not session.conversation.wants_step()


@pytest.mark.parametrize("asked", [LEAKED, call("read", file_path="b.py")])
def test_wrap_thinking_moves_the_prose_and_not_the_summary(scripted, asked):
    session = scripted(**options(wrapThinking=True, seamRepair=True))
    reply, relay = relay_after(session, f"Let me look at b.\n{TAG}\n", asked)
    assert (reply.text.strip(), reply.reasoning.strip()) == ("", "Let me look at b.")
    assert relay.startswith(f"[Action summary]\n{NOTE}\n")


@pytest.mark.parametrize("thought", [f"<think>{TAG}{TAG}</think>", f"Hm. {TAG}\n</think>\n"])
def test_a_summary_in_leaked_thinking_is_missing(scripted, thought):
    reply, relay = relay_after(scripted(**options()), thought, call("read", file_path="b.py"))
    assert NOTE in reply.reasoning
    assert relay.startswith("[Action summary: missing]")


def test_leaked_thinking_alone_is_continued(scripted):
    session = scripted(**options())
    session.user("Go.")
    session.step(f"<think>{THOUGHT}</think>")
    assert session.conversation.wants_step()


def test_a_fault_in_any_plugin_loses_nothing():
    blocks = Reasoning("Hm."), f"Before. {TAG} After.\n{LEAKED}"
    check_any_fault(None, *blocks, keeps=["Hm.", "Before.", "After."], cut=16, **options())


def test_continuation_goes_before_the_rescue(scripted):
    session = scripted(**options())
    session.user("Why?")
    shown = [session.step(Reasoning(THOUGHT)).shown for _ in range(6)]
    assert shown[:5] == [""] * 5
    assert "So the lock is stale." in shown[5]
    assert not session.conversation.wants_step()


def test_in_stock_dsh_the_warm_up_survives_a_restart_and_a_spin_is_answered(tmp_path):
    read = call("read", file_path="b.py")
    replies = [read, "Read.", TAG + LEAKED, TAG + TAG, "Done."]
    settings = {"reasoning-summary": {"models": EVERY_ROUTE}}
    with ScriptedProvider(replies) as model, StockDsh(tmp_path, model, settings=settings) as dsh:
        (dsh.cwd / "b.py").write_text("print(1)")
        dsh.run("Read it.")
        dsh.stop()
        assert dsh.run("Again.").text == "Done."
        last = json.dumps(model.steps[-1].body["messages"])
    assert f"[Action summary]\\n{NOTE}" in last
    assert "[No tool call received]" in last
    assert last.count("Your reasoning may not be available") == 1
