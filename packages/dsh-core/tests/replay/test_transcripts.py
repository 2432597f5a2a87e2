import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace
from pydantic import BaseModel

from dsh_core import Host, Inject, InputError, PluginSpec, Tool
from dsh_core.frontends.replay.playback import Counts
from dsh_core.frontends.replay.report_json import json_report

CALL = {"id": "c", "type": "function", "function": {"name": "read", "arguments": "{}"}}
MESSAGES = [
    {"role": "system", "content": "system"},
    {"role": "user", "content": "task"},
    {"role": "assistant", "content": "a1", "tool_calls": [CALL]},
    {"role": "tool", "content": "result", "tool_call_id": "c"},
    {"role": "assistant", "content": "a2"},
    {"role": "user", "content": "more"},
    {"role": "assistant", "content": "a3"},
    {"role": "user", "content": "again"},
    {"role": "assistant", "content": "a4"},
]


@pytest.fixture
def transcript(write):
    def make(messages=MESSAGES, **more):
        return write(json.dumps({"messages": messages, **more}).encode(), "chat.json")

    return make


@pytest.fixture
def archiver(plugin):
    def shorten(ctx, request):
        messages = [
            m.with_text(str(ctx.files.write("archive", "r.txt", m.text))) if m.role == "tool" else m
            for m in request.messages
        ]
        ctx.report("archive", messages[-1].text)
        return replace(request, messages=tuple(messages))

    return {"archiver": plugin(llm_request=shorten)}


def cut(at, kept_from, summary="summary"):
    return {"at": at, "kept_from": kept_from, "summary": summary}


def texts(request):
    return " ".join(message.text for message in request.messages)


@pytest.mark.parametrize(
    ("cuts", "last_request"),
    [
        ([], "system task a1 result a2 more a3 again"),
        ([cut(5, 4)], "system task summary a2 more a3 again"),
        ([cut(7, 6, "two"), cut(5, 5, "one")], "system task two a3 again"),
        ([cut(2, 2)], "system summary a1 result a2 more a3 again"),
        ([cut(9, 9)], "system task a1 result a2 more a3 again"),
    ],
)
def test_compactions_keep_the_head(cuts, last_request, transcript, play):
    outcome, requests = play(transcript(compactions=cuts))
    assert texts(requests[-1]) == last_request
    assert outcome.counts == Counts(3, 4, 1, len(cuts))


def test_requests_offer_called_declared_and_plugin_tools(transcript, play, plugin):
    class Nothing(BaseModel):
        pass

    toy = plugin(PluginSpec(tools=[Tool("toy_look", "Looks.", Nothing, lambda *_: "")]))
    declared = [{"type": "function", "function": {"name": "write"}}]
    _, requests = play(transcript(tools=declared, model="m", provider="p"), {"toy": toy})
    assert [tool.name for tool in requests[0].tools] == ["read", "write", "toy_look"]
    assert str(requests[0].route) == "p/m"


def test_plugin_tools_follow_the_rules_of_a_live_frontend(transcript, play, plugin):
    class Nothing(BaseModel):
        pass

    toy = plugin(PluginSpec(tools=[Tool("read", "The plugin's.", Nothing, lambda *_: "")]))
    outcome, requests = play(transcript([MESSAGES[1], MESSAGES[4]]), {"toy": toy})
    assert requests[0].tools == ()
    assert outcome.bill.added_tokens == 0
    _, requests = play(transcript(), {"toy": toy})
    assert [(tool.name, tool.description) for tool in requests[0].tools] == [("read", "")]


def test_injected_text_is_billed_until_a_compaction_but_never_sent(transcript, play, plugin):
    messages = [m for m in MESSAGES[4:] if m["role"] != "tool"]
    noter = plugin(agent_pre_step=lambda step: [Inject("x" * 100)] if step.turn == 1 else None)
    outcome, requests = play(transcript(messages, compactions=[cut(4, 3, "s")]), {"n": noter})
    assert list(map(texts, requests)) == ["", "a2 more", "s again"]
    sizes = json_report(outcome)["input"]
    assert sizes == {"sent": 212, "cached": 100, "added": 200, "plain": 12, "plainCached": 0}


def test_without_save_nothing_is_written(transcript, play, archiver, tmp_path):
    path = transcript()
    _, requests = play(path, archiver)
    assert requests[1].messages[3].text.endswith("r.txt")
    assert list(tmp_path.rglob("*")) == [path]


