"""Upstreams, clients, plugins and stores that misbehave."""

import http.client
import json
import logging
import socket
import sqlite3
import sys
import threading
import time
from contextlib import closing

import pytest
from pydantic import BaseModel

from dsh_core import EditLines, PluginSpec, Tool
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

HOOKS = ["agent_pre_step", "llm_request", "llm_stream", "llm_reply", "session_event"]
one_protocol = pytest.mark.parametrize("protocol", ["openai"])


@pytest.fixture
def holder(plugin):
    """Holds text until its line ends."""
    return {"holder": plugin(llm_stream=lambda: [EditLines(str)])}


def prompted(client):
    client.messages.append({"role": "user", "content": "Go."})
    return client.body


@pytest.mark.parametrize("ending", ["clean", "drop", "stall"])
def test_a_cut_stream_gives_the_held_text_then_an_error_and_no_finish(rig, holder, ending):
    client = rig.start(holder, idle_seconds=0.5).client()
    reply = client.say("Go.", Answer(["one two three"], stop_after=2, ending=ending, delay=0.05))
    assert (reply.text, reply.finish) == ("one two ", None)
    assert "upstream" in reply.error["message"]
    assert b"[DONE]" not in reply.raw and b"message_stop" not in reply.raw
    assert client.ask("Whole.").session == reply.session


def test_half_a_plugin_call_neither_runs_nor_shows(rig, notebook):
    reply = rig.start(notebook).client().say("Go.", Answer([call("note", text="x")], stop_after=2))
    assert reply.error and not reply.calls and len(rig.provider.requests) == 1


@pytest.mark.parametrize(
    "bad",
    [
        b"data: {broken\n\n",
        b'event: error\ndata: {"type": "error", "error": {"message": "busy"}}\n\n',
    ],
)
def test_good_events_before_a_bad_one_in_the_same_read_arrive(rig, holder, bad):
    client = rig.start(holder).client()
    frames = client.say("Go.", "held").raw.split(b"\n\n")
    good = b"\n\n".join(frames[: next(i for i, f in enumerate(frames) if b"held" in f) + 1])
    reply = client.say("More.", Answer(raw=[good + b"\n\n" + bad + b"data: {}\n\n"]))
    assert (reply.text, reply.finish) == ("held", None)
    assert reply.raw.endswith(bad) if b"busy" in bad else "not valid JSON" in reply.error["message"]


def test_a_failure_in_a_later_round_is_reported_and_the_retry_starts_afresh(rig, notebook):
    rig.start(notebook)
    busy = Answer(status=429, message="slow down", headers={"retry-after": "0"})
    streamed = rig.client().say("Go.", call("note"), busy, busy, busy)
    assert streamed.error["message"] == "slow down" and not streamed.finish
    client = rig.client(stream=False)
    assert client.say("Go on.", call("note"), Answer(status=429)).status == 429
    assert client.ask("Yes.").text == "Yes." and rig.sent() == rig.sent(4)


@pytest.mark.parametrize("status", [429, 529])
def test_a_later_round_of_a_stream_is_retried_as_an_sdk_would(rig, notebook, status):
    busy = Answer(status=status, headers={"retry-after": "0"})
    reply = rig.start(notebook).client().say("Go.", call("note"), busy, busy, "Yes.")
    assert (reply.text, reply.error) == ("Yes.", None)


@pytest.mark.parametrize("headers", [{"retry-after": "3600"}, {"x-should-retry": "false"}])
def test_a_limit_that_will_not_pass_soon_is_reported_at_once(rig, notebook, headers):
    reply = (
        rig.start(notebook).client().say("Go.", call("note"), Answer(status=429, headers=headers))
    )
    assert reply.error
    assert len(rig.provider.requests) == 2


def test_an_unreachable_silent_or_cut_upstream_is_a_gateway_error(rig):
    client = rig.start(idle_seconds=0.3).client(stream=False)
    assert client.say("Go.", Answer(wait=60)).status == 504
    assert client.ask(Answer(raw=[b'{"half'], ending="drop")).status == 502
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        rig.start(upstream=f"http://127.0.0.1:{unused.getsockname()[1]}")
        reply = client.ask()
    assert reply.status == 502 and b"cannot reach the upstream" in reply.raw


@one_protocol
def test_a_cut_body_that_passes_through_looks_cut(rig):
    rig.start().provider.add(Answer(raw=[b"half"], ending="drop"))
    with pytest.raises(http.client.IncompleteRead):
        rig.send(None, "/v1/files/a/content", method="GET")


@pytest.mark.parametrize(
    "answer", [Answer(wait=60), Answer(["a b c"], stop_after=1, ending="stall")]
)
def test_a_client_that_leaves_cancels_the_upstream_call(rig, notebook, answer):
    client = rig.start(notebook).client()
    rig.provider.add(answer)
    with closing(rig.open(prompted(client), headers=client.headers)):
        deadline = time.monotonic() + 30
        while not rig.provider.requests and time.monotonic() < deadline:
            time.sleep(0.01)
    assert rig.provider.requests[0].left.wait(30)
    assert client.ask("Yes.").text == "Yes." and rig.sent(1) == rig.sent(0)


