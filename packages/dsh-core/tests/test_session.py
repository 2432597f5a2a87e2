import gc
import os
import sqlite3
import stat
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat

import pytest
from pydantic import BaseModel

from dsh_core import (
    Continue,
    Conversation,
    Host,
    Inject,
    Message,
    PluginSpec,
    Reasoning,
    Route,
    Tool,
    ToolError,
    replace,
)
from dsh_core.engine import Run
from dsh_core.runtime.plugins.inbox import MAX_CONTINUATIONS
from dsh_core.runtime.sessions.live import LIVE_SESSIONS
from dsh_core.runtime.sessions.session import Session
from dsh_core.testing import call

ROUTE = Route("p", "m")
HOOKS = [
    "agent_pre_step",
    "llm_request",
    "llm_stream",
    "llm_reply",
    "session_event",
    "compaction_summary",
]


@dataclass
class Count:
    steps: int = 0
    note: str = ""


class Number(BaseModel):
    n: int = 0


def count(ctx):
    ctx.state.steps += 1
    ctx.records.append("seen", ctx.state.steps)


def tell(ctx, arguments):
    if arguments.n < 0:
        raise ToolError("no negatives")
    return f"{ctx.state.steps} {list(ctx.records.read('seen'))}"


@pytest.fixture
def counting(plugin):
    def make(pre_step=count, **spec):
        tools = [Tool("tell", "", Number, tell)]
        return {"p": plugin(PluginSpec(state=Count, tools=tools, **spec), agent_pre_step=pre_step)}

    return make


def raises():
    raise RuntimeError("boom")


def exits():
    raise SystemExit(1)


def raises_the_unspeakable():
    raise type("Mute", (ToolError,), {"__str__": None})


def changes_the_history(ctx):
    ctx.session.messages.clear()


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize(
    "behaviour",
    [
        *(raises, exits, raises_the_unspeakable, changes_the_history),
        *(lambda: 7, lambda: ["x"], lambda: Inject(1), lambda: repeat(Inject(""))),
    ],
)
def test_a_failing_hook_never_breaks_the_turn(plugin, scripted, hook, behaviour):
    takes_context = behaviour is changes_the_history
    bad = plugin(**{hook: lambda ctx: behaviour(ctx) if takes_context else behaviour()})
    good = plugin(agent_pre_step=lambda: [Inject("hello")])
    session = scripted({"bad": bad, "good": good}, strict=False)
    session.user("Go.")
    session.compact("Summary.")
    step = session.step("Answer.")
    assert [message.text for message in step.request.messages] == ["Summary.", "hello"]
    assert step.shown == "Answer."
    assert f"failed in {hook}" in session.reported("fault")[0]


def test_three_faults_switch_a_plugin_off_and_none_commits(counting, scripted):
    def fail_after_first(ctx):
        count(ctx)
        yield Inject(f"step {ctx.state.steps}")
        if ctx.state.steps > 1:
            raises()

    session = scripted(counting(fail_after_first), strict=False)
    for _ in range(6):
        session.step("x")
    assert len(session.reported("fault")) == 3
    assert session.reported("inject") == ["step 1"]
    session.restart()
    assert session.tool("tell") == "1 [1]"


def test_state_events_and_waiting_effects_survive_a_restart(plugin, scripted):
    odd = "\ud83d \0 😀"

    def on_reply(ctx):
        ctx.state.note += odd
        return [Inject(ctx.state.note)]

    session = scripted({"p": plugin(PluginSpec(state=Count), llm_reply=on_reply)})
    session.user(odd)
    session.step(Reasoning(odd, {"signature": "s"}), call("read", path="a"))
    session.results(odd)
    before = session.session.history.messages
    session.restart()
    assert session.session.history.messages[0] == before[0]
    assert [m.content for m in session.session.history.messages] == [m.content for m in before]
    assert session.step("x").request.messages[-1].text == odd
    assert session.request().messages[-1].text == odd + odd


def test_an_injection_made_once_returns_after_a_compaction(plugin, scripted):
    session = scripted({"p": plugin(agent_pre_step=lambda: [Inject("rule", once=True)])})
    session.step("a")
    session.restart()
    session.step("b")
    assert session.reported("inject") == ["rule"]
    session.compact("Summary.")
    assert [message.text for message in session.request().messages] == ["Summary.", "rule"]


def test_continuations_are_capped_per_turn(plugin, scripted):
    session = scripted({"p": plugin(llm_reply=lambda: [Continue("More.")])})
    for _ in range(2):
        session.user("Go.")
        steps = 0
        while steps < 50 and (steps == 0 or session.conversation.wants_step()):
            session.step("x")
            steps += 1
        assert steps == MAX_CONTINUATIONS + 1
        session.end_turn()


