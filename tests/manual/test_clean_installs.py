"""Installs as the manual says, outside the checkout. This needs a package index."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_core import Message
from dsh_core.formats.openai_messages import message_to_openai
from dsh_core.testing.dsh import StockDsh
from dsh_core.testing.provider import ScriptedProvider

ROOT = Path(__file__).parents[2]
PLUGINS = ["longtask-guard", "reasoning-summary", "summary-index", "thinking-guard"]
pytestmark = [
    pytest.mark.skipif(not os.environ.get("TEST_INSTALLS"), reason="run by `nox -s installs`"),
    pytest.mark.timeout(900),
]


@pytest.fixture
def run(tmp_path, dsh_home):
    """Runs a program of a new virtual environment."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")

    def program(name, *arguments):
        return subprocess.check_output([programs / name, *arguments], cwd=tmp_path)

    program.python = programs / "python"
    return program


@pytest.mark.parametrize("plugin", PLUGINS)
@pytest.mark.parametrize("source", ["wheels", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_core_with_one_plugin(run, tmp_path, installer, source, plugin):
    if source == "git":
        url = f"git+{ROOT.as_uri()}#subdirectory=packages"
        packages = [f"{url}/dsh-core", f"{url}/{plugin}"]
    else:
        names = ("core", plugin.replace("-", "_"))
        packages = [next(ROOT.glob(f"dist/dsh_{name}-*.whl")) for name in names]
    if installer == "pip":
        run("pip", "install", "--quiet", *packages)
    else:
        argv = ["uv", "pip", "install", "--quiet", "--python", run.python, *packages]
        subprocess.run(argv, cwd=tmp_path, check=True)
    assert b"installed alone" in run("python", ROOT / "scripts/check_install.py", plugin)


def test_the_tutorial_with_real_installs(run, tmp_path):
    run("pip", "install", "--quiet", ROOT / "packages/dsh-core", "pytest")
    run("dsh-plugins", "new", "tidy")
    run("pip", "install", "--quiet", "-e", "./dsh-tidy")
    run("pytest", "dsh-tidy")
    assert [row["name"] for row in json.loads(run("dsh-plugins", "list", "--json"))] == ["tidy"]
    messages = [Message.of("user", "Say it."), Message.of("assistant", "A colour.")]
    (tmp_path / "chat.json").write_text(json.dumps([*map(message_to_openai, messages)]))
    effects = json.loads(run("dsh-plugins", "replay", "chat.json", "--json"))["effects"]
    assert [(effect["plugin"], effect["kind"]) for effect in effects] == [("tidy", "repair")]
    run("dsh-plugins", "link")
    with (
        ScriptedProvider(["A fine colour."]) as model,
        StockDsh(tmp_path, model, linked=False) as dsh,
    ):
        assert dsh.run("Say it.").text == "A fine color."
