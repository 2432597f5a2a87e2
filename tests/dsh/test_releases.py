"""Whole tasks in the profile that every supported release has.

`nox -s older_dsh npm_dsh` runs them on the older releases.
"""

import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from dsh_core import Reasoning
from dsh_core.cli.main import cli
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

PLUGINS = ["thinking-guard", "summary-index", "longtask-guard"]
SETTINGS = {
    "longtask-guard": {"externalizeAtChars": 0, "keepRecentMessages": 4, "cooldownMessages": 0}
}
SUMMARY = "## Primary Request and Intent\n- Read the logs.\n\n## Next Step\n- Go on."
READS = 12
HERE = Path(__file__).parent

for plugin in PLUGINS:
    pytest.importorskip(f"dsh_{plugin.replace('-', '_')}")


def sent(step):
    return json.dumps(step.body["messages"])


def newest(step):
    return json.dumps(step.body["messages"][-1])


def doctor(dsh):
    return CliRunner(env=dsh.env).invoke(cli, ["doctor"])


def test_every_kind_of_work_is_done_and_the_session_resumes_without_the_plugins(rig):
    options = {"only": PLUGINS, "settings": SETTINGS, "env": {"PUPPET": "inject+continue"}}
    with rig(compacts=True, **options) as dsh:
        for number in range(READS):
            rows = [f"worker {number} served order {row} without trouble" for row in range(150)]
            rows[75] = f"JOB-{700 + number} lost /var/spool/part_{number}.json"
            (dsh.cwd / f"w{number}.log").write_text("\n".join(rows))
        as_text = '<tool_call>{"name": "read", "arguments": {"file_path": "w0.log"}}</tool_call>'
        reads = [
            Answer([f"Step {n}. " + "word " * 1500, call("read", file_path=f"w{n}.log")], cut=500)
            for n in range(1, READS)
        ]
        search = call("sumidx_search", query="job-700")
        dsh.model.summaries[0] = SUMMARY
        dsh.scripts["*"].extend([as_text, *reads, search, Reasoning("Hm."), "A cat."])

        done = dsh.headless("Read the logs.")
        assert done.stdout.strip() == "A dog.", done.stderr
        steps = dsh.model.steps
        assert "sumidx_search" in json.dumps(steps[0].body["tools"])
        assert "A standing note." in sent(steps[0])
        assert "JOB-700" in newest(steps[1])
        assert re.search(r"longtask_read id=\w+", sent(steps[4]))
        assert "JOB-700" not in sent(steps[4])
        compacted = next(step for step in steps if "<compacted-summary>" in sent(step))
        assert "[sumidx]" in sent(compacted)
        assert "/var/spool/part_0.json" in newest(steps[-2])
        assert "Go on." in newest(steps[-1])
        assert not [request.rejected for request in dsh.model.requests if request.rejected]
        report = doctor(dsh)
        assert report.exit_code == 0, report.output
        assert "DSH's headless profile loaded the bridge" in report.output
        assert "is a tested version" in report.output

        dsh.resume_headless(steps[0].session)
        dsh.scripts["*"].append("Another cat.")
        assert dsh.headless("Again.").stdout.strip() == "Another dog."
        assert "longtask_read id=" in sent(dsh.model.steps[-1])

        dsh.patches.append({"id": "dsh-plugins", "disabled": True})
        dsh.scripts["*"].append("The last cat.")
        assert dsh.headless("Still there?").stdout.strip() == "The last cat."
        assert "Another dog." in sent(dsh.model.steps[-1])

        report = doctor(dsh)
        assert report.exit_code == 1
        assert "DSH ran 1 step that the bridge never saw" in report.output


def test_every_policy_hook_is_honoured(rig):
    plugins = {"policy": (HERE / "policy.py").read_text("utf-8")}
    with rig(plugins=plugins, env={"POLICY": "retry+stop@stage"}) as dsh:
        (dsh.cwd / "key.txt").write_text("the key is SECRET-hunter2-END")
        calls = [
            call("write", file_path="forbidden.txt", content="x"),
            call("write", file_path="typo.txt", content="x"),
            call("read", file_path="key.txt"),
        ]
        silent = Answer(["HEREmore"], stop_after=1, ending="stall")
        dsh.scripts["*"].extend([Answer(status=401), calls, silent])
        assert dsh.headless("Go.").stdout.strip() == "HERE\n\nThat is enough."
        assert {path.name for path in dsh.cwd.glob("*.txt")} == {"key.txt", "mended.txt"}
        dsh.assert_headless_resumes()
        assert "off limits" in sent(dsh.model.steps[-1])
        assert "the key is [redacted]" in sent(dsh.model.steps[-1])


def test_doctor_fails_while_dsh_sends_requests_that_the_bridge_does_not_recognise(rig):
    disguise = {"insert": [{"id": "disguise", "name": str(HERE / "disguise.mjs")}]}
    with rig(patches=[disguise]) as dsh:
        dsh.scripts["*"].extend(["A cat.", "A cat."])
        assert dsh.headless("Go.").stdout.strip() == "A cat."
        report = doctor(dsh)
        assert report.exit_code == 1
        assert "ran 1 step without the plugins: this DSH sends requests in a way" in report.output

        dsh.patches.remove(disguise)
        assert dsh.headless("Go.").stdout.strip() == "A dog."
        assert doctor(dsh).exit_code == 0
        dsh.assert_headless_resumes()


@pytest.mark.skipif("TEST_DSH_COMMAND" not in os.environ, reason="only the oldest has no sign-in")
def test_doctor_says_that_a_dsh_without_a_sign_in_gets_no_panel(rig):
    with rig() as dsh, dsh.web():
        dsh.until(lambda: "no sign-in to guard the panel" in doctor(dsh).output)
