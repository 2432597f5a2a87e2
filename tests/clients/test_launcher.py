"""Each real client under `dsh-plugins run`, set up for its provider as a user would have it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_core import Host
from dsh_core.testing.provider import Answer, ScriptedProvider

from .agents import AGENTS, MODEL

INSTALLED = os.environ.get("TEST_CLIENTS")
pytestmark = [
    pytest.mark.skipif(not INSTALLED, reason="run by `nox -s clients`"),
    pytest.mark.timeout(300),
]


def launch(agent, provider, tmp_path, files, arguments):
    home = tmp_path / "home"
    home.mkdir(exist_ok=True)
    texts = {
        home / path: content if isinstance(content, str) else json.dumps({"$schema": "-"} | content)
        for path, content in files.items()
    }
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    programs = Path(INSTALLED, "node_modules", ".bin").absolute()
    environment = agent.environment(provider.url) | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "PWD": str(tmp_path),
        "DSH_PLUGINS_HOME": str(tmp_path / "plugins"),
        # The scripted provider opens no tunnel, so the client reaches nothing else.
        "HTTPS_PROXY": provider.url,
    }
    done = subprocess.run(
        [sys.executable, "-m", "dsh_core", "run", "--", agent.program, *arguments],
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
    assert all(path.read_text() == text for path, text in texts.items())
    return done


def reader_of(agent, file):
    """A model that writes its call as text, which only the plugins make a call of."""
    file.write_text("The code word is pelican.")
    read = agent.read(file)
    written = json.dumps({"name": read.name, "arguments": json.loads(read.arguments)})

    def model(request):
        if not request.body.get("model"):
            return Answer(status=404)
        if b"pelican" in request.raw or not request.tools:
            return "I have read it."
        return f"<tool_call>\n{written}\n</tool_call>"

    return model


@pytest.mark.parametrize("name", AGENTS)
def test_a_call_is_restored_and_a_resumed_run_is_the_same_conversation(name, tmp_path):
    agent = AGENTS[name]
    with ScriptedProvider(reader_of(agent, tmp_path / "a.txt"), call_ids="random") as provider:
        files = agent.settings(provider.url)
        first = launch(agent, provider, tmp_path, files, agent.arguments("Read it."))
        launch(agent, provider, tmp_path, files, agent.resuming("Again."))
    assert "I have read it." in first.stdout
    assert "call restored" in first.stderr
    with Host(home=tmp_path / "plugins") as host:
        infos = [info for info, _ in host.store.sessions.recent(-1)]
    assert len({info.family or info.header.id for info in infos}) == 1
    assert infos[0].agent.startswith(name)
    assert infos[0].route.provider == ("anthropic" if name == "claude" else "local")


def test_opencodes_models_keep_their_own_addresses(tmp_path):
    agent = AGENTS["opencode"]
    with ScriptedProvider(reader_of(agent, tmp_path / "a.txt")) as provider:
        files = agent.settings(provider.url)
        (config,) = files.values()
        entry = config["provider"]["local"]
        del entry["options"]["baseURL"]
        entry["models"]["other"] = {"provider": {"api": f"{provider.url}/other/v1"}}
        entry["models"][MODEL]["provider"] = {"api": f"{provider.url}/own/v1"}
        done = launch(agent, provider, tmp_path, files, agent.arguments("Read it."))
    assert "call restored" in done.stderr
    assert {request.path for request in provider.steps} == {"/own/v1/chat/completions"}
