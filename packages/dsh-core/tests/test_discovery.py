import json
import runpy
from collections.abc import Callable
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import pytest
from click.testing import CliRunner
from pydantic import BaseModel, Field

from dsh_core import About, Host, Inject, PluginSpec, Settings, Tool, hookimpl
from dsh_core.api import spec
from dsh_core.cli.main import cli


def test_order_does_not_depend_on_registration(plugin, scripted):
    def injecting(text, order):
        return plugin(PluginSpec(order=order), agent_pre_step=lambda: [Inject(text)])

    class First:
        @hookimpl(tryfirst=True)
        def agent_pre_step(self):
            return [Inject("first")]

    plugins = {"z": First, "b": injecting("b", 5), "a": injecting("a", 5), "c": injecting("c", 1)}
    for names in permutations(plugins):
        session = scripted({name: plugins[name] for name in names})
        assert [message.text for message in session.request().messages] == ["first", "c", "a", "b"]


class Wrapper:
    @hookimpl(wrapper=True)
    def llm_stream(self):
        return (yield)


class NoDefault(Settings):
    size: int


class Nothing(BaseModel):
    pass


class NotJson(BaseModel):
    then: Callable


class PlainLabel(Settings):
    size: Annotated[int, About("Size")] = 1


class Aliased(Settings):
    max_size: int = Field(1, alias="maxSize")


async def waits():
    pass


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda plugin: plugin(llm_streem=lambda: None), "llm_streem"),
        (lambda plugin: plugin(llm_stream=lambda context: None), "context"),
        (lambda plugin: plugin(PluginSpec(api_version=2)), "API version 2"),
        (lambda plugin: plugin("a spec"), "not a PluginSpec"),
        (lambda plugin: plugin(PluginSpec(settings=NoDefault)), "size has no default"),
        (lambda plugin: plugin(PluginSpec(tools=[Tool("a b", "", Nothing, str)])), "'a b'"),
        (lambda plugin: plugin(PluginSpec(tools=[Tool("mine", "", Nothing, str)])), "taken by a"),
        (lambda plugin: Wrapper, "wrapper"),
        (lambda plugin: plugin(llm_reply=waits), "write a plain def"),
        (lambda plugin: plugin(PluginSpec(tools=[Tool("t", "", Nothing, waits)])), "t is async"),
        (lambda plugin: SimpleNamespace(llm_reply=lambda: None), "llm_reply is not marked"),
        (lambda plugin: hookimpl(lambda: None), "name the module"),
        (lambda plugin: plugin(PluginSpec(about="text")), "about=Words"),
        (lambda plugin: plugin(PluginSpec(state=Nothing)), "state must be a dataclass"),
        (lambda plugin: plugin(PluginSpec(settings=PlainLabel)), "About(Words"),
        (lambda plugin: plugin(PluginSpec(settings=Aliased)), "remove the alias"),
        (lambda plugin: plugin(PluginSpec(tools=[Tool("t", "", dict, str)])), "pydantic model"),
        (lambda plugin: plugin(PluginSpec(tools=[Tool("t", "", NotJson, str)])), "JsonSchema"),
    ],
)
def test_a_wrong_plugin_costs_only_itself(plugin, dsh_home, make, reason):
    good = plugin(PluginSpec(tools=[Tool("mine", "", Nothing, str)]))
    host = Host({"a": good, "b": make(plugin)})
    assert [found.name for found in host.plugins] == ["a"]
    assert reason in host.inactive[0].reason


def test_a_plugin_that_names_no_api_version_keeps_the_first_when_the_host_moves_on(tmp_path):
    source = Path(spec.__file__).read_text("utf-8")
    next_release = tmp_path / "next_spec.py"
    next_release.write_text(source.replace("API_VERSION = 1", "API_VERSION = 2"), "utf-8")
    names = runpy.run_path(str(next_release))
    assert (names["API_VERSION"], names["PluginSpec"]().api_version) == (2, 1)


def test_list_says_why_a_plugin_is_inactive(install, command, monkeypatch):
    install("noisy", "print('hello')")
    install("broken", "import no_such_module")
    install("leaving", "raise SystemExit(3)")
    install("left-out", "raise RuntimeError('never imported')")
    monkeypatch.setenv("DSH_PLUGINS_DISABLE", "Left_Out, not-installed")
    rows = {row["name"]: row for row in json.loads(command("list", "--json").out)}
    assert rows["noisy"] == {"name": "noisy", "version": "1.2", "active": True}
    assert "no_such_module" in rows["broken"]["reason"]
    assert "SystemExit" in rows["leaving"]["reason"]
    assert "DSH_PLUGINS_DISABLE" in rows["left-out"]["reason"]
    assert not rows["broken"]["active"]


def test_a_misspelt_command_gets_the_nearest():
    assert "Did you mean 'list'?" in CliRunner().invoke(cli, ["lst"]).stderr
