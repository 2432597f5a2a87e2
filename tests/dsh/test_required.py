"""A required plugin fails closed, whatever becomes of it or of Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_core.testing import call
from dsh_core.testing.provider import Answer

OPTIONS = {
    "plugins": {"policy": Path(__file__).with_name("policy.py").read_text("utf-8")},
    "env": {"POLICY_REQUIRED": "1"},
}
REQUESTS_BEFORE = {
    "session_event": 0,
    "agent_pre_step": 0,
    "llm_request": 0,
    "stage": 1,
    "tool_call": 1,
    "llm_reply": 1,
    "tool_result": 1,
}


@pytest.fixture(scope="module")
def dsh(rig):
    with rig(**OPTIONS) as dsh:
        yield dsh
        dsh.assert_loadable()


def told(turn):
    """A plugin's fault is told in a reply, and the loss of Python as the turn's error."""
    return turn.text + json.dumps(turn.data("turn/end"))


def assert_fails_closed(dsh, session):
    hook = session.partition("@")[2]
    (dsh.cwd / "key.txt").write_text("the key is SECRET-hunter2-END")
    reply = [
        "HERE",
        call("read", file_path="key.txt"),
        call("write", file_path=session, content=""),
    ]
    turn = dsh.play(session, reply[:2] if hook == "tool_result" else reply, "Never asked for.")
    assert "The turn was stopped" in told(turn)
    assert "policy" in told(turn)
    assert len(dsh.requests(session)) == REQUESTS_BEFORE[hook]
    assert not (dsh.cwd / session).exists()

    # It is never set aside.
    dsh.scripts[session].clear()
    forbidden = call("write", file_path="forbidden.txt", content="")
    assert dsh.play(session, forbidden, "Back again.").text == "Back again."
    assert "off limits" in dsh.sent(session)
    assert "hunter2" not in dsh.sent(session)
    assert ("is withheld" in dsh.sent(session)) == (hook == "tool_result")


@pytest.mark.parametrize("fault", ["raise", "exit"])
@pytest.mark.parametrize("hook", REQUESTS_BEFORE)
def test_nothing_goes_through_when_it_raises_or_python_dies(dsh, hook, fault):
    assert_fails_closed(dsh, f"{fault}@{hook}")


def test_nothing_goes_through_when_it_hangs_however_often(rig):
    with rig(patches=[{"id": "dsh-plugins", "config": {"hookSeconds": 4}}], **OPTIONS) as dsh:
        for hook in ("llm_request", "tool_call", "tool_result"):
            assert_fails_closed(dsh, f"hang@{hook}")
        warnings = [warning.text for warning in dsh.activities("hang@tool_call", "warning")]
        assert any("the required plugin policy hung in misbehave" in text for text in warnings)
        dsh.assert_loadable()


def test_its_changes_have_no_way_back(dsh):
    assert dsh.play("spoil", *[Answer(status=400, message="No.")] * 5).finish == "error"
    assert all(b"SPOILT" in request.raw for request in dsh.requests("spoil"))


@pytest.mark.parametrize("broken", ["python", "import"])
def test_nothing_goes_through_when_it_never_starts_unless_it_is_left_out(rig, broken):
    with rig(linked=False, **OPTIONS) as dsh:
        command = [sys.executable, "-m", "dsh_core", "link"]
        subprocess.run(command, env=os.environ | dsh.env, check=True, capture_output=True)
        if broken == "python":
            link = {"format": 1, "python": str(dsh.root / "deleted")}
            (dsh.home / "bridge" / "link.json").write_text(json.dumps(link))
        else:
            (dsh.home / "break-import").touch()
        turn = dsh.play("main", "Through.")
        assert turn.finish == "error"
        assert "policy is required and could not run" in told(turn)
        assert not dsh.model.requests

        dsh.stop()
        dsh.env["DSH_PLUGINS_DISABLE"] += ",policy"
        assert dsh.play("main").text == "Through."
        dsh.assert_loadable()
