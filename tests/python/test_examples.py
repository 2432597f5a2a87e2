"""Runs the examples, and the code in docs/python.md."""

import asyncio
import re
import runpy
import sys
from pathlib import Path

import pytest
from langsmith import tracing_context

from dsh_core import Reasoning
from dsh_core.testing import call

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def project(provider, dsh_home, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "README").write_text("The project's own words.")
    (tmp_path / "secret").write_text("Not for the model.")
    monkeypatch.chdir(tmp_path / "project")
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    with tracing_context(enabled=False):
        yield
    asyncio.set_event_loop(None)
    loop.close()


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("code", BLOCKS, ids=["loop", "langchain", "pydantic-ai"])
def test_the_manuals_code(provider, capsys, code):
    provider.add(call("exists", path="README"), "<think>Hm.</think>There is.")
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out.strip() == "There is."
    assert provider.steps[-1].body["messages"][-1]["content"] == "true"


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("agent.py", "m"),
        ("langchain_agent.py", "openai:m"),
        ("pydantic_ai_agent.py", "openai-chat:m"),
    ],
)
def test_the_example_agents(provider, run, leaked, name, model):
    note = "<summary>Read the README.</summary>"
    provider.add(
        leaked("README"), [note, call("read", path="../secret")], Reasoning("Hm."), "Fine."
    )
    assert run(name, model, "Look around.").startswith("Fine.\n")
    last = str(provider.steps[-1].body["messages"])
    assert "own words." in last
    assert "[Action summary]" in last
    assert "Not for the model." not in last


def test_the_loop_example_is_short_compacts_and_resumes(provider, run):
    assert len((ROOT / "examples/agent.py").read_text("utf-8").splitlines()) <= 40
    provider.add([call("read", path="README")] * 150, [call("read", path="README")] * 50)
    provider.add("I read the README.", "Done.", "Yes.")
    session = re.search(r"\[session (.+)\]", run("agent.py", "m", "Read it."))[1]
    assert run("agent.py", "m", "Sure?", session).startswith("Yes.\n")
    messages = provider.steps[-1].body["messages"]
    assert messages[0]["content"] == "I read the README."
    assert len(messages) < 60
