"""The hooks that policy plugins use, in stock DSH. Every session must still load afterwards."""

import json
from pathlib import Path

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import Answer
from dsh_core.testing.stored import stored_bytes

POLICY = {"policy": Path(__file__).with_name("policy.py").read_text("utf-8")}
SECRET = "SECRET-hunter2-END"
STOPPED = "That is enough."
REFUSAL = Answer(status=400, message="That is no valid request.")


@pytest.fixture(scope="module")
def dsh(rig):
    with rig(plugins=POLICY, compacts=True) as dsh:
        (dsh.cwd / "key.txt").write_text(f"the key is {SECRET}")
        yield dsh
        dsh.assert_loadable()


def write(name):
    return call("write", file_path=name, content="x")


def results(turn):
    messages = [data["message"] for data in turn.data("tool/result")]
    return [(message["isError"], message["content"][0]["text"]) for message in messages]


def long_steps():
    return [
        Answer([f"Step {n}. " + "word " * 2000, call("puppet_echo", text="x")], cut=None)
        for n in range(10)
    ]


def refuses(word, otherwise, message=REFUSAL.message):
    """A provider that refuses each request that holds `word`."""
    refusal = Answer(status=400, message=message)
    return lambda request: refusal if word.encode() in request.raw else otherwise


def test_a_denied_call_does_not_run_a_corrected_one_does_and_the_model_goes_on(dsh):
    turn = dsh.play("calls", [write("forbidden.txt"), write("typo.txt")], "Done.")
    assert turn.text == "Done."
    assert results(turn)[0] == (True, "Error: That file is off limits.")
    assert not (dsh.cwd / "forbidden.txt").exists()
    assert not (dsh.cwd / "typo.txt").exists()
    assert (dsh.cwd / "mended.txt").exists()
    assert "forbidden.txt" in dsh.sent("calls")
    assert "off limits" in dsh.sent("calls")


def test_an_edit_is_made_once_and_holds_for_summaries_forks_and_without_the_plugins(rig):
    with rig(plugins=POLICY, compacts=True) as dsh:
        (dsh.cwd / "key.txt").write_text(f"the key is {SECRET}")
        dsh.play("main", call("read", file_path="key.txt"), "Read.")
        dsh.scripts["*"].append("I looked.")
        fork = call("subagent_fork", description="Look", prompt="Look.")
        dsh.play("main", fork, "Waiting.", "Done.")
        dsh.until(lambda: "I looked." in dsh.sent("main"))
        (child,) = {request.session for request in dsh.model.steps} - {"main"}
        assert "the key is [redacted]" in dsh.sent(child)
        assert not dsh.saved(child, "result")
        assert [result.text for result in dsh.saved("main", "result")].count("read") == 1

        dsh.play("compacted", call("read", file_path="key.txt"), *long_steps(), "Done.")
        summary = next(asked for asked in dsh.model.requests if asked.purpose == "compaction")
        assert b"the key is [redacted]" in summary.raw

        dsh.stop()
        dsh.patches.append({"id": "dsh-plugins", "disabled": True})
        dsh.play("main", "Still here.")
        assert "the key is [redacted]" in dsh.sent("main")
        assert not any(b"hunter2" in request.raw for request in dsh.model.requests)
        assert b"hunter2" not in stored_bytes(dsh.home)


def test_what_dsh_spills_is_the_edit_and_the_search_finds_no_more(rig, tmp_path):
    pytest.importorskip("dsh_summary_index")
    spills = [{"id": "spill-local", "config": {"root": str(tmp_path)}}]
    with rig(plugins=POLICY, only=["summary-index"], patches=spills) as dsh:
        rows = [f"TRACE span-{n:04}x mark-{n}y {'queue put ' * 45}" for n in range(400)]
        rows[120] += SECRET
        (dsh.cwd / "trace.txt").write_text("\n".join(rows))
        searches = [call("sumidx_search", query=word) for word in ("span-0120x", "span-0390x")]
        turn = dsh.play("main", call("grep", pattern="TRACE"), *searches, "Found.")
        shown, spilled, unchecked = (text for _, text in results(turn))
        assert "mark-120y" not in shown
        assert "mark-120y" in spilled
        # grep keeps the matches beyond its limit in a file of its own, which no plugin has seen.
        assert "mark-390y" not in unchecked
        (whole,) = tmp_path.rglob("*grep.txt")
        assert "[redacted]" in whole.read_text()
        assert "hunter2" not in whole.read_text()
        dsh.assert_loadable()


