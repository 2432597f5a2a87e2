import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from dsh_core import Conversation, Host, Message, PluginSpec, Tool
from dsh_core.cli.main import cli
from dsh_core.storage.database import as_key
from dsh_core.testing.stored import stored_bytes

DAY = 86_400
DENIED = PermissionError(13, "Permission denied")


class Note(BaseModel):
    name: str


class Home:
    """Stored sessions whose plugin writes files."""

    def __init__(self, plugin, project):
        def keep(ctx, note):
            ctx.state["last"] = note.name
            ctx.report("kept", note.name)
            return str(ctx.files.write("archive", note.name, note.name * 100))

        self.plugins = {"toy": plugin(PluginSpec(tools=[Tool("keep", "", Note, keep)]))}
        self.host = Host(self.plugins, strict=True)
        self.project = project
        project.mkdir()

    def add(self, name, *files, days=0, text="Hello.", **options):
        session = self.host.session(name, **{"cwd": self.project} | options)
        return self.fill(session, *files, days=days, text=text)

    def fill(self, session, *files, days=0, text="Hello."):
        """Returns the paths of `files`."""
        Conversation(session).add(Message.of("user", text))
        paths = [Path(session.call_tool("keep", {"name": file}).text) for file in files]
        self.host.settings.save(f"session:{session.id}", "toy", {"enabled": True})
        assert session.save()
        then = time.time() - days * DAY
        sql = "UPDATE sessions SET updated = ? WHERE id = ?"
        self.host.store.database.query(sql, (then, as_key(session.id)))
        for path in paths:
            os.utime(path, (0, min(then, path.stat().st_mtime)))
        return paths

    def stored(self):
        return sorted(info.header.id for info, _ in self.host.store.sessions.recent())

    def dump(self):
        with closing(sqlite3.connect(self.host.store.path)) as connection:
            return "\n".join(connection.iterdump())

    def reopened(self, name):
        with Host(self.plugins, strict=True) as host:
            return [message.text for message in host.find_session(name).history.messages]


@pytest.fixture
def home(plugin, dsh_home, tmp_path):
    home = Home(plugin, tmp_path / "my project")
    yield home
    home.host.close()