@one_protocol
def test_a_slow_reader_holds_the_upstream_back(rig):
    frame = b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % (b"x" * 60_000)
    rig.start().provider.add(Answer(raw=[frame] * 3000))
    with closing(rig.open(prompted(rig.client()))) as connection:
        response = connection.getresponse()
        request, sent = rig.provider.requests[0], -1
        # A loaded machine may pause for a moment, and a gateway that buffers would not for long.
        while request.sent != sent:
            sent = request.sent
            time.sleep(1)
        assert 0 < sent < 1000 * len(frame) and response.read(len(frame)) == frame
        response.close()
    assert request.left.wait(30)


def test_keep_alives_flow_while_text_is_held(rig, holder):
    client = rig.start(holder, keep_alive_seconds=0).client()
    reply = client.say("Go.", Answer(["a long line with no end"], delay=0.01))
    alive = b"keep-alive" if rig.protocol == "openai" else b"event: ping"
    assert reply.text == "a long line with no end" and alive in reply.raw.partition(b"a long")[0]


@one_protocol
@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: 42, sys.exit])
def test_a_failing_plugin_is_reported_and_does_not_stop_the_turn(
    rig, plugin, notebook, hook, fault
):
    client = rig.start(notebook | {"bad": plugin(**{hook: lambda: fault()})}).client()
    reply = client.say("Go.", call("note"), "Yes.")
    assert reply.text == "Yes."
    assert "[step 2]" in rig.said()
    faults = [a for a in rig.host.activities(reply.session) if a.kind == "fault"]
    assert {fault.plugin for fault in faults} == {"bad"}
    assert hook in faults[0].text


@pytest.mark.parametrize(
    ("protocol", "place"),
    [*(("openai", place) for place in [*HOOKS, "tool"]), ("anthropic", "llm_reply")],
)
def test_a_hung_plugin_is_set_aside_until_it_returns(rig, plugin, notebook, holder, place):
    release = threading.Event()
    calls = []

    def hang():
        calls.append(place)
        release.wait()

    class Nothing(BaseModel):
        pass

    spec = PluginSpec(tools=[Tool("slow", "", Nothing, lambda ctx, arguments: str(hang()))])
    bad = plugin(spec, **({} if place == "tool" else {place: hang}))
    client = rig.start(notebook | holder | {"bad": bad}, hook_seconds=2).client()
    try:
        reply = client.say("Go.", ["Held.", call("note", text="x"), call("slow")], "Yes.")
        # OpenAI's protocol has one text for all rounds, and Anthropic's a block for each.
        assert reply.text == ("Held.\n\nYes." if rig.protocol == "openai" else "Held.Yes.")
        assert not reply.calls
        client.say("More.", "Yes.")
        assert rig.sent()[: len(rig.sent(1))] == rig.sent(1)
        assert "[step 3]" in rig.said()
        assert calls == [place]
    finally:
        release.set()
    rig.provider.script = lambda request: "Yes." if calls[1:] else call("slow")
    assert client.say("Again.").text == "Yes."
    assert calls[1:]


@pytest.mark.parametrize("damage", ["garbage", "newer", "not a folder"])
@one_protocol
def test_an_unusable_store_stops_nothing_and_is_left_alone(rig, notebook, caplog, damage):
    path = rig.home / "store.sqlite3"
    rig.home.parent.mkdir(parents=True)
    if damage == "not a folder":
        path = rig.home
    else:
        rig.home.mkdir()
    if damage == "newer":
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version = 99")
    else:
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    client = rig.start(notebook).client()
    client.say("Go.", call("note", text="x"), "Yes.")
    assert client.say("More.", "Yes.").text == "Yes." and "notes: x" in rig.said()
    assert "will not survive a restart" in caplog.text and path.read_bytes() == before


@one_protocol
@pytest.mark.parametrize(
    "sql",
    ["DELETE FROM sessions", "DELETE FROM events WHERE seq > 2", "UPDATE links SET body = '{'"],
)
def test_a_link_to_what_is_gone_begins_a_new_session(rig, notebook, sql):
    client = rig.start(notebook).client()
    client.say("Go.", "Yes.")
    rig.stack.close()
    with closing(sqlite3.connect(rig.home / "store.sqlite3")) as connection, connection:
        connection.execute(sql)
    rig.restart()
    assert client.say("More.", "Again.").text == "Again."
    assert all(rig.said().count(json.dumps(text)) == 1 for text in ("Go.", "Yes.", "More."))


@one_protocol
def test_one_log_line_says_what_the_plugins_did(rig, notebook, caplog):
    caplog.set_level(logging.INFO, "dsh_core")
    session = rig.start(notebook).client().say("Private words.", call("note"), "Yes.").session
    rig.stack.close()
    (line,) = caplog.messages
    assert line.startswith("POST /v1/chat/completions 200 ")
    assert line.endswith(f"{session}: notebook inject x2, ran note")


@one_protocol
def test_a_locked_store_is_read_and_then_left_alone_for_a_while(rig, notebook, monkeypatch, caplog):
    monkeypatch.setattr("dsh_core.storage.database.BUSY_SECONDS", 1.0)
    client = rig.start(notebook).client()
    client.say("Go.", "Yes.")
    with closing(sqlite3.connect(rig.home / "store.sqlite3")) as connection:
        connection.execute("BEGIN IMMEDIATE")
        rig.restart()
        client.say("More.", "Yes.")
        rig.client().say("Another.", "Yes.")
        client.say("Last.", "Yes.")
    assert "[step 3]" in rig.said() and caplog.text.count("database is locked") == 1
