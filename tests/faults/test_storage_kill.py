"""`kill -9` at random moments, while longtask-guard archives and summary-index indexes."""

import itertools
import json
import multiprocessing
import os
import random
import signal
import time

import pytest

from dsh_core import Conversation, Host, Message, Request, Route, ToolCall, replace

KILLS = 200
KILLS_PER_SESSION = 4
MARKER = "[ctx-externalized]"
EAGER = {
    "longtask-guard": {"externalizeAtChars": 0, "keepRecentMessages": 2, "cooldownMessages": 0}
}

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


def steps(session):
    """Yields after each request, with its stubs by message id. Every third step compacts."""
    conversation = Conversation(session)
    for step in itertools.count(1):
        conversation.begin_step(route := Route("p", "m"))
        messages = tuple(session.history.messages)
        request = session.rewrite(Request(route, messages, tuple(session.tools())))
        yield {m.id: m.text for m in request.messages if m.text.startswith(MARKER)}
        call = ToolCall(f"c{session.history.next_seq}", "read", "{}")
        conversation.add(Message((call,), role="assistant"))
        log = "".join(f"src/{session.id}/{call.id}_{n}.py failed\n" for n in range(40))
        conversation.add(replace(Message.of("tool", log), tool_call_id=call.id))
        if step % 3 == 0:
            conversation.compact("## Current Work\n- Reading.", 0, len(request.messages) - 2)


def work(host, name, project, sent, ready):
    session = host.session(name, cwd=project)
    with sent.open("a", buffering=1) as log:
        ready.send(True)
        for stubs in steps(session):
            log.write(json.dumps(stubs) + "\n")


def check(host, name, project, sent):
    """Returns how many stubs and compactions the session has."""
    session = host.session(name, cwd=project)
    assert session.data.memory.stored
    texts = {e.message.id: e.message.text for e in session.history.events if e.message}
    records = [row for row in session.data.memory.records if row.kind == "archive"]
    recorded = {stub["message"]: stub["text"] for stub in (json.loads(r.body) for r in records)}
    for line in sent.read_text().splitlines():
        assert json.loads(line).items() <= recorded.items()
    for message_id, stub in recorded.items():
        page = session.call_tool("longtask_read", {"id": stub[-9:-1]}).text
        assert page.endswith(texts[message_id])
    for compaction in session.history.compactions[-1:]:
        dropped = [e.message.text for e in compaction.shadowed if e.message.role == "tool"]
        for literal in (text.split()[0] for text in dropped[:1]):
            assert literal in session.call_tool("sumidx_search", {"query": literal[1:-1]}).text
    assert not list(project.iterdir())
    return len(recorded), len(session.history.compactions)


def test_no_stub_points_at_missing_text_after_a_kill(dsh_home, tmp_path):
    chance, context, totals = random.Random(0), multiprocessing.get_context("fork"), []
    waiting, ready = context.Pipe(duplex=False)
    with Host(home=tmp_path / "warm", settings=EAGER, strict=True) as host:
        warm = steps(host.session(cwd=tmp_path))
        list(itertools.islice(warm, 5))
        start = time.perf_counter()
        list(itertools.islice(warm, 6))
        span = time.perf_counter() - start  # So that kills land in the work on any machine.
    for number in range(KILLS // KILLS_PER_SESSION):
        # Fresh homes and projects put some kills into the first open and the first folder.
        name, folder = f"s{number}", tmp_path / str(number // 5)
        project, sent = folder / "project", folder / f"{name}.jsonl"
        project.mkdir(parents=True, exist_ok=True)
        sent.touch()
        host = Host(home=folder / "home", settings=EAGER, strict=True)
        for _ in range(KILLS_PER_SESSION):
            child = context.Process(target=work, args=(host, name, project, sent, ready))
            child.start()
            assert waiting.poll(60)
            waiting.recv()
            child.join(chance.uniform(0, span))
            child.kill()
            child.join()
            assert child.exitcode == -signal.SIGKILL
            with host:  # Closing it leaves no connection to cross the next fork.
                counts = check(host, name, project, sent)
        with host:
            assert host.store.database.query("PRAGMA integrity_check") == [("ok",)]
        totals.append(counts)
    stubs, compactions = map(sum, zip(*totals, strict=True))
    assert stubs
    assert compactions