@pytest.mark.parametrize(
    "edit",
    [
        lambda ms: ms[:2],
        lambda ms: [ms[0], *ms],
        lambda ms: [],
        lambda ms: [*ms[:2], replace(ms[2], tool_call_id="other")],
        lambda ms: [ms[0], replace(ms[1], content=ms[1].content[:1]), ms[2]],
        lambda ms: [replace(ms[0], content=()), *ms[1:]],
        lambda ms: [ms[0].with_text(5), *ms[1:]],
        lambda ms: [
            ms[0],
            replace(ms[1], content=(replace(ms[1].content[0], text="!"), ms[1].content[1])),
            ms[2],
        ],
    ],
)
def test_a_rewrite_that_a_provider_would_reject_is_refused(plugin, scripted, edit):
    def rewrite(request):
        return replace(request, messages=edit(request.messages)) if request.messages[1:] else None

    session = scripted({"p": plugin(llm_request=rewrite)}, strict=False)
    session.user("Go.")
    session.step(Reasoning("t", {"signature": "s"}), call("read"))
    session.results("text")
    assert list(session.request().messages) == session.session.history.messages
    assert len(session.reported("fault")) == 1


def test_a_rewrite_leaves_the_log_alone_and_is_measured(plugin, scripted):
    def shorten(request):
        return replace(request, messages=[m.with_text("ab") for m in request.messages])

    session = scripted({"p": plugin(llm_request=shorten)})
    session.user("0123456789")
    session.step("ab")
    assert session.request().messages[0].text == "ab"
    assert session.activities[-1].data == {
        "sent": 4,
        "cached": 2,
        "plain": 12,
        "plainCached": 10,
        "added": 0,
    }
    session.restart()
    history = session.session.history
    assert history.messages[0].text == "0123456789"
    assert history.shortened == {history.messages[0].id}


def test_tools_explain_what_went_wrong(counting, scripted):
    session = scripted(counting()).session
    assert session.call_tool("tell", '{"n": -1}') == ("no negatives", True)
    assert "n: Input should be a valid integer" in session.call_tool("tell", {"n": "x"}).text
    assert "not valid JSON" in session.call_tool("tell", '{"n"').text
    assert "did you mean tell?" in session.call_tool("tel", {}).text
    assert session.call_tool("tell", "") == ("0 []", False)


def test_the_tool_of_a_disabled_plugin_is_neither_offered_nor_run(counting, scripted):
    session = scripted(counting(), tools=["read"], settings={"p": {"enabled": False}})
    session.user("Go.")
    assert not session.step(call("tell")).request.offers("tell")
    assert session.request().messages[-1].text == "p is off: enabled is false"


def test_the_tool_of_a_plugin_that_faults_switched_off_is_not_run(counting, scripted):
    session = scripted(counting(raises), tools=["read"], strict=False)
    session.user("Go.")
    for _ in range(3):
        session.step(call("tell"))
    results = [message.text for message in session.request().messages if message.role == "tool"]
    assert results[:2] == ["0 []", "0 []"]
    assert results[2].startswith("p is off: failed in agent_pre_step")


def test_a_fork_shares_only_what_came_before_its_mark(counting, dsh_home):
    def say(session, text):
        conversation = Conversation(session)
        conversation.add(Message.of("user", text))
        conversation.begin_step(ROUTE)

    with Host(counting()) as host:
        first = host.session("first")
        say(first, "shared")
        mark = first.snapshot()
        say(first, "first only")
        say(first, "first only")
        say(host.fork(mark, "second"), "second only")
    with Host(counting()) as host:
        second = host.find_session("second")
        assert [message.text for message in second.history.messages] == ["shared", "second only"]
        assert second.call_tool("tell", {}).text == "2 [1, 2]"
        assert host.find_session("first").call_tool("tell", {}).text == "3 [1, 2, 3]"


def test_a_running_host_sees_what_another_process_saved(counting, dsh_home):
    with Host(counting()) as running, Host(counting()) as other:
        for host in (running, other, running):
            session = host.session("s")
            session.begin_step(ROUTE)
            session.save()
        assert session.call_tool("tell", {}).text == "3 [1, 2, 3]"


