"""Runs the code in the pages for plugin authors."""

import inspect
import re
import runpy
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import yaml

from dsh_core import Host, ProviderError
from dsh_core.api import hookspecs
from dsh_core.engine import Again
from dsh_core.testing import call, check_any_cut, check_any_fault
from dsh_core.testing.dsh import StockDsh
from dsh_core.testing.provider import ScriptedProvider

from .pages import ROOT, as_plugin, blocks


def run_python(*arguments, cwd):
    done = subprocess.run([sys.executable, "-m", *arguments], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stdout.decode() + done.stderr.decode()


def test_the_shortest_edit(dsh_home):
    source = blocks("docs/writing-a-plugin.md")[0]
    assert len(source.splitlines()) <= 10
    assert check_any_cut(as_plugin(source), "A colour.").text == "A color."


def hook_example(words):
    (source,) = [block for block in blocks("docs/hooks.md") if words in block]
    return as_plugin(source)


def test_the_example_that_judges_calls(scripted):
    session = scripted(hook_example("def tool_call"))
    session.step(call("delete"), call("cat"))
    assert [asked.name for asked in session.run.calls] == ["read"]


def test_the_example_that_edits_results(scripted):
    session = scripted(hook_example("def tool_result"))
    session.step(call("read"))
    session.results("It is hunter2.")
    assert session.request().messages[-1].text == "It is [redacted]."


def test_the_example_that_removes_a_tool(scripted):
    session = scripted(hook_example("tools=["), tools=["bash", "read"])
    assert [tool.name for tool in session.request().tools] == ["read"]


def test_the_example_that_retries(scripted):
    session = scripted(hook_example("def llm_error"))
    session.step(call("read"))
    session.results("x" * 9000)
    assert isinstance(session.run.step(session.route).fail(ProviderError("size")), Again)
    assert session.request().messages[-1].text == "x" * 200


def test_the_page_on_hooks_has_each_hook_with_its_arguments():
    page = (ROOT / "docs/hooks.md").read_text("utf-8")
    for name, hook in vars(hookspecs).items():
        if hasattr(hook, "dsh_core_spec"):
            assert f"`{name}({', '.join(inspect.signature(hook).parameters)})`" in page


def test_the_example_stage(dsh_home):
    plugins = hook_example("def llm_stream")
    assert check_any_cut(plugins, "...", "..and so...").text == "..and so..."
    check_any_fault(plugins, "..and so...", cut=1)


def test_the_tutorial_ends_with_a_plugin_acting_in_dsh(tmp_path, dsh_home, monkeypatch):
    run_python("dsh_core", "new", "tidy", cwd=tmp_path)
    package = tmp_path / "dsh-tidy"
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["entry-points"] == {"dsh_core.plugins": {"tidy": "dsh_tidy"}}
    _, module, test = blocks("docs/writing-a-plugin.md")
    (package / "src/dsh_tidy/__init__.py").write_text(module, "utf-8")
    with (package / "tests/test_plugin.py").open("a", encoding="utf-8") as file:
        file.write(f"\n\n{test}")
    monkeypatch.setenv("PYTHONPATH", str(package / "src"))
    run_python("pytest", "-q", cwd=package)
    with (
        ScriptedProvider(["A fine colour."]) as model,
        StockDsh(tmp_path, model, plugins={"tidy": module}, only=["tidy"]) as dsh,
    ):
        assert dsh.run("Say it.").text == "A fine color."


def test_the_example_plugin_passes_its_tests(monkeypatch):
    example = ROOT / "examples/dsh-pinned-notes"
    monkeypatch.setenv("PYTHONPATH", str(example / "src"))
    run_python("pytest", "-q", "-p", "no:cacheprovider", "tests", cwd=example)


def test_a_plugin_that_the_first_release_wrote_still_passes_its_tests(monkeypatch):
    package = Path(__file__).with_name("first_release")
    monkeypatch.setenv("PYTHONPATH", str(package))
    run_python("pytest", "-q", "-p", "no:cacheprovider", "tidy_tests.py", cwd=package)


def test_the_reference_is_current_and_has_every_public_name():
    script = runpy.run_path(str(ROOT / "scripts/reference_page.py"))
    page = script["PAGE"].read_text("utf-8")
    assert script["page"]() == page, "run: nox -s docs"
    headings = re.findall(r"^### (\w+)$", page, re.MULTILINE)
    assert headings[:3] == ["Message", "Request", "Reply"]
    for module in ("dsh_core", "dsh_core.engine", "dsh_core.testing"):
        assert set(import_module(module).__all__) <= set(headings)


def test_the_settings_page_is_current_and_its_example_is_valid(dsh_home):
    script = runpy.run_path(str(ROOT / "scripts/settings_page.py"))
    assert script["page"]() == script["PAGE"].read_text("utf-8"), "run: nox -s docs"
    examples = yaml.safe_load("\n".join(blocks("docs/settings.md", "yaml")))
    resolved = Host(settings=examples).resolve().checked()
    assert (resolved.language, resolved.warnings) == ("zh", [])
