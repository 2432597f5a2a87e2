import json
import os

import pytest

from dsh_core import Continue, InputError
from dsh_core.frontends.replay.finding import logs_in
from dsh_core.frontends.replay.playback import Counts
from dsh_core.model.zstd import zstd

RELEASES = ["0.1.0rc6", "0.1.2rc1", "0.1.5rc1", "0.2.1rc2"]
ANSWER = "<think>Both are about a kettle.</think>The kettle is on. 水开了 🫖"


def shape(requests):
    return [[(m.role, m.text, m.tool_call_id) for m in request.messages] for request in requests]


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_gives_the_same_story(release, recorded, write, play, plugin):
    replies, attempts, compactions = [], [], []
    watcher = plugin(
        llm_stream=lambda request: attempts.append(request),
        llm_reply=lambda reply: replies.append(reply),
        compaction_summary=lambda compaction: compactions.append(compaction),
    )
    outcome, requests = play(write(recorded(release), "s.zstd"), {"watcher": watcher})

    assert outcome.counts == Counts(3, 5, 3, 1 if release == "0.1.0rc6" else 3)
    assert (len(requests), len(attempts)) == (5, 6)  # The 503 was retried.
    kinds = [reply.finish.kind for reply in replies]
    assert kinds == ["tool-calls", "tool-calls", "stop", "error", "stop"]
    assert [reply.text for reply in replies[2:]] == [ANSWER, "Let me say that once", "Done."]
    assert replies[0].tool_calls[0].arguments == '{"file_path": "a.txt"}'
    for request in requests:
        assert [m.role for m in request.messages].count("system") == 1
        assert request.messages[0].role == "system"
        assert request.route.provider == "deepseek-official"
        assert request.offers("read")
        assert not any(message.plugin for message in request.messages)
    results = [m for m in requests[2].messages if m.role == "tool"]
    assert [m.is_error for m in results] == [False, True]
    assert results[1].text == 'Error: cannot read "/project/missing.txt": not found'
    assert {c.checkpoint.message.source_kind for c in compactions} == {"compact-checkpoint"}
    # The file that was pruned before its compaction is found at its full length.
    shadowed = [e for c in compactions for e in c.shadowed if e.type == "tool/result"]
    assert shadowed[0].replaces is None
    assert "a.txt" in shadowed[0].message.text


def as_format_2(rows):
    """No release on PyPI writes it: format 0, with each stream moved into the event it led to."""
    result, stream = [rows[0] | {"version": 2, "isSeeded": False}], []
    for row in rows[1:]:
        if row["type"] == "assistant/chunk":
            stream.append({"type": "chunk", "chunk": row["data"]["chunk"]})
            seq = row["seq"]
        elif row["type"].endswith("-chunks"):
            stream.append({"type": row["type"], **row["data"]})
        else:
            if row["type"] == "assistant/message":
                row = row | {"data": row["data"] | {"stream": stream}}
            elif stream:
                result.append({"type": "assistant/attempt", "seq": seq, "data": {"stream": stream}})
            result.append(row)
            stream = []
    return result


@pytest.mark.parametrize(
    "convert", [lambda rows: [rows[0] | {"version": 1}, *rows[1:]], as_format_2], ids=["1", "2"]
)
def test_formats_between_releases(convert, recorded, write, play, plugin):
    def story(rows):
        replies = []
        watcher = plugin(llm_reply=lambda reply: replies.append((reply.content, reply.finish)))
        outcome, requests = play(write(rows), {"watcher": watcher})
        return outcome.counts, shape(requests), replies

    assert story(convert(recorded("0.1.0rc6"))) == story(recorded("0.1.0rc6"))


def test_the_earliest_events_have_no_message_and_no_seq(write, play, plugin):
    def said(kind, text, **data):
        content = [{"type": "text", "text": text}]
        return {"type": kind, "data": {"content": content, **data}, "surfaceOp": "append"}

    replies = []
    rows = [
        {"type": "session", "version": 0, "id": "s"},
        {"type": "step/start"},
        said("user/message", "hi", source={"kind": "plugin", "plugin": "other"}),
        said("assistant/message", "hello"),
        said("tool/result", "out", callId="c", isError=False),
        said("steering/message", "wait", source={"kind": "user"}),
        {"type": "step/start"},
    ]
    watcher = plugin(llm_reply=lambda reply: replies.append(reply.text))
    _, requests = play(write(rows), {"watcher": watcher})
    assert shape(requests)[1] == [
        ("user", "hi", None),
        ("assistant", "hello", None),
        ("tool", "out", "c"),
        ("user", "wait", None),
    ]
    assert requests[0].messages[0].plugin == "other"
    assert replies == ["hello"]


