import shutil
import sys
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsh_core import (
    Conversation,
    Event,
    Host,
    Message,
    Reasoning,
    Request,
    Route,
    Text,
    ToolCall,
    hookimpl,
    replace,
)
from dsh_core.engine import Run
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.testing import call
from dsh_longtask_guard import plugin, shelf

MARKER = "[ctx-externalized]"


def test_a_short_session_is_left_whole_and_looks_up_no_prices(task, monkeypatch):
    monkeypatch.setattr(HookContext, "model", property(lambda _: pytest.fail("prices were read")))
    t = task()
    t.read(11, 800)
    assert t.sent() == tuple(t.run.session.history.messages)
    assert not (t.run.cwd / ".dsh-task").exists()


def test_defaults_move_old_results_out_in_a_few_batches(task):
    t = task()
    t.read(45, 9000)
    assert 18 < len(t.stubs()) <= 35
    assert 1 <= len(t.breaks()) <= 3
    history = t.run.session.history.messages
    assert [m.text for m in history if m.role == "tool"] == t.logs
    for request in t.requests:
        size = len(request.messages)
        assert list(request.messages[-20:]) == history[max(size - 20, 0) : size]
        assert [m.id for m in request.messages] == [m.id for m in history[:size]]


def test_cheaper_cached_input_makes_batches_rarer(task):
    counts = []
    for price in (0, 0.02, 0.1, 1):
        t = task(cachedPrice=price, cooldownMessages=0)
        t.read(70, 9000)
        counts.append(len(t.breaks()))
    assert counts == sorted(set(counts))


def test_restarts_do_not_change_when_batches_happen(task):
    steady, restarted = task(), task()
    for size in [9000, 500, 20_000, 100, 3000] * 20:
        for t in (steady, restarted):
            t.read(1, size)
        restarted.run.restart()
    assert len(steady.breaks()) > 2
    assert steady.requests == restarted.requests


def test_the_models_own_prices_decide(task):
    counts = []
    for read_price in (0.04, 1):
        t = task()
        t.model(inputPrice=2, outputPrice=8, cacheReadPrice=read_price)
        t.read(40, 9000)
        counts.append(len(t.breaks()))
    assert counts[0] == 0 < counts[1]


def test_a_set_threshold_does_not_wait_to_pay(task):
    t = task(cachedPrice=0, externalizeAtChars=80_000)
    t.read(19, 9000)
    assert not t.stubs()
    t.read(1, 9000)
    assert len(t.stubs()) == 10


@pytest.mark.parametrize(
    ("pause", "asked", "moves"), [(299, None, False), (300, None, True), (3000, 3600, False)]
)
def test_a_cache_that_has_expired_makes_a_batch_free(task, pause, asked, moves):
    t = task()
    t.run.route = Route("anthropic", "claude-opus-4-6")
    t.read(14, 3000)
    t.run.restart()
    t.run.now += pause
    request = t.run.run.step(t.run.route, t.run.tools, cache_seconds=asked).request
    assert any(MARKER in message.text for message in request.messages) == moves


def test_archives_are_exact_named_by_content_and_ignored_by_git(eager):
    t, text = eager(), "\ufeffa\r\nb\0\ud83d 😀 " * 100
    t.read(2, text=text)
    t.read()
    first, second = t.ids()
    (file,) = t.files("archive")
    assert first == second
    assert file.name.startswith(first)
    assert file.read_bytes() == text.encode("utf-8", "surrogatepass")
    assert (file.parent / ".gitignore").read_text() == "*\n"
    t.run.restart()
    assert t.run.tool("longtask_read", id=first).endswith("]\n" + text)


def test_what_people_wrote_and_the_reasoning_stay(eager):
    t = eager()
    long = "words " * 200
    for role in ("system", "developer", "user"):
        t.run.conversation.add(Message.of(role, long))
    t.run.step(Reasoning(long), long, call("read"), cut=None)
    t.run.results("ok")
    t.read()
    *whole, reply = t.sent()[1:5]
    assert [m.text for m in whole] == [long] * 3
    assert reply.reasoning == long
    assert reply.text.startswith(f"{MARKER} your text: words")


def test_reasoning_inside_the_text_stays(eager):
    t = eager()
    t.read(3, 10, before=["<think>" + "hm " * 400 + "</think>"])
    assert not t.stubs()


@pytest.mark.parametrize(("least", "size", "moved"), [(500, 499, 0), (500, 500, 1), (0, 60, 0)])
def test_short_messages_stay(eager, least, size, moved):
    t = eager(minMessageChars=least)
    t.read(2, size)
    assert len(t.stubs()) == moved


def test_results_that_the_model_has_not_seen_stay(eager):
    t = eager(keepRecentMessages=0)
    t.run.step(*[call("read", n=n) for n in range(30)])
    t.run.results(*[f"{n} " * 500 for n in range(30)])
    assert not t.stubs()
    t.read()
    assert len(t.stubs()) == 30


