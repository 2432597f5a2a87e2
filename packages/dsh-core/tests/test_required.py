"""`PluginSpec(required=True)`: whatever goes wrong with the plugin, nothing goes on unchecked."""

import json
import subprocess
import sys
import threading

import pytest

from dsh_core import (
    Chat,
    Deny,
    Host,
    InputError,
    Message,
    PluginSpec,
    ProviderError,
    Route,
    Settings,
    TextDelta,
    ToolCallDelta,
    TurnStoppedError,
)
from dsh_core.engine import Done, Frontend, Run
from dsh_core.testing import call

REQUIRED = PluginSpec(required=True)
SOURCE = """
from dsh_core import PluginSpec, hookimpl

@hookimpl
def plugin_spec():
    return PluginSpec(required=True)
"""


def raises():
    raise RuntimeError("boom")


class FailsAtTheSecret:
    """Holds all text, as a redactor might, and fails before it has judged it."""

    order = 700
    held = 0

    def feed(self, chunk):
        if not isinstance(chunk, TextDelta):
            return [chunk]
        if chunk.text == "!":
            raises()
        self.held += len(chunk.text)
        return []


@pytest.fixture
def begin(scripted, plugin):
    def begin(spec=REQUIRED, **hooks):
        session = scripted({"p": plugin(spec, **hooks)}, tools=["bash"], strict=False)
        session.user("Go.")
        return session

    return begin


def assert_stopped(begin_step, where):
    with pytest.raises(TurnStoppedError, match=f"required plugin p failed in {where}") as raised:
        begin_step()
    assert raised.value.failed


@pytest.mark.parametrize("behaviour", [raises, sys.exit, lambda: 7])
@pytest.mark.parametrize("hook", ["session_event", "agent_pre_step", "llm_request", "llm_stream"])
def test_after_a_fault_before_the_request_the_model_is_never_asked(begin, hook, behaviour):
    session = begin(**{hook: lambda: behaviour()})
    for _ in range(5):  # An optional plugin is switched off after three.
        assert_stopped(session.request, hook)
        session.user("Try again.")


@pytest.mark.parametrize("hook", ["tool_call", "llm_reply"])
def test_after_a_fault_in_the_reply_no_call_is_ever_released(begin, hook):
    session = begin(**{hook: raises})
    for _ in range(5):
        step = session.step(call("bash"))
        assert isinstance(step.outcome, Done)
        assert not any(isinstance(chunk, ToolCallDelta) for chunk in step.chunks)
        assert f"required plugin p failed in {hook}" in step.shown
        session.user("Try again.")


def test_a_fault_after_a_result_stops_the_next_step(begin):
    session = begin(tool_result=raises)
    for _ in range(5):
        session.step(call("bash"))
        session.results("secret")
        assert_stopped(session.request, "tool_result")
        session.user("Try again.")
    assert "secret" not in repr(session.request())


def test_a_fault_after_a_compaction_stops_the_next_step(begin):
    session = begin(compaction_summary=raises)
    session.compact("Summary.")
    assert_stopped(session.request, "compaction_summary")


def test_a_fault_after_a_refusal_stops_the_next_step(begin):
    session = begin(llm_error=raises)
    session.run.step(session.route).fail(ProviderError("other"))
    assert_stopped(session.request, "llm_error")


def test_state_that_cannot_be_stored_stops_the_turn(begin):
    session = begin(agent_pre_step=lambda ctx: ctx.state.update(spent=object()))
    assert_stopped(session.request, "its state")


def test_what_a_failed_stage_held_is_dropped_with_all_that_follows(begin):
    session = begin(llm_stream=lambda: [FailsAtTheSecret()])
    step = session.step("##!##", call("bash"), cut=1)
    assert step.shown == step.reply.text
    assert step.shown.startswith("The turn was stopped, because the required plugin p failed")
    assert "#" not in step.shown
    assert session.run.calls == []


