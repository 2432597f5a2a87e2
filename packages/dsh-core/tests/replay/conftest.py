import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dsh_core import Host
from dsh_core.frontends.replay.recordings import open_recording
from dsh_core.frontends.replay.run import replay
from dsh_core.model.zstd import zstd

LOGS = Path(__file__).with_name("logs")
PLACES = {
    "claude": ".claude/projects/-work",
    "codex": ".codex/sessions/2027/01/02",
    "opencode": ".local/share/opencode",
    "pi": ".pi/agent/sessions/--work--",
}
AGENTS_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "OPENCODE_DB", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The user's folder, so that no test finds the developer's own sessions."""
    for name in AGENTS_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def recorded():
    """`recorded(release)` is the rows of the log that this release of DSH wrote."""

    def rows(release="0.2.1rc2"):
        path = LOGS / f"dsh-{release}.jsonl"
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    return rows


@pytest.fixture
def write(tmp_path):
    """Writes bytes as they are, and rows as a log; one named `.zstd` gets a frame a line."""

    def write(content, name="session.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            lines = [json.dumps(row).encode() + b"\n" for row in content]
            content = b"".join(map(zstd.compress, lines) if name.endswith(".zstd") else lines)
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def play(dsh_home):
    """`play(path, plugins)` replays in this process, and returns the outcome and the requests."""

    def play(path, plugins=None, **options):
        requests = []
        with Host(plugins or {}, strict=True) as host:
            outcome = replay(host, open_recording(path), on_request=requests.append, **options)
        return outcome, requests

    return play


@pytest.fixture
def agents_log():
    """`agents_log("pi")` is the rows of a log that the agent wrote, or opencode's export."""

    def read(agent, name="session"):
        if agent == "opencode":
            return json.loads((LOGS / agent / f"{name}.json").read_bytes())
        return list(map(json.loads, (LOGS / agent / f"{name}.jsonl").read_bytes().splitlines()))

    return read


@pytest.fixture
def place_logs(home):
    """`place_logs("pi")` puts an agent's recorded logs where it keeps them, and returns where."""

    def place(agent, folder=None):
        folder = folder or home / PLACES[agent]
        if agent != "opencode":
            return shutil.copytree(LOGS / agent, folder)
        folder.mkdir(parents=True)
        with closing(sqlite3.connect(folder / "opencode.db")) as database:
            database.executescript((LOGS / agent / "database.sql").read_text("utf-8"))
            database.execute("PRAGMA journal_mode = WAL")
        return folder

    return place
