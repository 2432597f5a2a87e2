"""The `headless` and `web` profiles, and `doctor` after a real start."""

import json
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener

from click.testing import CliRunner

from dsh_core import Reasoning
from dsh_core.cli.main import cli
from dsh_core.model.zstd import zstd
from dsh_core.testing import call
from dsh_core.testing.provider import TITLE, Answer


def test_headless_through_a_link_for_that_profile_alone(rig):
    with rig(linked=False, env={"PUPPET": "show"}) as dsh:
        (dsh.root / "site" / "sitecustomize.py").write_text("print('a banner', end='', flush=True)")
        runner = CliRunner(env=dsh.env)
        assert runner.invoke(cli, ["link", "--profile", "headless"]).exit_code == 0
        dsh.scripts["*"].extend([call("puppet_echo", text="x"), "A cat."])
        done = dsh.headless("Go.")
        assert done.returncode == 0
        assert done.stdout.strip() == "A dog.\n\nIt ended with stop."

        # The title was asked for, and no plugin saw that.
        session = dsh.model.steps[0].session
        titles = [request.purpose for request in dsh.model.requests].count("title")
        assert titles == ("session-title-llm" not in (dsh.root / "patches.yml").read_text())
        assert TITLE not in [reply.text for reply in dsh.saved(session, "reply")]
        assert len(dsh.activities(session, "asked")) == 2

        report = runner.invoke(cli, ["doctor"])
        assert report.exit_code == 0, report.output
        assert "DSH's headless profile loaded the bridge at" in report.output
        assert "is a tested version" in report.output

        assert dsh.play("other-profile", "A cat.").text == "A cat."


def test_headless_prints_and_logs_the_notices_of_a_failed_reply_and_of_the_turns_end(rig):
    with rig(env={"PUPPET": "show+farewell"}) as dsh:
        dsh.scripts["*"].append(Answer([Reasoning("Half of a thought")], stop_after=2))
        done = dsh.headless("Go.")
        assert (done.returncode, done.stdout.strip()) == (1, "")
        log = zstd.decompress(next(dsh.dsh_home.glob("sessions/*/*/*.zstd")).read_bytes()).decode()
        for notice in ("It ended with error.", "The turn is over."):
            assert done.stderr.count(f"dsh-plugins: {notice}\n") == 1
            assert log.count(notice) == 1


def test_web_serves_every_hook_and_follows_a_change_of_model(rig, needs_web):
    with rig() as dsh, dsh.web() as address:
        session = "inject+continue+shorten"

        def prompt(*replies, **query):
            dsh.scripts[session].extend(replies)
            query = urlencode({"session": session, "text": "Go.", **query})
            with build_opener(ProxyHandler({})).open(urljoin(address, f"/prompt?{query}")) as page:
                return json.load(page)[-1]["content"][-1]["text"]

        assert prompt(call("puppet_echo", text="x"), Reasoning("Hm."), "A cat.") == "A dog."
        assert f"{session} x" in dsh.sent(session, 1)
        assert all(text in dsh.sent(session) for text in ("A standing note.", "Go on.", "[short]"))
        # The preset's `read` hides the plugin's.
        assert "file_path" in json.dumps(dsh.offered(session)["read"])

        assert prompt(Answer(["Another cat."]), model="deepseek-v4-pro") == "Another dog."
        assert dsh.saved(session, "step")[-1].text == "deepseek-official/deepseek-v4-pro"
