"""`Chat` and `AsyncChat`, with the real openai client."""

import asyncio
import json
import re
import threading
import time
from itertools import pairwise

import pytest

from dsh_core import Chat, InputError, Reasoning, UnfinishedReplyError, hookimpl
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

PATH = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": PATH}}]
THOUGHT = "Cause by cause. " * 60 + "So the lock is stale."


def forms(*names):
    return pytest.mark.parametrize("loop", names, indirect=True)


every_form = forms("stream", "whole", "async stream", "async whole")
streamed = forms("stream", "async stream")


def sent(provider, step=-1):
    return json.dumps(provider.steps[step].body["messages"])


@every_form
def test_a_task_with_repair_summary_and_continuation(loop, provider, open_host, leaked):
    provider.rules.needs_reasoning = True
    provider.add(
        [Reasoning("First a."), leaked("a")],
        [Reasoning("Now b."), "<summary>a is fine; next b.</summary>", call("read", path="b")],
        Reasoning(THOUGHT),
        "<think>Both.</think>Both are fine.",
    )
    chat = loop.open(open_host(summaries="warm"))
    assert loop.turn("Check them.") == "Both are fine."
    assert loop.read == ["a", "b"]
    assert "<tool_call>" not in sent(provider)
    assert "[Action summary]\\na is fine; next b." in sent(provider, 2)
    assert "[Continue after reasoning-only response]" in sent(provider, 3)
    assert chat.reply["reasoning_content"] == "Both."
    histories = [step.body["messages"] for step in provider.steps]
    assert all(new[: len(old)] == old for old, new in pairwise(histories))


@forms("stream", "async whole")
def test_history_shrinks_and_a_plugin_tool_reads_it_back_after_a_restart(
    loop, provider, open_host, tmp_path
):
    provider.add(*(call("read", path=name) for name in "abcd"), "Read.")
    host = open_host(shrinks=True)
    chat = loop.open(host, cwd=tmp_path)
    loop.turn("Read them.")
    assert "cannot open /srv/cache/batch_a" not in sent(provider)
    assert "batch_a.json" in json.dumps(chat.messages)
    stub = provider.steps[-1].body["messages"][2]["content"]
    assert stub.startswith("[ctx-externalized]")
    assert "cache/batch_a" not in json.dumps(loop.wait(chat.summary_request("Sum up.")))
    host.close()
    provider.add([call("longtask_read", query="batch_a"), call("read", path="e")], "Found.")
    loop.open(open_host(shrinks=True), id=chat.id, cwd=tmp_path)
    assert loop.turn("What failed in a?") == "Found."
    assert provider.steps[-1].body["messages"][2]["content"] == stub
    assert "batch_a.json" in sent(provider)
    assert loop.read == list("abcde")