def test_a_read_back_stays_until_it_is_stale(eager):
    t = eager()
    t.read(2)
    (stub_id,) = t.ids()
    t.run.step(call("longtask_read", id=stub_id))
    page = t.run.tool("longtask_read", id=stub_id)
    t.read(30, 10)
    t.run.restart()
    assert page in [m.text for m in t.sent()]
    t.read(1, 10)
    assert page not in [m.text for m in t.sent()]


def test_batches_keep_their_distance_and_sessions_their_own_cooldown(eager):
    for t in (eager(cooldownMessages=10), eager(cooldownMessages=10)):
        t.read(9)
        t.run.restart()
        t.read(9)
        assert t.breaks() == [2, 7, 12, 17]


def test_stubs_outlast_restarts_settings_and_language(eager):
    t = eager()
    t.read(4)
    before = t.sent()
    t.change(externalizeAtChars=10**9, keepRecentMessages=99, minMessageChars=9999, archiveDir="x")
    t.run.host.settings.save("global", "core", {"language": "zh"})
    assert t.sent() == before
    t.run.restart()
    assert t.sent() == before
    assert t.run.tool("longtask_read", id=t.ids()[0]).endswith(t.logs[0])


def test_a_fork_shares_earlier_stubs_and_cannot_reach_later_ones(eager):
    t = eager()
    t.read(3)
    before, mark = t.sent(), t.run.session.snapshot()
    t.read(3)
    early, *_, late = t.ids()
    fork = t.run.host.fork(mark)
    assert Run(t.run.host, fork).step(t.run.route, t.run.tools).request.messages == before
    assert not fork.call_tool("longtask_read", {"id": early}).is_error
    assert fork.call_tool("longtask_read", {"id": late}).is_error
    assert "No match" in fork.call_tool("longtask_read", {"query": "log 4 line"}).text


def test_a_copy_that_dsh_pruned_keeps_the_stub_of_the_whole(eager):
    t = eager()
    t.read(3)
    before, history = t.sent(), t.run.session.history
    seq, pruned = history.surface[2], history.messages[2].with_text("log 0 [pruned] " * 40)
    t.run.session.record(Event(history.next_seq, 0, "tool/result", {}, pruned, (seq, seq), (seq,)))
    assert history.messages[2] is pruned
    assert t.sent() == before
    t.run.restart()
    assert t.sent() == before


def test_another_text_under_a_used_id_gets_its_own_stub(eager):
    t = eager()
    for text in ("first " * 200, "other " * 100):
        made = ToolCall(text[:5], "read", "{}")
        t.run.conversation.add(Message((Text(text), made), role="assistant", id="same"))
        t.run.conversation.add(Message.of("tool", "ok", tool_call_id=made.id))
        t.read(2, 10)
    first, other = t.stubs()
    assert "first" in first
    assert "other" in other


def test_texts_whose_short_ids_clash_stay_apart(eager, monkeypatch):
    monkeypatch.setattr(shelf, "ID_CHARS", 1)
    t = eager()
    t.read(21, 400)
    pages = [t.run.tool("longtask_read", id=stub_id) for stub_id in t.ids()]
    assert [page.partition("\n")[2] for page in pages] == t.logs[:20]


def test_a_compaction_request_gets_the_stubs_and_no_new_batch(eager):
    t = eager()
    t.read(4)
    before, figures = t.requests[-1].messages, t.finding().data
    history = t.run.session.history.messages
    messages = (*history, Message.of("user", "Summarise."))
    sent = t.run.session.rewrite(Request(t.run.route, messages, purpose="compaction")).messages
    assert sent == (*before, *messages[len(before) :])
    assert t.finding().data == figures
    t.run.compact("So far, nothing.", keep=6)
    assert len(t.stubs()) == 2
    assert t.run.tool("longtask_read", query="log 0 line 7").startswith("id=")


def test_nothing_is_shrunk_without_a_way_back(eager):
    t = eager()
    t.read(3)
    assert t.stubs()
    plain = t.run.run.step(t.run.route, t.run.tools, offers_plugin_tools=False).request
    assert plain.messages == tuple(t.run.session.history.messages)
    assert "not allowed to call longtask_read" in t.finding().text


@pytest.mark.parametrize(("allowed", "grows"), [((), 0), (["read"], 0), (["longtask_read"], 1)])
def test_a_narrow_tool_choice_keeps_the_stubs_and_adds_none(eager, allowed, grows):
    t = eager()
    t.read(3)
    request = t.run.run.step(t.run.route, t.run.tools, allowed_tools=frozenset(allowed)).request
    assert sum(MARKER in m.text for m in request.messages) == 1 + grows