def test_hooks_see_what_they_would_have_seen_live(recorded, write, play, plugin):
    steps, deltas = [], []

    class Listener:
        order, held = 100, 0

        def feed(self, chunk):
            deltas.append(getattr(chunk, "text", None))

    def before(ctx, step):
        incoming = [m.text for m in step.incoming if m.source_kind == "user"]
        steps.append((step.turn, step.step, incoming, len(ctx.session.messages), ctx.now))

    rows = recorded()
    watcher = plugin(agent_pre_step=before, llm_stream=lambda: [Listener()])
    play(write(rows), {"watcher": watcher})
    start = next(row["time"] for row in rows if row["type"] == "step/start")
    assert steps[0] == (1, 1, ["What do the files say?"], 0, start / 1000)
    assert [step[:2] for step in steps] == [(1, 1), (1, 2), (1, 3), (2, 1), (3, 1)]
    assert [text for text in deltas if text][:2] == ["Look at the first file.", "Reading it."]


def test_a_continuation_is_reported_in_its_own_turn(recorded, write, play, plugin):
    nagger = plugin(llm_reply=lambda reply: [Continue("go on")] if reply.text == ANSWER else None)
    outcome, requests = play(write(recorded()), {"nagger": nagger})
    assert [(e.kind, e.text, e.turn, e.step) for e in outcome.effects] == [
        ("inject", "go on", 1, 3)
    ]
    assert not any(m.plugin for request in requests for m in request.messages)


@pytest.mark.parametrize("release", ["0.1.0rc6", "0.2.1rc2"])
def test_what_a_fork_copied_is_only_history(release, recorded, write, play, plugin):
    rows = recorded(release)
    ends = [at for at, row in enumerate(rows) if row["type"] == "turn/end"]
    if release == "0.1.0rc6":
        rows[0]["seedLength"] = rows[ends[1]]["seq"] + 1
    else:
        rows[0]["isSeeded"] = True
        for end in ends[:2]:
            rows[end + 1] |= {"type": "session/end-seed", "data": {"inherited": True}}
    replies = []
    watcher = plugin(llm_reply=lambda reply: replies.append(reply.text))
    _, requests = play(write(rows), {"watcher": watcher})
    assert replies == ["Done."]
    assert shape(requests) == shape(play(write(recorded(release)))[1])[-1:]


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data.rstrip(),
        zstd.compress,
    ],
)
def test_as_people_save_it(save, recorded, write, play):
    clean = write(recorded())
    outcome, requests = play(write(save(clean.read_bytes()), "my 日志.txt"))
    assert shape(requests) == shape(play(clean)[1])
    assert outcome.notes == []


@pytest.mark.parametrize(
    ("name", "tear", "note"),
    [
        ("s.jsonl", lambda data: data[:-9], "last line"),
        ("s.jsonl", lambda data: data + b"\0" * 64, "last line"),
        ("s.zstd", lambda data: data[:-9], "last zstd frame"),
        ("s.zstd", lambda data: data + b"\x28\xb5", "last zstd frame"),
        ("s.zstd", lambda data: data + b"\0" * 64, "last zstd frame"),
    ],
)
def test_a_torn_end_is_reported_and_the_rest_used(name, tear, note, recorded, write, play):
    outcome, _ = play(write(tear(write(recorded(), name).read_bytes()), name))
    assert outcome.counts == Counts(3, 5, 3, 3)
    assert [note in text for text in outcome.notes] == [True]


def test_damage_before_the_end_is_refused(recorded, write, play):
    frames = [zstd.compress(json.dumps(row).encode() + b"\n") for row in recorded()]
    frames[20] = b"junk" + frames[20][4:]
    with pytest.raises(InputError, match="damaged before its end"):
        play(write(b"".join(frames)))
    lines = write(recorded()).read_bytes().split(b"\n")
    lines[20] = lines[20][:30]
    with pytest.raises(InputError, match="line 21: not valid JSON"):
        play(write(b"\n".join(lines)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [rows[0] | {"version": 5}], "format 5, from a newer DSH"),
        (lambda rows: rows[1:], "begins with a whole line"),
        (lambda rows: rows + rows, "a second session begins"),
        (lambda rows: [*rows[:5], *rows[4:]], "line 6: seq 3 is out of order"),
        (lambda rows: [rows[0], rows[1] | {"time": 1e99}], 'line 2: "time" must be'),
        (lambda rows: [rows[0], [1]], "line 2: an event must be"),
        (lambda rows: [rows[0], rows[1] | {"sourceEventSeqs": [[0, 9_000_000]]}], "more source"),
        (lambda rows: [rows[0], rows[1] | {"type": "compaction/summary"}], "needs the list"),
    ],
)
def test_bad_logs_name_the_cause(change, message, recorded, write, play):
    with pytest.raises(InputError, match=message):
        play(write(change(recorded())))


def test_finding_logs(write, tmp_path):
    names = [
        "--a--/one/session.v4.jsonl.zstd",
        "--b--/two/session.v4.jsonl",
        "--b--/two/session.jsonl.zstd",
        "--b--/two/session.v4.jsonl.tmp",
    ]
    paths = [write(b"{}", f"sessions/{name}") for name in names]
    for age, path in enumerate(paths):
        os.utime(path, (1e9 + age, 1e9 + age))
    found = logs_in(tmp_path / "sessions").newest_first()
    assert [log.path for log in found] == [paths[1], paths[0]]
    assert [log.path for log in logs_in(paths[1].parent).logs] == [paths[1]]