def test_saving_twice_gives_one_session_and_the_same_report(transcript, play, archiver):
    reports = [json_report(play(transcript(), archiver, save=save)[0]) for save in (0, 1, 1)]
    assert reports[0] == reports[1] == reports[2]
    assert Path(reports[0]["effects"][1].text).read_text() == "result"
    with Host({}) as host:
        assert len(host.store.sessions.recent()) == 1
        assert len(host.store.sessions.activities(reports[0]["session"])) == 8


def test_a_saved_replay_that_was_added_to_is_kept(transcript, play, archiver):
    first = play(transcript(), archiver, save=True)[0].session.id
    with Host({}) as host:
        host.find_session(first).warn("used since")
    assert play(transcript(), archiver, save=True)[0].session.id == f"{first}-2"
    with Host({}) as host:
        assert host.store.sessions.activities(first)[-1].text == "used since"


def test_a_saved_log_touches_neither_its_session_nor_its_folder(
    recorded, write, play, archiver, plugin, tmp_path
):
    rows, project = recorded(), tmp_path / "project"
    project.mkdir()
    rows[0]["cwd"] = str(project)
    with Host({}) as host:
        host.session("kettle").warn("live")
    writer = plugin(llm_reply=lambda ctx: ctx.files.write("archive", "a.txt", "text") and None)
    outcome, _ = play(write(rows), {"writer": writer}, save=True)
    with Host({}) as host:
        assert host.find_session("kettle").history.events == []
        assert len(host.find_session(outcome.session.id).history.events) == len(rows) - 1
    assert list(project.iterdir()) == []


def test_a_replay_that_fails_saves_nothing(recorded, write, play, plugin, dsh_home):
    writer = plugin(llm_reply=lambda ctx: ctx.files.write("archive", "a.txt", "text") and None)
    with pytest.raises(InputError):
        play(write([*recorded(), []]), {"writer": writer}, save=True)
    with Host({}) as host:
        assert host.store.sessions.recent() == []
    assert list(dsh_home.rglob("a.txt")) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_people_save_it(encoding, write, play):
    messages = [{"role": "User", "content": "你好\0\ud83d"}, {"role": "ASSISTANT", "content": "hi"}]
    text = "\r\n" + json.dumps(messages, indent=2).replace("\n", "\r\n")
    _, requests = play(write(text.encode(encoding)))
    assert list(map(texts, requests)) == ["你好\0\ud83d"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"chat": []}, "a transcript is a JSON list"),
        ([MESSAGES[0], {"content": "x"}], r"messages\[1\]: .*role"),
        ([{"role": "human", "content": "x"}], "the role 'human'"),
        ([{"role": "assistant", "content": [{"type": "tool_use"}]}], "Anthropic"),
        ({"messages": MESSAGES, "compactions": [cut(10, 4)]}, "at <= 9"),
        ({"messages": MESSAGES, "compactions": [{"at": 4}]}, '"summary"'),
        ({"messages": MESSAGES, "compactions": [cut(1, 1)]}, "replaces no message"),
    ],
)
def test_bad_transcripts_name_the_cause(document, message, write, play):
    with pytest.raises(InputError, match=message):
        play(write(json.dumps(document).encode()))


def test_simultaneous_saves_of_one_input_take_turns(transcript, play, archiver):
    path = transcript()
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: play(path, archiver, save=True)[0], range(4)))
    reports = list(map(json_report, outcomes))
    assert reports == reports[:1] * 4
    assert Path(reports[0]["effects"][1].text).read_text() == "result"
    with Host({}) as host:
        assert len(host.store.sessions.activities(reports[0]["session"])) == 8
        assert host.store.sessions.routes() == []


def test_a_log_with_bare_carriage_returns_is_told_so(recorded, write, play):
    with pytest.raises(InputError, match="end in CR alone"):
        play(write("\r".join(map(json.dumps, recorded())).encode()))


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([10, 20, 30, 40, 50, 900, 910, 920, 930], [20, 40, 900, 920]),
        ([None, 20, 30, 25, 50, None, 910, "noon", 930], [20, 30, 50, 910]),
        ([1.7e12] * 9, [993, 995, 997, 999]),
    ],
    ids=["recorded", "missing or out of order", "not seconds"],
)
def test_a_request_goes_out_at_the_time_of_the_message_before_its_reply(
    play, transcript, plugin, times, expected
):
    seen = []
    watcher = plugin(llm_request=lambda ctx, request: seen.append(ctx.now))
    dated = [message | {"time": time} for message, time in zip(MESSAGES, times, strict=True)]
    path = transcript(dated)
    os.utime(path, (1000, 1000))
    play(path, {"watcher": watcher})
    assert seen == expected