def test_a_failed_write_shrinks_nothing_warns_once_and_recovers(eager):
    t = eager()
    t.read(2)
    before, folder = t.stubs(), t.run.cwd / ".dsh-task" / "archive"
    shutil.rmtree(folder)
    folder.write_text("mine")
    t.read(4)
    assert t.stubs() == before
    (warning,) = t.run.reported("warning")
    assert warning.startswith("archive not writable")
    assert str(folder) in warning
    assert folder.read_text() == "mine"
    folder.unlink()
    assert len(t.stubs()) == 5
    assert "not writable" not in t.finding().text


def test_an_edited_archive_is_neither_overwritten_nor_trusted(eager):
    t, text = eager(), "same " * 200
    t.read(2, text=text)
    (stub_id,) = t.ids()
    (edited,) = t.files("archive")
    edited.write_text("reformatted")
    assert t.run.tool("longtask_read", id=stub_id).endswith(text)
    t.read()
    assert len(t.stubs()) == 2
    assert sorted(file.read_text() for file in t.files("archive")) == ["reformatted", text]


def test_an_absolute_archive_folder(eager, tmp_path):
    t = eager(archiveDir=str(tmp_path / "my archive"))
    t.read(2)
    assert t.stubs()
    assert [f.read_text() for f in (tmp_path / "my archive").glob("*.txt")] == t.logs[:1]


@pytest.mark.parametrize("in_profile", [False, True])
def test_without_a_project_the_archive_is_in_the_home(dsh_home, tmp_path, monkeypatch, in_profile):
    profile = tmp_path / "profiles" / "desktop"
    profile.mkdir(parents=True)
    monkeypatch.setenv("DSH_PROFILE_DIR", str(profile))
    eager = {
        "longtask-guard": {
            "externalizeAtChars": 0,
            "keepRecentMessages": 0,
            "archiveDir": "archive",
        }
    }
    with Host({"longtask-guard": plugin}, settings=eager, strict=True) as host:
        session = host.session(cwd=profile if in_profile else None)
        conversation = Conversation(session)
        for text in ("long " * 200, "Done.", "Yes."):
            conversation.add(Message.of("assistant", text))
        Run(host, session).step(Route("p", "m"), session.tools())
    assert [f.read_text() for f in dsh_home.glob("**/archive/*.txt")] == ["long " * 200]
    assert not list(profile.iterdir())


def test_switched_off_it_changes_nothing(eager):
    t = eager(enabled=False)
    t.read(4)
    assert not t.stubs()
    assert t.run.step(Reasoning("x" * 500)).reply.text == ""


def test_it_archives_what_an_earlier_plugin_left(eager):
    def llm_request(request):
        messages = (m.with_text(m.text.replace("hunter2", "***")) for m in request.messages)
        return replace(request, messages=tuple(messages))

    t = eager({"redact": SimpleNamespace(llm_request=hookimpl(llm_request))})
    t.read(2, text="key hunter2 " * 100)
    (stub_id,) = t.ids()
    (file,) = t.files("archive")
    assert file.read_text() == "key *** " * 100
    file.unlink()
    assert "Do not retry" in t.run.tool("longtask_read", id=stub_id)


def test_a_step_runs_no_more_lines_in_a_long_session(task):
    def lines_run(t):
        count = 0

        def trace(frame, event, arg):
            nonlocal count
            count += 1
            return trace if "dsh_longtask_guard" in frame.f_code.co_filename else None

        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            t.read(1, 400)
        finally:
            sys.settrace(earlier)
        return count

    t = task(externalizeAtChars=5000)
    t.read(50, 400)
    short = min(lines_run(t) for _ in range(3))
    t.read(300, 400)
    assert min(lines_run(t) for _ in range(3)) < short * 1.05


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([50, 400, 3000, 3000, "restart", "compact"]), max_size=25))
def test_no_stub_ever_changes_or_loses_its_text(task, actions):
    t, first_seen = task(externalizeAtChars=3000, keepRecentMessages=3, cooldownMessages=3), {}
    for action in actions:
        if action == "restart":
            t.run.restart()
        elif action == "compact":
            t.run.compact("Summary.", keep=min(6, len(t.run.session.history.messages) - 1))
        else:
            t.read(1, action)
        for sent, original in zip(t.sent(), t.run.session.history.messages, strict=True):
            if sent != original or sent.id in first_seen:
                assert first_seen.setdefault(sent.id, sent) == sent
                assert t.run.tool("longtask_read", id=sent.text[-9:-1]).endswith(original.text)


def test_a_result_stays_while_the_model_is_asked_again_for_an_answer(eager):
    t = eager(retryEmpty=True)
    t.read(3)
    t.run.step(Reasoning("Hm."))
    t.run.step(Reasoning("Hm, again."))
    assert t.stubs()
    assert t.logs[-1] in [message.text for message in t.sent()]