@forms("stream", "async whole")
def test_a_reported_compaction_is_indexed(loop, provider, open_host):
    provider.add(*(call("read", path=name) for name in "abc"), "Read.", "I read three files.")
    chat = loop.open(open_host())
    loop.turn({"role": "system", "content": "Be brief."}, "Read them.")
    request = loop.wait(chat.summary_request("Sum up."))
    summary = loop.wait(loop.client.chat.completions.create(**request)).choices[0].message.content
    loop.wait(chat.compact(summary, keep=2))
    roles = [message["role"] for message in chat.messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant"]
    provider.add(call("sumidx_search", query="batch_a.json"), "Found.")
    loop.turn("What failed in a?")
    assert "[sumidx]" in sent(provider, -2)
    assert "/srv/cache/batch_a.json" in provider.steps[-1].body["messages"][-1]["content"]


@every_form
def test_a_turn_never_ends_empty(loop, provider, open_host):
    provider.add(*[Reasoning(THOUGHT)] * 3)  # It is asked again twice.
    loop.open(open_host())
    assert "So the lock is stale." in loop.turn("Why?")


@streamed
@pytest.mark.parametrize("ending", ["clean", "drop"])
def test_a_broken_stream_shows_held_text_and_can_be_retried(loop, provider, open_host, ending):
    provider.add(Answer(["<summary>Half of it"], stop_after=3, ending=ending), "Whole.")
    chat = loop.open(open_host(summaries=True))
    loop.wait(chat.add("Go."))
    request = loop.wait(chat.request(stream=True))
    with pytest.raises(UnfinishedReplyError if ending == "clean" else Exception):
        loop.step(request)
    assert (loop.shown, chat.reply, chat.needs_step) == ("<summary>Hal", None, True)
    loop.step(request)
    assert (chat.reply["content"], chat.needs_step, loop.notices) == ("Whole.", False, [])


@streamed
def test_the_reasoning_of_a_failed_reply_becomes_a_notice(loop, provider, open_host):
    provider.add(Answer([Reasoning(THOUGHT), "Never sent."], cut=None, stop_after=1), "Yes.")
    chat = loop.open(open_host())
    with pytest.raises(UnfinishedReplyError):
        loop.turn("Why?")
    loop.wait(chat.end_turn())
    assert not chat.needs_step
    assert ["So the lock is stale." in notice for notice in loop.notices] == [True]
    assert loop.turn("Sure?") == "Yes."
    assert "So the lock is stale." in sent(provider)


@forms("stream", "whole")
def test_a_call_cut_by_the_token_limit_does_not_run(loop, provider, open_host):
    provider.add(Answer(["Reading.", call("read", path="a")], finish="max-tokens"), "Yes.")
    loop.open(open_host())
    assert [loop.turn("Go."), loop.turn("More?")] == ["Reading.", "Yes."]
    assert loop.read == []


def test_a_killed_process_resumes_at_the_call_that_had_no_result(loop, provider, open_host):
    provider.add([call("read", path="a"), call("read", path="b")], "Done.")
    chat = loop.open(open_host(), id="work")
    chat.add("Go.")
    loop.step()
    chat.add_result(chat.calls[0], {"lines": 3})
    chat = loop.open(open_host(), id="work")  # The first host was never closed.
    (waiting,) = chat.calls
    assert (json.loads(waiting.arguments), chat.needs_step) == ({"path": "b"}, True)
    with pytest.raises(InputError, match=re.escape(waiting.id)):
        chat.request()
    assert loop.turn("Never mind b.") == "Done."
    results = [m["content"] for m in provider.steps[-1].body["messages"] if m["role"] == "tool"]
    assert results[0] == '{"lines":3}'
    assert "interrupted" in results[1]


def test_leaving_a_stream_early_ends_the_turn_as_aborted(loop, provider, open_host):
    provider.add("A long answer.")
    with loop.open(open_host()) as chat:
        chat.add("Go.")
        with loop.client.chat.completions.create(**chat.request(stream=True)) as response:
            next(chat.stream(response))
    assert chat.session.history.events[-1].data["reason"] == {"kind": "aborted"}


def test_plugin_tools_need_tools_and_yield_to_a_name_of_yours(loop, open_host):
    host = open_host()
    assert "tools" not in loop.open(host, tools=[]).request()
    mine = {"type": "function", "function": {"name": "longtask_status", "description": "Mine."}}
    tools = loop.open(host, tools=[mine]).request()["tools"]
    assert [t for t in tools if t["function"]["name"] == "longtask_status"] == [mine]
    assert len(tools) > 1


def test_no_call_is_restored_where_tool_choice_forbids_it(loop, provider, open_host, leaked):
    provider.add(leaked("a"))
    chat = loop.open(open_host())
    chat.add("Go.")
    loop.step(chat.request(stream=True, tool_choice="none"))
    assert (loop.shown, chat.calls) == (leaked("a"), [])


def test_an_existing_history_is_taken_as_it_is(loop, provider, open_host):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    history = [
        {"role": "user", "name": "ann", "content": [{"type": "text", "text": "See."}, image]},
        {"role": "assistant", "content": "Seen."},
    ]
    chat = loop.open(open_host())
    chat.add(*history)
    assert not chat.needs_step
    provider.add("Yes.")
    loop.turn("Sure?")
    assert provider.steps[0].body["messages"][:2] == history


def chunks(*deltas):
    ends = [None] * (len(deltas) - 1) + ["stop"]
    return [
        {"choices": [{"delta": d, "finish_reason": e}]} for d, e in zip(deltas, ends, strict=True)
    ]


def test_refusals_signed_details_and_cut_emoji_reach_the_stored_history(open_host):
    chat = Chat(open_host(), model="m", id="s")
    chat.add("Go.")
    chat.request()
    pieces = [{"text": "H"}, {"text": "m."}, {"signature": "s"}]
    details = [{"reasoning_details": [{"type": "reasoning.text", "index": 0} | p]} for p in pieces]
    list(chat.stream(chunks(*details, {"refusal": "No \ud83d"}, {"refusal": "\ude00\0\ud83d"})))
    assert Chat(open_host(), model="m", id="s").reply == {
        "role": "assistant",
        "content": "No 😀\0\ud83d",
        "reasoning_details": [
            {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "s"}
        ],
    }


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda chat: chat.add({"content": "No role."}), "role"),
        (lambda chat: chat.add({"role": "tool", "tool_call_id": "x", "content": ""}), "no call"),
        (lambda chat: chat.request(n=2), "n must be 1"),
        (lambda chat: chat.request(tools=[]), "tools is no option"),
        (lambda chat: list(chat.stream([])), "request"),
        (lambda chat: chat.request() and list(chat.stream(["text"])), "not a chunk"),
        (lambda chat: chat.request() and chat.complete({}), "not a one-choice"),
        (lambda chat: chat.compact(None), "needs a summary"),
        (lambda chat: chat.compact("So far.", keep=5), "at least one"),
    ],
)
def test_misuse_names_its_cause_and_loses_nothing(open_host, misuse, cause):
    chat = Chat(open_host(), model="m")
    chat.add("Go.")
    with pytest.raises(InputError, match=cause):
        misuse(chat)
    assert chat.request()["messages"] == [{"role": "user", "content": "Go."}]


@forms("async stream")
def test_async_hooks_run_off_the_loop_and_one_at_a_time_after_a_cancellation(
    loop, provider, open_host
):
    entered, seen = threading.Event(), []

    class Slow:
        @hookimpl
        def agent_pre_step(self):
            entered.set()
            time.sleep(0.05)
            seen.append(("step", threading.current_thread()))

        @hookimpl
        def session_event(self, event):
            seen.append((event.type, threading.current_thread()))

    async def cancel_a_step(chat):
        async with chat:
            await chat.add("Go.")
            step = asyncio.create_task(chat.request())
            await asyncio.to_thread(entered.wait)
            step.cancel()

    loop.wait(cancel_a_step(loop.open(open_host(plugins={"slow": Slow()}))))
    assert [name for name, _ in seen[-4:]] == ["step", "step/start", "step/end", "turn/end"]
    assert threading.main_thread() not in [thread for _, thread in seen]


def test_no_call_is_restored_in_a_reply_that_was_asked_to_be_json(loop, provider, open_host):
    document = '{"name": "read", "arguments": {"path": "a"}}'
    provider.add(document)
    chat = loop.open(open_host())
    chat.add("Plan a step.")
    loop.step(chat.request(stream=True, response_format={"type": "json_object"}))
    assert (loop.shown, chat.calls) == (document, [])