def test_older_data_is_upgraded_and_newer_data_left_alone(counting, dsh_home):
    def run(plugins):
        with Host(plugins) as host:
            session = host.session("s")
            session.begin_step(ROUTE)
            return session.call_tool("tell", {}).text

    def upgrade(version, kind, value):
        return {"steps": value["steps"] * 10} if kind == "state" else value * 10

    assert run(counting()) == "1 [1]"
    assert run(counting(format_version=2, upgrade=upgrade)) == "11 [10, 11]"
    assert "newer release" in run(counting())
    assert run(counting(format_version=2, upgrade=upgrade)) == "12 [10, 11, 12]"


def test_a_host_does_not_grow_with_finished_sessions(counting, dsh_home):
    def alive():
        gc.collect()
        return sum(isinstance(thing, Session) for thing in gc.get_objects())

    before = alive()
    with Host(counting()) as host:
        for number in range(LIVE_SESSIONS * 3):
            Run(host, host.session(f"s{number}")).step(ROUTE)
        assert alive() - before <= LIVE_SESSIONS
        assert host.session("s0").call_tool("tell", {}).text == "1 [1]"


def test_an_unstored_session_leaves_nothing(plugin, dsh_home):
    def archive(ctx):
        yield Inject(ctx.files.read(ctx.files.write("archive", "a.txt", "kept")))

    with Host({"p": plugin(agent_pre_step=archive)}, strict=True) as host:
        assert Run(host, host.session(stored=False)).step(ROUTE).request.messages[0].text == "kept"
    assert not dsh_home.exists()


@pytest.mark.skipif(os.name != "posix", reason="POSIX modes")
def test_the_store_is_private(counting, scripted):
    session = scripted(counting())
    session.step("x")
    paths = [session.home, *session.home.iterdir()]
    assert len(paths) > 2
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_closing_a_host_saves_sessions_that_nothing_else_holds(dsh_home):
    with Host({}) as host:
        Conversation(host.session("s")).add(Message.of("user", "kept"))
    with Host({}) as host:
        assert host.find_session("s").history.messages[0].text == "kept"


def test_a_plugins_tools_count_against_what_it_saves(counting, scripted):
    session = scripted(counting(), tools=["read"])
    session.step("")
    session.request()
    first, second = (activity.data for activity in session.activities)
    assert first["sent"] - first["plain"] == first["added"] > len("tell")
    assert (first["cached"], second["cached"]) == (0, first["sent"])


def test_a_tool_error_that_cannot_be_printed_is_still_a_result(plugin, scripted):
    tool = Tool("t", "", Number, lambda ctx, arguments: raises_the_unspeakable())
    assert scripted({"p": plugin(PluginSpec(tools=[tool]))}).tool("t") == "Mute"


@pytest.mark.parametrize(
    "spoil",
    [lambda ctx: setattr(ctx.state, "steps", "many"), lambda ctx: ctx.records.append(".file", 1)],
)
def test_what_could_not_be_read_again_is_not_stored(counting, scripted, spoil):
    session = scripted(counting(lambda ctx: spoil(ctx)), strict=False)
    session.step("x")
    session.restart()
    assert (len(session.reported("fault")), session.tool("tell")) == (1, "0 []")


@pytest.mark.parametrize("reopened", [False, True])
def test_an_evicted_session_loses_nothing(dsh_home, reopened):
    with Host({}) as host:
        Conversation(host.session("idle")).add(Message.of("user", "unsaved"))
        for number in range(LIVE_SESSIONS):
            host.session(f"s{number}")
        if reopened:
            assert host.session("idle").history.messages[0].text == "unsaved"
    with Host({}) as host:
        assert host.find_session("idle").history.messages[0].text == "unsaved"


@pytest.mark.parametrize("base_is_saved", [False, True])
def test_a_fork_shares_only_rows_that_the_store_has(counting, dsh_home, base_is_saved):
    with Host(counting()) as killed, Host(counting()) as later:
        base = killed.session("base")
        Run(killed, base).step(ROUTE)
        Conversation(base).add(Message.of("user", "late"))
        base.begin_step(ROUTE)
        if base_is_saved:
            base.save()
        killed.fork(base.snapshot(), "fork").save()
        fork = later.read_only_copy("fork")
        assert [message.text for message in fork.history.messages] == ["late"]
        assert fork.call_tool("tell", {}).text == "2 [1, 2]"
        assert bool(fork.info.base) == base_is_saved


def test_a_store_that_a_newer_release_converts_meanwhile_is_left_alone(counting, scripted):
    session = scripted(counting())
    session.step("x")
    with closing(sqlite3.connect(session.host.store.path)) as newer:
        newer.execute("PRAGMA user_version = 99")
        before = list(newer.iterdump())
        assert session.step("Answer.").shown == "Answer."
        assert list(newer.iterdump()) == before
    assert "newer release" in session.reported("warning")[0]
