"""Each thing that a plugin can do, in stock DSH. Every session must still load afterwards."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_core import Host, Reasoning, ToolCall
from dsh_core.runtime.plugins.inbox import MAX_CONTINUATIONS
from dsh_core.storage.overrides import scope_of
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

HOOKS = ["agent_pre_step", "llm_request", "llm_stream", "llm_reply", "session_event", "tool"]
WRONG_STAGES = [
    "same-ids",
    "no-ids",
    "no-names",
    "not-json",
    "twin-calls",
    "huge-index",
    "own-type",
    "own-fields",
    "stray-blocks",
    "early-finish",
]


@pytest.fixture(scope="module")
def dsh(rig):
    with rig(compacts=True) as dsh:
        (dsh.cwd / "a.txt").write_text("the text of a")
        lines = (f"line {number} of a log that is read again and again" for number in range(130))
        (dsh.cwd / "log.txt").write_text("\n".join(lines))
        (dsh.cwd / "msgspec.py").write_text("raise SystemExit('the project was imported')")
        yield dsh
        dsh.assert_loadable()


def echo(text):
    return call("puppet_echo", text=text)


def results(turn):
    return [data["message"]["content"][0]["text"] for data in turn.data("tool/result")]


def from_plugin(turn):
    messages = turn.data("user/message")
    return [m["content"][0]["text"] for m in messages if m["source"]["kind"] == "plugin:puppet"]


def switch_off(dsh, session):
    with Host({}, home=dsh.home) as host:
        host.store.overrides.write(scope_of(session=session), "puppet", {"enabled": False})


def test_a_stage_edits_the_stored_reply_and_signed_reasoning_keeps_its_signature(dsh):
    thought = Reasoning("A cat?", replay={"signature": "signed"})
    assert dsh.play("edit", [thought, "My cat is a cat."]).text == "My dog is a dog."
    dsh.play("edit", "Yes.")
    assert "A cat?" in dsh.sent("edit")
    if dsh.signs:
        assert '"thinking": "A cat?", "signature": "signed"' in dsh.sent("edit")


def test_a_plugin_hears_each_event_once_and_in_order(dsh):
    turn = dsh.play("events", echo("x"), "Done.", prompt="Listen.")
    heard = [(activity.data["at"], activity.text) for activity in dsh.saved("events", "event")]
    logged = [(event["seq"], event["type"]) for event in turn.events]
    if "system/message" not in dict(logged).values():  # The oldest logs have it in the header.
        logged = [(seq, kind.replace("request/header", "system/message")) for seq, kind in logged]
    assert heard[-len(logged) :] == logged
    first, second = dsh.activities("events", "step")
    assert (first.text, first.data["incoming"][0]) == (
        "deepseek-official/deepseek-flash",
        "Listen.",
    )
    assert second.data == {"step": 2, "incoming": []}


def test_an_injected_message_is_logged_once(dsh):
    turn = dsh.play("inject", echo("x"), "Done.")
    assert from_plugin(turn) == ["A standing note."]
    assert "A standing note." in dsh.sent("inject", 0)


def test_a_rewrite_reaches_the_provider_and_not_the_log(dsh):
    turn = dsh.play("shorten", echo("one"), echo("two"), echo("three"), "Done.")
    assert results(turn) == ["shorten one", "shorten two", "shorten three"]
    assert [dsh.sent("shorten", step).count("[short]") for step in range(4)] == [0, 0, 1, 2]
    assert "shorten three" in dsh.sent("shorten")

    switch_off(dsh, "shorten")
    assert dsh.play("shorten", "A cat.").text == "A cat."
    assert "[short]" not in dsh.sent("shorten")


def test_a_plugin_continues_a_turn(dsh):
    turn = dsh.play("inject+continue", Reasoning("Hm."), "The answer.")
    assert (turn.text, turn.finish) == ("The answer.", "completed")
    assert from_plugin(turn) == ["A standing note.", "Go on."]


def test_continuing_has_a_limit(dsh):
    assert dsh.play("continue+always").finish == "completed"
    assert len(dsh.requests("continue+always")) == MAX_CONTINUATIONS + 1


def test_a_tool_runs_and_refuses_wrong_arguments(dsh):
    turn = dsh.play("tools", [echo("hi"), call("puppet_echo", text=3)], "Done.")
    assert results(turn)[0] == "tools hi"
    assert "wrong arguments for puppet_echo" in results(turn)[1]
    assert [data["message"]["isError"] for data in turn.data("tool/result")] == [False, True]


def test_dsh_keeps_its_own_tool_when_a_plugin_takes_the_name(dsh):
    turn = dsh.play("clash", call("read", file_path="a.txt"), "Done.")
    assert "the text of a" in results(turn)[0]
    assert {"write", "edit", "puppet_echo"} <= dsh.offered("clash").keys()
    assert "run_code" not in dsh.offered("clash")
    assert "the tool read is not offered" in dsh.saved("clash", "warning")[0].text


def delegate(dsh, parent, tool):
    """Returns the subagent's session, once it has ended."""
    dsh.scripts["*"].append("I saw a cat.")
    before = len(dsh.model.steps)
    dsh.play(parent, call(tool, description="Look", prompt="Look."), "Waiting.", "Done.")
    dsh.until(lambda: "I saw a" in dsh.sent(parent))
    (child,) = {request.session for request in dsh.model.steps[before:]} - {parent}
    return child