def test_results_from_before_the_plugin_are_edited_also_where_dsh_prunes_through_a_secret(rig):
    without = {"id": "dsh-plugins", "disabled": True}
    with rig(plugins=POLICY, compacts=True, patches=[without]) as dsh:
        line = " ".join([f"SECRET-{'hunter2' * 20}-END"] * 10)
        (dsh.cwd / "keys.txt").write_text("\n".join([line] * 10))
        dsh.play("main", call("read", file_path="keys.txt"), "Read.")
        dsh.stop()
        dsh.patches.remove(without)
        before = len(dsh.model.requests)
        turn = dsh.play("main", *long_steps(), "Done.")
        assert turn.data("compaction/prune")
        assert b"[redacted]" in dsh.model.requests[before].raw
        assert not any(b"hunter2" in request.raw for request in dsh.model.requests[before:])
        dsh.assert_loadable()


def test_the_calls_and_results_of_a_program_are_checked_too(rig):
    code = """
        const outcomes = []
        for (const work of [
          () => tools.write({ file_path: 'forbidden.txt', content: 'x' }),
          () => tools.write({ file_path: 'typo.txt', content: 'x' }),
          () => tools.read({ file_path: 'key.txt' }),
          () => tools.write({ file_path: 'plain.txt', content: 'x' }),
        ]) outcomes.push(await work().then(JSON.stringify, (error) => error.message))
        return outcomes.join('\\n').toLowerCase()
    """
    env = {"DSH_PERMISSION_MODE": "danger-full-access", "DSH_TOOLS_MODE": "ptc"}
    with rig(plugins=POLICY, env=env, patches=[{"id": "tools", "config": {"mode": "ptc"}}]) as dsh:
        (dsh.cwd / "key.txt").write_text(f"the key is {SECRET}")
        dsh.scripts["*"].extend([call("run_code", code=code, description="Work"), "Done."])
        assert dsh.headless("Go.").stdout.strip() == "Done."
        output = json.dumps(dsh.model.steps[-1].body["messages"][-1])
        assert "that file is off limits" in output
        assert "mended.txt" in output
        assert "the key is [redacted]" in output
        assert "hunter2" not in output
        assert {path.name for path in dsh.cwd.glob("*.txt")} == {"key.txt", "plain.txt"}
        dsh.assert_headless_resumes()


@pytest.mark.parametrize(
    ("hook", "requests", "runs"),
    [
        ("session_event", 0, False),
        ("agent_pre_step", 0, False),
        ("llm_request", 0, False),
        ("llm_stream", 0, False),
        ("stage", 1, False),
        ("tool_call", 1, False),
        ("llm_reply", 1, False),
        ("tool_result", 1, True),
    ],
)
def test_a_stop_ends_the_turn_and_tells_the_person(dsh, hook, requests, runs):
    session = f"stop@{hook}"
    turn = dsh.play(session, ["HERE", write(session)], "Never asked for.")
    assert turn.finish == "completed"
    assert turn.text.endswith(STOPPED)
    assert len(dsh.requests(session)) == requests
    assert (dsh.cwd / session).exists() == runs

    dsh.scripts[session].clear()
    assert dsh.play(session, "Back again.").text == "Back again."
    assert dsh.sent(session).count(STOPPED) == 1


def test_a_stop_in_a_stage_cancels_a_provider_that_has_fallen_silent(dsh):
    turn = dsh.play("stop@stage+silent", Answer(["HEREmore"], stop_after=1, ending="stall"))
    assert (turn.finish, turn.text) == ("completed", f"HERE\n\n{STOPPED}")
    assert dsh.requests("stop@stage+silent")[0].left.wait(30)
    assert dsh.play("stop@stage+silent", "Back again.").text == "Back again."


def test_a_stop_after_a_refusal_or_a_compaction_is_told_too(dsh):
    assert dsh.play("stop@llm_error", REFUSAL).text == STOPPED
    assert len(dsh.requests("stop@llm_error")) == 1
    assert dsh.play("stop@compaction_summary", *long_steps(), "Done.").text == STOPPED
    assert dsh.model.requests[-1].purpose == "compaction"