def prune(*arguments, code=0):
    result = CliRunner().invoke(cli, ["prune", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_it_previews_and_changes_nothing(home, command):
    (file,) = home.add("old", "a.txt", days=31, text="Fix the \x1b[31m parser")
    home.add("new", days=29)
    before, done = home.dump(), command("prune")
    assert done.code == 0
    assert "Fix the \\x1b[31m parser" in done.out
    assert f"1 file in {file.parent}" in done.out
    assert "Would remove 1 session and 1 file" in done.out
    assert (home.dump(), file.exists()) == (before, True)
    preview = json.loads(prune("--json"))
    assert (preview["sessions"], preview["files"]) == (["old"], [str(file)])
    assert json.loads(prune("--json", "--yes")) == preview | {"removed": True}


def test_a_session_goes_with_its_rows_settings_and_files(home):
    (gone,) = home.add("old", "a.txt", days=31)
    (kept,) = home.add("new", "b.txt")
    home.host.settings.save("global", "toy", {"enabled": True})
    home.host.store.database.query("INSERT INTO links VALUES (x'01', ?, x'')", (b"old",))
    (gone.parent / "mine.txt").write_text("mine")
    assert "Removed 1 session and 1 file" in prune("--yes")
    assert b"old".hex().upper() not in home.dump()
    assert home.host.store.overrides.scopes() == ["global", "session:new"]
    assert sorted(p.name for p in kept.parent.iterdir()) == [".gitignore", "b.txt", "mine.txt"]
    assert home.reopened("new") == ["Hello."]
    assert prune("--yes") == "Nothing to remove.\n"


def test_the_space_is_given_back_while_a_host_has_the_store_open(home, dsh_home):
    def size():
        return sum(file.stat().st_size for file in dsh_home.glob("store*"))

    home.add("old", days=40, text=os.urandom(3_000_000).hex())
    home.add("new")
    assert size() > 3_000_000
    prune("--yes")
    assert size() < 200_000


def test_the_choice_of_sessions(home):
    for name, days in {"a": 10, "b": 5, "c": 0, "../d \ud83d": 0}.items():
        home.add(name, days=days)
    assert "Nothing" in prune("--session", "b", "--older-than", "7", "--yes")
    assert "no session x is stored" in prune("--session", "a", "--session", "x", "--yes", code=1)
    prune("--older-than", "-1", "--yes", code=2)
    prune("--older-than", "7.5", "--yes")
    prune("--session", "../d \ud83d", "--yes", "--json")
    assert home.stored() == ["b", "c"]
    prune("--older-than", "0", "--yes")
    assert home.stored() == []


def test_whatever_a_kept_fork_builds_on_stays(home):
    (file,) = home.add("root", "a.txt", days=90, text="one")
    middle = home.host.fork(home.host.session("root").snapshot(), "middle")
    home.fill(middle, days=80, text="two")
    home.fill(home.host.fork(middle.snapshot(), "dead end"), days=70)
    home.fill(home.host.fork(middle.snapshot(), "tip"), text="three")
    assert "Keeping middle: the session tip builds on it." in prune("--yes")
    assert home.stored() == ["middle", "root", "tip"]
    assert home.reopened("tip") == ["one", "two", "three"]
    prune("--session", "root", "--yes")
    assert file.exists()
    prune("--older-than", "0", "--yes")
    assert (home.stored(), file.exists()) == ([], False)


def test_the_parents_of_a_kept_subagent_stay(home):
    home.add("grandparent", days=90)
    home.add("parent", days=90, parent="grandparent")
    home.add("child", parent="parent")
    home.add("finished", days=90, parent="child")
    home.add("orphan", parent="never stored")
    prune("--yes")
    assert home.stored() == ["child", "grandparent", "orphan", "parent"]
    assert "session:grandparent" in home.host.store.overrides.scopes()


def test_a_shared_file_stays_until_its_last_session_goes(home):
    shared, own = home.add("old", "shared.txt", "own.txt", days=40)
    (home.project / "sub").mkdir()
    (other_path,) = home.add("new", "shared.txt", cwd=home.project / "sub" / "..")
    assert other_path != shared
    assert "Keeping 1 file that other sessions use." in prune("--yes")
    assert (shared.exists(), own.exists()) == (True, False)
    prune("--session", "new", "--yes")
    assert not shared.exists()


def test_files_that_are_no_longer_only_ours_stay(home):
    edited, folder, missing = home.add("old", "edited.md", "folder", "missing", days=40)
    edited.write_text("My own notes.")
    missing.unlink()
    folder.unlink()
    folder.mkdir()
    os.utime(folder, (0, 0))
    assert json.loads(prune("--yes", "--json"))["changedFiles"] == [str(edited), str(folder)]
    assert edited.read_text() == "My own notes."
    assert folder.is_dir()


def test_a_private_folder_goes_with_its_last_file(home, dsh_home):
    home.add("old", "a.txt", days=40, cwd=None)
    (kept,) = home.add("new", "a.txt", cwd=None)
    prune("--yes")
    assert list((dsh_home / "files").iterdir()) == [kept.parent.parent]


@pytest.mark.parametrize(
    ("method", "error"),
    [("unlink", DENIED), ("lstat", DENIED), ("unlink", KeyboardInterrupt())],
)
def test_files_left_by_a_failure_go_in_the_next_run(home, monkeypatch, method, error):
    def refuse(*_, **__):
        raise error

    left, reused = home.add("old", "left.txt", "reused.txt", days=40)
    with monkeypatch.context() as patch:
        patch.setattr(Path, method, refuse)
        output = prune("--yes", code=1)
    assert (f"{left}: Permission denied" in output) == isinstance(error, OSError)
    home.add("new", "reused.txt")
    assert "Removed 0 sessions and 1 file" in prune("--yes")
    assert (left.exists(), reused.exists()) == (False, True)


def test_a_session_that_a_running_host_still_holds_comes_back_whole(home):
    home.add("root", days=40, text="one")
    fork = home.host.fork(home.host.session("root").snapshot(), "fork")
    home.fill(fork, days=40, text="two")
    prune("--yes")
    assert home.stored() == []
    home.fill(fork, text="three")
    assert home.reopened("fork") == ["one", "two", "three"]


def test_no_store_is_not_made(dsh_home):
    assert prune("--yes") == "Nothing to remove.\n"
    assert "no session is stored" in prune("--session", "x", code=1)
    assert not dsh_home.exists()


def test_nothing_goes_if_a_session_cannot_be_read(home):
    (file,) = home.add("old", "a.txt", days=40)
    home.add("new")
    home.host.store.database.query("UPDATE sessions SET info = x'7b' WHERE id = ?", (b"new",))
    before = home.dump()
    assert "is damaged" in prune("--yes", code=1)
    assert (home.dump(), file.exists()) == (before, True)


def test_what_a_kill_left_half_written_goes_once_it_is_old(home):
    (kept,) = home.add("recent", "a.txt")
    private = home.host.home / "files" / "unsaved" / "archive"
    private.mkdir(parents=True)
    old = [folder / ".partial-abcd1234" for folder in (kept.parent, private)]
    being_written = kept.with_name(".partial-efgh5678")
    for path in (*old, being_written):
        path.write_text("hal")
    for path in old:
        os.utime(path, (0, time.time() - DAY))
    assert CliRunner().invoke(cli, ["prune", "--yes"]).exit_code == 0
    assert [path.exists() for path in (kept, being_written, *old)] == [True, True, False, False]


def test_a_named_session_goes_and_its_forks_keep_only_the_past_that_they_share(home):
    (early,) = home.add("base", "early.txt", text="Shared.")
    base = home.host.session("base")
    fork = home.host.fork(base.snapshot(), "fork")
    (late,) = home.fill(base, "late.txt", text="A later secret.")
    home.fill(fork, text="Forked.")
    home.fill(home.host.fork(fork.snapshot(), "second"), text="Forked again.")
    prune("--session", "base", "--yes")
    assert home.stored() == ["fork", "second"]
    assert b"later secret" not in stored_bytes(home.host.home)
    assert home.host.store.database.query("PRAGMA freelist_count") == [(0,)]
    assert (early.exists(), late.exists()) == (True, False)
    assert home.reopened("second") == ["Shared.", "Forked.", "Forked again."]
    prune("--session", "fork", "--yes")
    assert home.reopened("second") == ["Shared.", "Forked.", "Forked again."]
    prune("--session", "second", "--yes")
    assert not early.exists()


def test_removing_a_fork_names_the_sessions_that_keep_its_past(home):
    home.add("base", "early.txt", text="Shared.")
    middle = home.host.fork(home.host.session("base").snapshot(), "middle")
    home.fill(middle, text="Forked.")
    home.fill(home.host.fork(middle.snapshot(), "tip"), text="Forked again.")
    assert "add: --session base --session middle" in prune("--session", "tip", "--yes")
    assert home.stored() == ["base", "middle"]


def test_files_are_found_in_a_project_that_has_moved(home, tmp_path):
    (file,) = home.add("old", "a.txt")
    home.host.close_session("old")
    moved = home.project.rename(tmp_path / "moved")
    home.fill(home.host.session("old", cwd=moved))
    prune("--session", "old", "--yes")
    assert not (moved / "archive" / file.name).exists()


def test_files_whose_records_a_kill_lost_go_too(home, dsh_home):
    (recorded,) = home.add("old", "a.txt", cwd=None)
    unrecorded = recorded.with_name("b.txt")
    unrecorded.write_text("text")
    never_saved = [dsh_home / "files" / name / "c.txt" for name in ("stale", "running")]
    for file in never_saved:
        file.parent.mkdir()
        file.write_text("text")
    os.utime(never_saved[0], (0, time.time() - 40 * DAY))
    prune("--session", "old", "--yes")
    assert not unrecorded.exists()
    prune("--yes")
    assert [file.exists() for file in never_saved] == [False, True]