def test_the_plugin_works_again_after_its_faults(begin):
    session = begin(tool_call=lambda call: raises() if call.name == "odd" else Deny("No."))
    for _ in range(4):
        session.step(call("odd"))
        session.user("Try again.")
    session.step(call("bash"))
    assert session.reported("deny") == ["bash: No."]


def test_a_hook_that_hangs_stops_every_turn_until_it_returns(plugin, dsh_home):
    released = threading.Event()
    hangs = plugin(REQUIRED, agent_pre_step=lambda: released.wait() and None)
    with Host({"p": hangs}) as host:
        run = Run(host, host.session(frontend=Frontend(hook_seconds=0.05)))
        try:
            for _ in range(2):
                run.add(Message.of("user", "Go."))
                assert_stopped(lambda: run.step(Route("p", "m")), "agent_pre_step")
        finally:
            released.set()


@pytest.mark.parametrize("hook", ["tool_call", "llm_request"])
def test_a_session_that_a_newer_release_of_the_plugin_stored_does_not_go_on(plugin, scripted, hook):
    def count(ctx):
        ctx.state["calls"] = 1

    plugins = {"p": plugin(PluginSpec(required=True, format_version=2), **{hook: count})}
    session = scripted(plugins, tools=["bash"], strict=False)
    session.user("Go.")
    session.step(call("bash"))
    session.results("done")
    plugins["p"] = plugin(REQUIRED, **{hook: count})
    session.restart()
    if hook == "tool_call":
        assert "failed in tool_call" in session.step(call("bash")).shown
    else:
        assert_stopped(session.request, hook)
    assert session.run.calls == []
    assert "a newer release" in session.reported("fault")[0]


@pytest.mark.parametrize("wrong", ["p: {limit: low}", "p: {limit: 1", "p: 1", "[p]"])
def test_it_never_runs_on_its_defaults_because_its_settings_are_wrong(begin, wrong):
    class Limits(Settings):
        limit: int = 100

    limits = []
    session = begin(
        PluginSpec(required=True, settings=Limits),
        agent_pre_step=lambda ctx: limits.append(ctx.settings.limit),
    )
    session.home.mkdir(exist_ok=True)
    file = session.home / "settings.yaml"
    file.write_text(wrong)
    assert_stopped(session.request, "agent_pre_step")
    assert "its settings cannot be read" in session.reported("fault")[0]
    # Wrong values elsewhere do not matter, and a last good value stands in as for any plugin.
    for text in ("{p: {limit: 1}, language: none}", "p: {limit: low}"):
        file.write_text(text)
        session.request()
    assert limits == [1, 1]


def test_the_user_can_switch_it_off(plugin, scripted):
    plugins = {"p": plugin(REQUIRED, agent_pre_step=raises)}
    session = scripted(plugins, settings={"p": {"enabled": False}})
    assert session.step("Fine.").shown == "Fine."


def test_no_session_opens_if_it_fails_a_check_at_load(plugin, dsh_home):
    host = Host({"p": plugin(REQUIRED, tool_cal=lambda: None)})
    with pytest.raises(InputError, match=r"p is required, and did not load.*tool_cal"):
        Chat(host, model="m")


def test_one_that_no_longer_imports_is_remembered(install, command, tmp_path, monkeypatch):
    def listed():
        return next(row for row in json.loads(command("list", "--json").out) if row["name"] == "v")

    def open_session():
        argv = [sys.executable, "-c", "from dsh_core import Host; Host().session()"]
        return subprocess.run(argv, capture_output=True, encoding="utf-8")

    install("v", SOURCE)
    module = tmp_path / "site" / "v.py"
    assert listed() == {"name": "v", "version": "1.2", "active": True, "required": True}
    module.write_text("import no_such_module")
    assert "(required) inactive: ModuleNotFoundError" in command("list").out
    assert "v is required, and did not load" in open_session().stderr
    with monkeypatch.context() as patch:
        patch.setenv("DSH_PLUGINS_DISABLE", "v")
        assert open_session().returncode == 0

    module.write_text(SOURCE.replace("required=True", ""))
    assert "required" not in listed()
    module.write_text("import no_such_module")
    assert open_session().returncode == 0