def test_a_subagent_is_served_and_inherits_its_parents_settings(dsh):
    switch_off(dsh, "parent-off")
    for parent, word in (("parent", "dog"), ("parent-off", "cat")):
        child = delegate(dsh, parent, "subagent")
        assert f"I saw a {word}." in dsh.sent(parent)
        assert ("puppet_echo" in dsh.offered(child)) == (word == "dog")
        assert "read" in dsh.offered(child)


def test_a_forked_subagent_sees_the_history_but_hears_only_new_events(dsh):
    dsh.play("forker", "Noted.", prompt="Remember the lock.")
    child = delegate(dsh, "forker", "subagent_fork")
    assert "I saw a dog." in dsh.sent("forker")
    assert "Remember the lock." in dsh.saved(child, "asked")[0].data["texts"]
    assert [activity.text for activity in dsh.saved(child, "event")].count("turn/end") == 1


def test_sessions_at_once_do_not_mix_and_idle_ones_come_back(dsh):
    sessions = [f"shorten+{number}" for number in range(11)]
    together = threading.Barrier(len(sessions))

    def play(session):
        together.wait()
        answer = Answer([f"{session} has a cat. " * 5], delay=0.005)
        return dsh.play(session, echo("first"), answer).text

    with ThreadPoolExecutor(len(sessions)) as pool:
        assert list(pool.map(play, sessions)) == [f"{id} has a dog. " * 5 for id in sessions]
    for session in sessions:  # More than the child keeps in memory.
        assert dsh.play(session, "Still a cat.").text == "Still a dog."
        assert dsh.sent(session).count("[short]") == 1


def test_a_slow_tool_holds_up_only_its_own_session(dsh):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(dsh.play, "slow", [echo("slow"), echo("next")], "A cat.")
        try:
            dsh.pid("running")
            assert results(dsh.play("quick", echo("x"), "Done.")) == ["quick x"]
            assert not slow.done()
        finally:
            (dsh.home / "go-on").touch()
    assert (results(slow.result()), slow.result().text) == (["slow slow", "slow next"], "A dog.")


def test_a_compaction_is_rewritten_not_streamed_and_answered_in_the_same_step(dsh):
    dsh.model.summaries[0] = "About a cat."
    steps = [Answer([f"Step {n}. " + "word " * 2000, echo(str(n))], cut=None) for n in range(10)]
    turn = dsh.play("shorten+compact", *steps, "Done.")
    assert turn.data("compaction/summary")[0]["summary"][0]["text"] == "About a cat."
    asked = next(request for request in dsh.model.requests if request.purpose == "compaction")
    assert b"[short]" in asked.raw
    following = dsh.model.requests[dsh.model.requests.index(asked) + 1].raw.decode()
    assert from_plugin(turn)[0].endswith(": About a cat.")
    assert from_plugin(turn)[0] in following
    assert "Step 0." not in following


@pytest.mark.parametrize(("session", "compacts"), [("shorten+keep", False), ("shorten+log", True)])
def test_only_edits_that_are_kept_put_off_a_compaction(dsh, session, compacts):
    turn = dsh.play(session, *[call("read", file_path="log.txt")] * 16, "Done.")
    assert turn.text == "Done."
    assert bool(turn.data("compaction/summary")) == compacts
    assert ("[short]" in results(turn)) != compacts
    assert sum("line 99 of" in text for text in results(turn)) == 16


def test_shown_text_ends_the_reply(dsh):
    assert dsh.play("show", "Done.").text == "Done.\n\nIt ended with stop."


def test_a_failed_reply_gives_a_notice_after_the_turn(dsh):
    turn = dsh.play("hold+show", Answer(["Half [of it and more"], stop_after=4))
    assert turn.finish == "error"
    assert from_plugin(turn) == ["It ended with error."]
    assert [reply.text for reply in dsh.saved("hold+show", "reply")] == ["Half [of it and "]


