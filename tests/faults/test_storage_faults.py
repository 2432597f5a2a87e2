"""Storage that fails under all the installed plugins: the turn goes on, and the user is told."""

import hashlib
import json
import multiprocessing
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from dsh_core import Conversation, Host, Message, Reasoning, Route, ToolCall, ToolSchema
from dsh_core.engine import Run
from dsh_core.testing import reply_chunks

EAGER = {
    "longtask-guard": {
        "externalizeAtChars": 0,
        "keepRecentMessages": 2,
        "cooldownMessages": 0,
        "retryEmpty": False,
        "archiveDir": ".dsh-task/archive",
        "reasoningDir": ".dsh-task/reasoning",
    }
}
THOUGHT = "The lock is stale. " * 300
NOBODY = 65534

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


class Agent:
    def __init__(self, root, session="s", call_id="call", workspace=True):
        self.host = Host(home=root / "home", settings=EAGER, strict=True)
        self.session = self.host.session(session, cwd=root / "project" if workspace else None)
        self.conversation = Conversation(self.session)
        self.call_id = call_id
        self.heard = []
        self.session.listen(self.heard.append)

    def step(self, *blocks):
        step = Run(self.host, self.session).step(Route("p", "m"), [ToolSchema("read")])
        self.request = step.request
        for chunk in reply_chunks(*blocks, cut=None):
            step.feed(chunk)
        step.finish()
        return step.reply

    def turn(self, size=5000):
        """Reads four logs and ends with only reasoning, which must reach the user in any case."""
        self.conversation.add(Message.of("user", "Why?"))
        for _ in range(4):
            n = self.session.history.next_seq
            (call,) = self.step(ToolCall(f"{self.call_id}{n}", "read", "{}")).tool_calls
            log = f"src/log_{n}.txt ".ljust(size, ".")
            self.conversation.add(Message.of("tool", log, tool_call_id=call.id))
        assert self.step(Reasoning(THOUGHT)).text.rstrip().endswith("The lock is stale.")
        self.conversation.end_turn()
        return self

    @property
    def stubs(self):
        return [m.text for m in self.request.messages if m.text.startswith("[ctx-externalized]")]

    @property
    def warnings(self):
        return [activity.text for activity in self.heard if activity.kind == "warning"]

    def told(self, words):
        return sum(words in warning for warning in self.warnings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.host.close()


@pytest.fixture
def root(dsh_home):
    """Outside pytest's folder, which another user cannot enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "project").mkdir()
        yield Path(folder)


def in_processes(work, count=1):
    """Runs `work(number)` in children, whose limits and user die with them."""
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=work, args=(number,)) for number in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * count


def limit_file_size(size):
    """As on a full disk, writes fail part of the way through. Python ignores the signal."""
    import resource

    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard if size is None else size, hard))


def give_up_root(root):
    """Permissions do not bind root."""
    if os.geteuid() == 0:
        for path in (root, *root.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        os.setuid(NOBODY)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sql(root, statement):
    with closing(sqlite3.connect(root / "home" / "store.sqlite3")) as connection, connection:
        return connection.execute(statement).fetchall()


@needs_fork
@pytest.mark.parametrize("room", [0, 1000])
@pytest.mark.parametrize("first_turn", [False, True])
def test_a_full_disk_loses_nothing_once_there_is_room_again(root, room, first_turn):
    def work(_):
        with Agent(root) as agent:
            stubs = [] if first_turn else agent.turn().stubs
            limit_file_size(room)
            try:
                agent.turn()
            finally:
                limit_file_size(None)
            assert agent.stubs == stubs
            assert agent.told("archive not writable") == 1
            assert agent.told("cannot use the store")
            assert len(agent.turn().stubs) > len(stubs) + 4
            messages = agent.session.history.messages
        with Agent(root) as again:
            assert again.session.history.messages == messages

    in_processes(work)
    archive = root / "project" / ".dsh-task" / "archive"
    for file in archive.iterdir():
        data = file.read_bytes()
        whole = hashlib.sha256(data).hexdigest().startswith(file.stem)
        assert whole or (file.name, data) == (".gitignore", b"*\n")
    assert sql(root, "PRAGMA integrity_check") == [("ok",)]


@needs_fork
@pytest.mark.parametrize(
    ("folder", "words"), [("project", "archive not writable"), ("home", "cannot use the store")]
)
def test_a_read_only_folder(root, folder, words):
    def work(_):
        with Agent(root, "earlier", workspace=False) as earlier:
            earlier.turn()  # Also loads all code, which the other user may be unable to read.
        give_up_root(root)
        (root / folder).chmod(0o555)
        before = contents(root / folder)
        with Agent(root) as agent:
            agent.turn()
            assert agent.told(words)
            assert bool(agent.stubs) == (folder == "home")
        assert contents(root / folder) == before

    in_processes(work)


def test_a_deleted_project_is_not_made_again_and_its_stubs_still_read(root):
    with Agent(root) as agent:
        stubs = agent.turn().stubs
        shutil.rmtree(root / "project")
        assert agent.turn().stubs == stubs
        assert agent.told("the project folder is gone")
        page = agent.session.call_tool("longtask_read", {"id": stubs[0][-9:-1]}).text
        assert page.endswith(agent.session.history.messages[2].text)
    assert not (root / "project").exists()


def overwrite(root, offset, data):
    with (root / "home" / "store.sqlite3").open("r+b") as file:
        file.seek(offset)
        file.write(data)


DAMAGE = {
    "header": lambda root: overwrite(root, 0, b"not a database at all"),
    "pages": lambda root: overwrite(root, 4096, b"\xff" * 65536),
    "cut": lambda root: os.truncate(root / "home" / "store.sqlite3", 10_000),
    "table": lambda root: sql(root, "DROP TABLE events"),
    "session": lambda root: sql(root, "UPDATE sessions SET info = x'5b5d'"),
    "event": lambda root: sql(root, "UPDATE events SET body = x'7b' WHERE seq = 3"),
    "state": lambda root: sql(root, "UPDATE states SET body = x'7b'"),
    "record": lambda root: sql(root, "UPDATE records SET body = x'7b'"),
    "newer release": lambda root: sql(root, "PRAGMA user_version = 9999"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_store_that_cannot_be_read_is_left_as_it_is(root, damage):
    with Agent(root) as agent:
        agent.turn()
    DAMAGE[damage](root)
    before = contents(root / "home")
    with Agent(root) as agent:
        agent.turn()
        assert agent.told("store.sqlite3")
        assert bool(agent.told("newer release")) == (damage == "newer release")
        assert agent.stubs
    assert contents(root / "home") == before


def test_a_damaged_setting_does_not_stop_the_turn(root):
    with Agent(root) as agent:
        agent.host.settings.save("global", "longtask-guard", {"minTextChars": 1})
    sql(root, "UPDATE overrides SET value = x'7b'")
    with Agent(root) as agent:
        assert agent.turn().told("store.sqlite3")
    assert sql(root, "SELECT value FROM overrides") == [(b"{",)]


def test_a_newer_plugins_data_is_not_overwritten(root):
    rows = "SELECT * FROM states JOIN records USING (plugin) WHERE plugin = 'longtask-guard'"
    with Agent(root) as agent:
        agent.turn()
    sql(root, "UPDATE states SET format = 99 WHERE plugin = 'longtask-guard'")
    before = sql(root, rows)
    with Agent(root) as agent:
        agent.conversation.add(Message.of("user", "Well?"))
        assert agent.step("Yes.").text == "Yes."
        assert agent.told("newer release")
    assert sql(root, rows) == before


@needs_fork
def test_four_processes_open_one_store_at_once_and_lose_nothing(root):
    rounds, together = 6, multiprocessing.get_context("fork").Barrier(4, timeout=60)
    for number in range(rounds):
        (root / str(number) / "project").mkdir(parents=True)

    def work(process):
        for number in range(rounds):
            together.wait()
            with Agent(root / str(number), f"s{process}") as agent:
                assert not agent.turn().warnings
                common = agent.host.session("common", cwd=root / str(number) / "project")
                for n in range(3):
                    common.refresh()
                    common.call_tool("longtask_handoff", {"summary": f"{process} {n}"})

    in_processes(work, 4)
    for folder in (root / str(number) for number in range(rounds)):
        for process in range(4):
            with Agent(folder, f"s{process}") as agent:
                assert len(agent.session.history.messages) == 10
                assert agent.session.call_tool("longtask_read", {}).text.count("id=") == 4
        with Agent(folder, "common") as agent:
            assert agent.session.call_tool("longtask_read", {}).text.count("id=") == 12
        assert len(list((folder / "project").glob(".dsh-task/archive/*.txt"))) == 3


NAMES = ["../x", "../../../x", "..\\x", "..", "C:\\x", "NUL", "a\0b", "\ud83d", "x" * 1500, "~/x"]


@pytest.mark.parametrize("workspace", [False, True])
def test_ids_and_arguments_never_choose_a_path(root, workspace, monkeypatch):
    inner = root / "a" / "b" / "c"
    (inner / "project").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(root))
    for secret in (root / "x", root / "a" / "x", inner / "x", inner / "project" / "x"):
        secret.write_text("private words")
    before = contents(root)
    for name in [*NAMES, str(root / "x")]:
        with Agent(inner, name, name, workspace) as agent:
            assert agent.turn().stubs
            agent.conversation.compact(name, 0, 7)
            for tool in agent.session.tools():
                fields = tool.parameters.get("properties", {})
                texts = [key for key, field in fields.items() if field.get("type") == "string"]
                free = {key: name for key in texts if "enum" not in fields[key]}
                for action in fields.get("action", {}).get("enum", [None]):
                    arguments = json.dumps(free | ({"action": action} if action else {}))
                    assert "private words" not in agent.session.call_tool(tool.name, arguments).text
            assert not agent.warnings
        with Agent(inner, name) as again:
            assert again.session.history.compactions[0].summary == name
    after = contents(root)
    assert before.items() <= after.items()
    ours = (inner / "home", inner / "project" / ".dsh-task")
    assert all(any(map(path.is_relative_to, ours)) for path in after.keys() - before.keys())
