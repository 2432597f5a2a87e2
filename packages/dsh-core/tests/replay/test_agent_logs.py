"""The readers, on logs that the real clients wrote."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dsh_core import Host, InputError
from dsh_core.frontends.replay.finding import chosen_log, logs_in
from dsh_core.frontends.replay.playback import Counts
from dsh_core.frontends.replay.report import notes_on
from dsh_core.model.zstd import zstd
from dsh_core.panel.digest import session_figures

LOGS = Path(__file__).with_name("logs")
ANSWERED = json.loads((LOGS / "answered.json").read_bytes())
IN_LINES = ["claude", "codex", "pi"]
NAMES = {"claude": "Claude Code", "codex": "Codex", "opencode": "opencode", "pi": "pi"}


def main_log(agent):
    return next((LOGS / agent).glob("session.json*"))


def story(played):
    outcome, requests = played
    return outcome.counts, [[(m.role, m.all_text) for m in r.messages] for r in requests]


@pytest.mark.parametrize("agent", ANSWERED)
def test_the_counts_are_the_providers(agent, play):
    answered = ANSWERED[agent]["session"]
    outcome, requests = play(main_log(agent))
    # pi asks twice for a summary that splits a turn.
    compactions = answered["summaryRequests"] - (agent == "pi")
    assert outcome.counts == Counts(3, answered["steps"], answered["toolCalls"], compactions)
    assert notes_on(outcome) == []
    assert outcome.session.info.title.strip('"') == "What is in the notes?"

    reply, *results = requests[1].messages[-3:]
    assert (reply.reasoning, reply.text) == ("Both at once.", "Reading.")
    assert [m.tool_call_id for m in results] == [call.id for call in reply.tool_calls]
    assert "kettle is slow" in results[0].text
    last = requests[-1].messages
    (summary,) = [message for message in last if message.source_kind == "compact-checkpoint"]
    assert ("This session is" if agent == "claude" else "needs descaling") in summary.text
    assert "Reading." not in [message.text for message in last]
    assert last[-1].text.strip('"') == "Go on."


@pytest.mark.parametrize("agent", IN_LINES)
@pytest.mark.parametrize(
    "save",
    [lambda data: b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"), zstd.compress],
    ids=["BOM and CRLF", "zstd"],
)
def test_as_people_save_it(agent, save, write, play):
    saved = write(save(main_log(agent).read_bytes()), "my 日志.txt")
    assert story(play(saved)) == story(play(main_log(agent)))


@pytest.mark.parametrize(
    "chatter",
    [
        "Exporting session: ses_1\n",
        "[plugin] ready\r\nses_1",
        "\n",
        '{"level":1}\n[hook] {a}\n' * 200,
    ],
    ids=range(4),
)
@pytest.mark.parametrize("indent", [None, 2])
def test_an_export_may_begin_with_chatter(chatter, indent, agents_log, write, play):
    saved = write((chatter + json.dumps(agents_log("opencode"), indent=indent) + "\nBye.").encode())
    assert story(play(saved)) == story(play(main_log("opencode")))


@pytest.mark.parametrize("agent", IN_LINES)
def test_unknown_rows_are_counted_and_a_torn_end_is_left_out(agent, write, play):
    lines = main_log(agent).read_bytes().splitlines(keepends=True)
    lines[6:6] = [b'{"type":"hologram","payload":{}}\n'] * 2 + [b'{"type":"us\n', b"[1]\n"]
    played = play(write(b"".join([*lines, lines[5][:25]])))
    assert story(played) == story(play(main_log(agent)))
    assert played[0].unknown_rows == {"hologram": 2, "not JSON": 1, "?": 1}
    unknown, torn = notes_on(played[0])
    assert "4 (hologram," in unknown
    assert f"({len(lines) + 1}) is cut short" in torn


@pytest.mark.parametrize(
    "content",
    [b'{"role":"user"}\n{"role":"assistant"}\n', b'{"theme":"dark"}', b"# Chat\n", b"[1, 2]"],
)
def test_an_unknown_format_is_named(content, write, play):
    with pytest.raises(InputError, match="unknown format"):
        play(write(content))


@pytest.mark.parametrize("agent", ANSWERED)
def test_a_saved_replay_knows_where_it_is_from(agent, agents_log, play):
    recorded_on = datetime.fromisoformat(agents_log("pi")[0]["timestamp"]).date()
    id_ = play(main_log(agent), save=True, source="here")[0].session.id
    with Host({}) as host:
        info = host.store.sessions.info(id_)
    assert (info.agent, info.source, info.header.cwd) == (NAMES[agent], "here", "/recording/work")
    assert info.route.model == ("claude-opus-4-6" if agent == "claude" else "deepseek-flash")
    assert datetime.fromtimestamp(info.created, UTC).date() == recorded_on


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_a_saved_subagent_finds_its_parent(agent, place_logs, play):
    sessions = [play(log, save=True)[0].session for log in logs_in(place_logs(agent)).logs]
    (child,) = [session for session in sessions if session.info.header.parent]
    with Host({}) as host:
        parent = host.store.sessions.info(child.info.header.parent)
    assert child.info.title == "Count the cups."
    assert parent.title.strip('"') == "What is in the notes?"


def test_a_log_that_has_grown_replaces_its_saved_replay(agents_log, write, play):
    rows = agents_log("pi")
    first = play(write(rows[:6]), save=True)[0].session.id
    assert play(write(rows), save=True)[0].session.id == first
    rows[3]["timestamp"] = "2020-01-01T00:00:00Z"  # Another session under the same id.
    assert play(write(rows), save=True)[0].session.id == f"{first}-2"


def test_opencodes_database_reads_like_its_export(place_logs, agents_log, play):
    database = place_logs("opencode") / "opencode.db"
    log = chosen_log(database, agents_log("opencode")["info"]["id"])
    assert story(play(log)) == story(play(main_log("opencode")))
    assert [path.name for path in database.parent.iterdir()] == ["opencode.db"]
    with pytest.raises(InputError, match="no opencode session nope"):
        chosen_log(database, "nope")


def test_opencodes_older_files_read_like_its_export(agents_log, write, play, tmp_path):
    export = agents_log("opencode")
    session = export["info"]["id"]
    write(json.dumps(export["info"]).encode(), f"storage/session/project/{session}.json")
    for message in export["messages"]:
        id_ = message["info"]["id"]
        write(json.dumps(message["info"]).encode(), f"storage/message/{session}/{id_}.json")
        for part in message["parts"]:
            write(json.dumps(part).encode(), f"storage/part/{id_}/{part['id']}.json")
    (log,) = logs_in(tmp_path).logs
    assert story(play(log)) == story(play(main_log("opencode")))


@pytest.mark.parametrize("copied", [False, True], ids=["live", "copied without its index"])
def test_a_database_that_is_being_written_is_neither_changed_nor_held_up(
    copied, place_logs, agents_log, command, write
):
    folder = place_logs("opencode")
    session = agents_log("opencode")["info"]["id"]
    with closing(
        sqlite3.connect(folder / "opencode.db", timeout=0, isolation_level=None)
    ) as writer:
        writer.execute("DELETE FROM message WHERE data LIKE '%compaction%'")  # Only in the journal.
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("DELETE FROM part")
        if copied:
            for name in ("opencode.db", "opencode.db-wal"):
                copy = write((folder / name).read_bytes(), f"copy/{name}")
            folder = copy.parent

        def files():
            # Opening them here would end this process's locks.
            return {
                path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir()
            }

        before = files()
        done = command("replay", folder / "opencode.db", "--session", session, "--json")
        assert files() == before
        writer.execute("COMMIT")
    counts = json.loads(done.out)["counts"]
    assert (counts["steps"], counts["compactions"]) == (7, 0)


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("spelled", [rb"\1\2.0", rb'\1"\2"'])
def test_numbers_that_a_converter_has_respelled(agent, spelled, write, play):
    data = re.sub(rb'("ordinal":|_tokens":)(\d+)', spelled, main_log(agent).read_bytes())
    assert play(write(data))[0].bill == play(main_log(agent))[0].bill


@pytest.mark.parametrize("order", [("session", "fork"), ("fork", "session")], ids="-".join)
@pytest.mark.parametrize("agent", IN_LINES)
def test_a_log_and_its_fork_that_are_saved_one_by_one_count_each_reply_once(
    agent, order, command, dsh_home
):
    for name in (*order, order[0]):
        assert command("replay", LOGS / agent / f"{name}.jsonl", "--save").code == 0
    with Host() as host:
        ids = [info.header.id for info, _ in host.store.sessions.recent()]
        steps = sum(session_figures(host, id_).steps for id_ in ids)
    assert (len(ids), steps) == (2, sum(ANSWERED[agent][name]["steps"] for name in order))