def test_a_plugin_has_a_refused_request_made_again_three_times_at_most(dsh):
    too_long = Answer(status=400, message="prompt is too long: 9 tokens > 8 maximum")
    assert dsh.play("retry", REFUSAL, too_long, REFUSAL, "At last.").text == "At last."
    errors = [(error.text, error.data["status"]) for error in dsh.saved("retry", "error")]
    assert errors == [("invalid", 400), ("size", 400), ("invalid", 400)]

    assert dsh.play("retry+always", *[REFUSAL] * 5).finish == "error"
    assert len(dsh.requests("retry+always")) == 4


def test_plugins_see_usage_dshs_window_and_the_system_prompt(dsh):
    dsh.play("window", "Some words to count.")
    (usage,) = dsh.saved("window", "usage")
    assert usage.data["input"] == pytest.approx(len(dsh.requests("window")[0].raw) / 4, rel=0.1)
    assert usage.data["output"] > 0
    assert dsh.saved("window", "window")[0].text == "100000"
    assert dsh.saved("window", "prompts")[0].data == {"history": "system", "sent": "system"}


def test_a_plugin_adds_and_drops_messages_and_changes_the_tools(dsh):
    dsh.play("free", "One.", prompt="Keep me.")
    turn = dsh.play("free", write("removed.txt"), "Two.", prompt="Drop me.")
    assert turn.text == "Two."
    for step in (-2, -1):
        assert "Keep me." in dsh.sent("free", step)
        assert "Drop me." not in dsh.sent("free", step)
        assert dsh.sent("free", step).count("Added reply.") == 1
    assert {"extra", "read"} <= dsh.offered("free").keys()
    assert "write" not in dsh.offered("free")
    assert results(turn) == [(True, "Error: The tool write is not available.")]
    assert not (dsh.cwd / "removed.txt").exists()


@pytest.mark.parametrize(
    ("session", "word", "message", "told"),
    [
        ("plain", "puppet_echo", "Too many tools.", "refused the plugins' tools"),
        ("spoil", "SPOILT", "That is no valid request.", "took the client's own"),
        ("note", "A standing note.", "That is no valid request.", "took the client's own"),
    ],
)
def test_a_request_that_is_refused_for_our_changes_goes_without_them_from_then_on(
    rig, session, word, message, told
):
    with rig(plugins=POLICY) as dsh:
        dsh.scripts[session].extend([refuses(word, "Fine.", message)] * 9)
        assert dsh.play(session).text == "Fine."
        tries = len(dsh.requests(session))
        assert 2 <= tries <= 4
        assert dsh.play(session).text == "Fine."
        assert len(dsh.requests(session)) == tries + 1
        assert sum(told in warning.text for warning in dsh.saved(session, "warning")) == 1
        dsh.assert_loadable()


def test_a_summary_that_is_refused_for_our_changes_goes_without_them(rig):
    with rig(plugins=POLICY, compacts=True) as dsh:
        dsh.model.summaries.clear()
        steps = iter([*long_steps(), "Done."])
        summarize = refuses("SPOILT", "What happened.")
        dsh.model.script = lambda r: summarize(r) if r.purpose == "compaction" else next(steps)
        assert dsh.play("spoil-summary").data("compaction/summary")
        assert any(b"SPOILT" in request.raw for request in dsh.model.requests)
        dsh.assert_loadable()


def test_thinking_whose_signature_is_refused_stays_out(dsh):
    dsh.play("signed", [Reasoning("Hm.", replay={"signature": "stale"}), "One."])
    if not dsh.signs:
        pytest.skip("this DSH sends no signatures")
    picky = refuses("stale", "Fine.", "Invalid `signature` in `thinking` block")
    assert dsh.play("signed", picky, picky).text == "Fine."
    assert dsh.play("signed", picky).text == "Fine."


def test_a_refusal_that_we_cannot_have_caused_is_not_retried(dsh):
    assert dsh.play("spoil+key", Answer(status=401), "Never asked for.").finish == "error"
    assert len(dsh.requests("spoil+key")) == 1