def test_an_attempt_that_is_retried_counts_for_nothing(dsh):
    turn = dsh.play("show+retry", Answer(status=503, raw=[b"{}"]), "A cat.")
    assert turn.text == "A dog.\n\nIt ended with stop."
    assert [reply.text for reply in dsh.saved("show+retry", "reply")] == ["A dog."]


def test_an_abort_reaches_the_plugins_with_what_they_held(dsh):
    stalled = Answer(["STOP![held text"], cut=5, stop_after=3, ending="stall")
    assert dsh.play("hold+show+abort", stalled).finish == "aborted"
    (reply,) = dsh.saved("hold+show+abort", "reply")
    assert (reply.text, reply.data["finish"]) == ("STOP![held text", "aborted")
    assert dsh.requests("hold+show+abort")[0].left.wait(30)
    dsh.play("hold+show+abort", "Fine.")
    assert dsh.sent("hold+show+abort").count("It ended with aborted.") == 1


def test_a_notice_at_the_end_of_a_turn_is_logged_before_the_next_prompt(dsh):
    dsh.play("farewell", "One.")
    dsh.saved("farewell", "show")
    dsh.play("farewell", "Two.", prompt="Again.")
    assert dsh.sent("farewell").count("The turn is over.") == 1


def test_lone_surrogates_nul_and_cut_emoji_survive(dsh):
    text = "cat \ud83d\ude00 \x00 \ud83d!"
    echoed = ToolCall("", "puppet_echo", json.dumps({"text": "\ud83d\x00"}))
    turn = dsh.play("odd", echoed, Answer([text], cut=1), prompt="\udc00?")
    assert turn.text == "dog 😀 \x00 \ud83d!"
    assert results(turn) == ["odd \ud83d\x00"]
    assert dsh.saved("odd", "reply")[-1].text == turn.text


@pytest.mark.parametrize("fault", ["raise", "nonsense", "print"])
@pytest.mark.parametrize("hook", HOOKS)
def test_a_faulty_hook_costs_the_turn_nothing(dsh, hook, fault):
    session = f"{fault}@{hook}"
    turn = dsh.play(session, echo("x"), "The answer.")
    assert (turn.text, turn.finish) == ("The answer.", "completed")
    assert bool(dsh.saved(session, "fault")) == (fault != "print")
    assert not any(
        "Python stopped" in warning.text for warning in dsh.activities(session, "warning")
    )


@pytest.mark.parametrize("session", [*WRONG_STAGES, "unsource"])
def test_a_wrong_plugin_cannot_break_a_session(dsh, session):
    turn = dsh.play(session, ["Calling.", echo("a"), echo("b")], "The answer.")
    assert (turn.text, turn.finish) == ("The answer.", "completed")


def test_a_resumed_session_is_caught_up_without_hearing_its_past(dsh):
    dsh.play("inject+resumed", "One.", prompt="First.")
    dsh.play("reused", "Old.", prompt="An old prompt.")
    dsh.play("unflushed", "One.")
    dsh.saved("unflushed", "event")
    dsh.stop()
    with Host({}, home=dsh.home) as host:
        host.store.sessions.delete("inject+resumed")  # As if it had run before the link.
    next(dsh.dsh_home.glob("sessions/*/reused")).rename(dsh.root / "deleted")
    dsh.forget("reused")
    log = next(dsh.dsh_home.glob("sessions/*/unflushed/*.zstd"))
    data = log.read_bytes()
    log.write_bytes(data[: data.rindex(b"\x28\xb5\x2f\xfd")])  # As if DSH had been killed.

    turn = dsh.play("inject+resumed", "A cat.", prompt="Second.")
    assert (turn.text, from_plugin(turn)) == ("A dog.", [])
    assert {"First.", "One."} <= {*dsh.saved("inject+resumed", "asked")[0].data["texts"]}
    assert [a.text for a in dsh.saved("inject+resumed", "event")].count("turn/end") == 1

    dsh.play("reused", "New.", prompt="A new prompt.")
    (asked,) = dsh.saved("reused", "asked")
    assert "A new prompt." in asked.data["texts"]

    turn = dsh.play("unflushed", "Two.")
    dsh.until(lambda: len(dsh.activities("unflushed", "reply")) == 2)
    dsh.saved("unflushed", "event")
    dsh.stop()
    with Host({}, home=dsh.home) as host:
        history = host.find_session("unflushed").history
        assert [history.event(e["seq"]).time for e in turn.events] == [
            e["time"] for e in turn.events
        ]
