"""`doctor` names what is wrong, and what to do."""

import json
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner

import dsh_core as core
from dsh_core.cli import doctor
from dsh_core.cli.main import cli


class Toy:
    @core.hookimpl
    def plugin_spec(self):
        return core.PluginSpec(check=lambda settings, routes: [f"saw {route}" for route in routes])

    @core.hookimpl
    def agent_pre_step(self):
        raise RuntimeError("on purpose")


class Broken:
    @core.hookimpl
    def no_such_hook(self): ...


@pytest.fixture
def checks(dsh_home, monkeypatch):
    dsh_home.mkdir(parents=True)

    def run(plugins=None):
        monkeypatch.setattr(doctor, "Host", partial(core.Host, plugins or {"toy": Toy}))
        result = CliRunner().invoke(cli, ["doctor", "--json"], catch_exceptions=False)
        rows = json.loads(result.stdout)
        assert result.exit_code == any(row["level"] == "problem" for row in rows)
        return "\n".join(f"{row['level']}: {row['text']} {row['fix']}" for row in rows)

    return run


@pytest.fixture
def bridge(dsh_home, checks):
    CliRunner().invoke(cli, ["link"], catch_exceptions=False)
    return dsh_home / "bridge"


def point_at(bridge, python):
    (bridge / "link.json").write_text(json.dumps({"format": 1, "python": str(python)}))


def test_without_a_link_nothing_is_wrong_and_nothing_is_written(checks, dsh_home):
    report = checks()
    assert "warning: not linked" in report
    assert "problem" not in report
    assert not list(dsh_home.iterdir())


def test_plugins_settings_faults_and_their_own_checks(checks, dsh_home):
    with core.Host({"toy": Toy}) as host:
        host.session("s1").begin_step(core.Route("p", "m"))
    (dsh_home / "settings.yaml").write_text("toy: {enabled: maybe, enabeld: true}")
    report = checks({"toy": Toy, "broken": Broken})
    assert "problem: broken  is inactive" in report
    assert f"problem: {dsh_home / 'settings.yaml'}: toy.enabled" in report
    assert "enabeld" in report
    assert "warning: toy: saw p/m" in report
    assert "session s1: toy failed in agent_pre_step: RuntimeError: on purpose" in report


def test_a_damaged_or_newer_store(checks, dsh_home):
    store = dsh_home / "store.sqlite3"
    store.write_bytes(b"not a database" * 100)
    assert "problem: cannot use the store" in checks()
    store.unlink()
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "from a newer release" in checks()


def test_a_working_link_that_dsh_has_not_loaded(checks, bridge):
    report = checks()
    assert f"ok: the Python host starts with {sys.executable}" in report
    assert "warning: DSH has not loaded the bridge yet Start or restart DSH" in report


def test_a_missing_interpreter_a_stale_copy_and_a_deleted_one(checks, bridge):
    point_at(bridge, bridge / "gone")
    (bridge / "relay.mjs").write_text("old")
    report = checks()
    assert "problem: DSH cannot start the Python host" in report
    assert "is not this release's Run `dsh-plugins link`" in report
    (bridge / "relay.mjs").unlink()
    assert "lacks relay.mjs" in checks()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell script")
def test_an_environment_that_lost_dsh_core(checks, bridge, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"')
    python.chmod(0o700)
    point_at(bridge, python)
    assert "No module named 'dsh_core'" in checks()


def test_an_untested_version_and_a_record_in_another_format(checks, bridge):
    point_at(bridge, bridge / "gone")
    record = bridge / "loads" / "web.json"
    record.parent.mkdir()
    now = time.time() + 1
    load = {"profile": "web", "dsh": "0.3.0", "loaded": now, "started": now, "problems": []}
    record.write_text(json.dumps({"format": 1, **load}))
    assert "warning: DSH 0.3.0 is untested" in checks()
    record.write_text(json.dumps({"format": 2}))
    assert "its format is 2" in checks()


def test_an_original_that_is_still_enabled_and_a_disabled_bridge(checks, bridge, dsh_home):
    point_at(bridge, bridge / "gone")
    profile = dsh_home.parent / "profiles" / "web"
    bundle = profile / "node_modules" / "@someone" / "dsh-toy"
    bundle.mkdir(parents=True)
    manifest = {"dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "@someone/dsh-toy"]}}}
    (profile / "package.json").write_text(json.dumps(manifest))
    (bundle / "package.json").write_text('{"dsh": {"bundle": {"patch": "./rows.yml"}}}')
    (bundle / "rows.yml").write_text("- insert: [{id: theirs, name: '@someone/dsh-toy'}]")
    assert "original of toy is still enabled for web, so both would act Add {id: theirs" in checks()

    with (dsh_home.parent / "cordis.patch.yml").open("a") as file:
        file.write("- {id: theirs, disabled: true}\n- {id: dsh-plugins, disabled: true}\n")
    report = checks()
    assert "JavaScript original" not in report
    assert "problem: the bridge's row is disabled for web" in report


def test_a_redactor_is_warned_of_while_dsh_may_upload_its_log(checks, bridge, dsh_home):
    class Redactor:
        @core.hookimpl
        def tool_result(self): ...

    point_at(bridge, bridge / "gone")
    assert "send its log" not in checks()
    assert "where redactor cannot edit them" in checks({"redactor": Redactor})
    with (dsh_home.parent / "cordis.patch.yml").open("a") as file:
        file.write("- {id: session-log-deepseek, disabled: true}\n")
    assert "send its log" not in checks({"redactor": Redactor})
