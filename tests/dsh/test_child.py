"""The Python child dies, hangs or never starts, and DSH carries on."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
UPPER = """
from dsh_core import ReplaceText, hookimpl

@hookimpl
def llm_stream():
    return [ReplaceText({"quiet": "LOUD"})]
"""
# It brings its own deadline forward, as a short one for the whole start could come too early.
STUCK = """
import faulthandler, time
faulthandler.dump_traceback_later(0.1, exit=True)
time.sleep(600)
"""


def deadlines(**seconds):
    return [{"id": "dsh-plugins", "config": seconds}]


def hurried(**config):
    hurry = {"id": "hurry", "name": str(Path(__file__).with_name("hurry.mjs"))}
    return [*deadlines(hookSeconds=60, **config), {"insert": [hurry]}]


def failing(how):
    """The plugin fails at the fourth delta, while it holds the second and third."""
    return f"shown[held text{how}after it."


def paced(*blocks):
    return Answer(blocks, cut=5, delay=0.01)


def gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] in ("", "Z")


def doctor(dsh):
    command = [sys.executable, "-m", "dsh_core", "doctor"]
    return subprocess.run(command, env=os.environ | dsh.env, capture_output=True, encoding="utf-8")


@pytest.fixture(scope="module")
def dsh(rig):
    with rig() as dsh:
        yield dsh
        dsh.assert_loadable()


def test_a_child_that_dies_holding_text_costs_nothing(dsh):
    thought = Reasoning("Think.", replay={"signature": "signed"})
    reply = paced(thought, failing("!exit"), call("puppet_echo", text="back"))
    turn = dsh.play("hold+dies", reply, "Done.")
    assert turn.data("assistant/message")[0]["message"]["content"][1]["text"] == failing("!exit")
    assert "hold+dies back" in dsh.sent("hold+dies")
    if dsh.signs:
        assert '"signature": "signed"' in dsh.sent("hold+dies")
    (warning,) = [w for w in dsh.saved("hold+dies", "warning") if "Python" in w.text]
    assert warning.text == "Python stopped, so the reply in step 1 was not repaired"
    assert warning.data == {"reason": "it exited with code 3"}


def test_a_child_that_dies_in_a_tool_gives_an_error_result(dsh):
    turn = dsh.play("tool-dies", call("puppet_echo", text="exit"), "A cat.")
    assert turn.text == "A dog."
    assert "puppet_echo failed: the Python host stopped" in dsh.sent("tool-dies")


@posix
def test_a_frozen_child_is_replaced_until_the_stalls_end_in_a_pause(rig):
    with rig(patches=hurried(hookSecond=1)) as dsh:
        dsh.play("shorten", call("puppet_echo", text="x"), "Done.")
        frozen = dsh.pid()
        for _ in range(2):
            assert dsh.play("shorten", "A cat.", prompt="!freeze").text == "A dog."
            assert "[short]" in dsh.sent("shorten")
        assert gone(frozen)
        assert dsh.play("shorten", "A cat.", prompt="!freeze").text == "A cat."
        problems = (dsh.home / "bridge" / "loads" / "sdk.json").read_text()
        assert "no answer in 0.06 s" in problems
        assert "keeps stalling" in problems
        assert "config hookSecond: 1 is ignored" in problems


def test_with_a_damaged_store_the_plugins_still_work_and_the_user_is_told(rig):
    with rig() as dsh:
        store = dsh.home / "store.sqlite3"
        store.write_bytes(damage := b"not a database" * 100)
        dsh.scripts["*"].extend([call("puppet_echo", text="x"), "A cat."])
        done = dsh.headless("Go.")
        assert done.stdout.strip() == "A dog."
        assert "this session is kept in memory only" in done.stderr
        assert store.read_bytes() == damage


@pytest.mark.parametrize(("how", "verb"), [("!spin", "hung"), ("!segv", "crashed Python")])
def test_a_plugin_that_hangs_or_crashes_is_named_and_set_aside(rig, how, verb):
    with rig(plugins={"upper": UPPER}, patches=hurried()) as dsh:
        assert dsh.play("hold", paced(failing(how))).text == failing(how)
        assert dsh.play("hold", paced(failing(how) + " quiet")).text == failing(how) + " LOUD"
        assert "puppet_echo" not in dsh.offered("hold")
        dsh.stop()
        (warning,) = [w for w in dsh.activities("hold", "warning") if w.plugin == "puppet"]
        assert f"it {verb} in feed" in warning.text
        assert "DSH 重启前不再运行" in warning.say("zh")
        assert f"puppet is set aside: it {verb} in feed" in doctor(dsh).stdout


def test_plugins_that_hang_at_import_or_in_a_tool_are_set_aside(rig):
    with rig(plugins={"stuck": STUCK, "upper": UPPER}, patches=hurried()) as dsh:
        assert dsh.play("main", "A cat.").text == "A dog."
        turn = dsh.play("main", call("puppet_echo", text="!wait"), "A quiet cat.")
        assert turn.text == "A LOUD cat."
        assert "the Python host stopped: it gave no answer in 1 s" in dsh.sent("main")
        warnings = {warning.plugin: warning.text for warning in dsh.activities("main", "warning")}
        assert "it hung in <module>" in warnings["stuck"]
        assert "it hung in echo" in warnings["puppet"]


def test_dsh_runs_without_the_interpreter_and_uses_it_once_it_is_back(rig):
    with rig() as dsh:
        record = dsh.home / "bridge" / "link.json"
        working = record.read_text()
        record.write_text(json.dumps({"format": 1, "python": str(dsh.root / "deleted" / "python")}))
        assert dsh.play("main", "A cat.").text == "A cat."
        report = doctor(dsh)
        assert report.returncode == 1
        assert "but the Python host did not start" in report.stdout
        assert "Run `dsh-plugins link`" in report.stdout

        record.write_text(working)
        assert dsh.play("main", "A cat.").text == "A dog."
        assert dsh.play("main", call("puppet_echo", text="back"), "Done.").text == "Done."
        assert "main back" in dsh.sent("main")


@posix
@pytest.mark.parametrize("ending", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_a_hung_child_does_not_outlive_dsh(rig, ending):
    with rig(patches=deadlines(hookSeconds=600)) as dsh:
        dsh.scripts["*"].append(paced(failing("!spin" if sys.platform == "linux" else "!wait")))
        environment = os.environ | dsh.env | {"PUPPET": "hold"}
        with subprocess.Popen(dsh.command("headless", "Go."), cwd=dsh.cwd, env=environment) as run:
            try:
                child = dsh.pid("hanging")
            finally:
                run.send_signal(ending)
        dsh.until(lambda: gone(child))
