import gc
import os
import stat
from dataclasses import dataclass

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
from dsh_core.runtime.host import LIVE_SESSIONS
from dsh_core.runtime.inbox import MAX_CONTINUATIONS
from dsh_core.runtime.session import Session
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


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("behaviour", [raises, exits, lambda: 7, lambda: ["x"], lambda: Inject(1)])
def test_a_failing_hook_never_breaks_the_turn(plugin, scripted, hook, behaviour):
    bad = plugin(**{hook: lambda: behaviour()})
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
        lambda ms: ms[1:],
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


def test_a_fork_shares_only_what_came_before_its_mark(counting, dsh_home):
    def say(session, text):
        conversation = Conversation(session)
        conversation.add(Message.of("user", text))
        conversation.request(ROUTE)

    with Host(counting()) as host:
        first = host.session("first")
        say(first, "shared")
        mark = first.mark()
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
            Conversation(host.session(f"s{number}")).request(ROUTE)
        assert alive() - before <= LIVE_SESSIONS
        assert host.session("s0").call_tool("tell", {}).text == "1 [1]"


def test_an_unstored_session_leaves_nothing(plugin, dsh_home):
    def archive(ctx):
        yield Inject(ctx.files.read(ctx.files.write("archive", "a.txt", "kept")))

    with Host({"p": plugin(agent_pre_step=archive)}, strict=True) as host:
        assert Conversation(host.session(stored=False)).request(ROUTE).messages[0].text == "kept"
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
