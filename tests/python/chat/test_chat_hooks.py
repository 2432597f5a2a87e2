"""The policy hooks in `Chat` and `AsyncChat`, with the real openai client."""

import json
from types import SimpleNamespace

import openai
import pytest

import dsh_longtask_guard.plugin
import dsh_summary_index.plugin
import dsh_thinking_guard.plugin
from dsh_core import (
    Deny,
    Host,
    InputError,
    PluginSpec,
    Retry,
    Stop,
    TextDelta,
    TokenUsage,
    TurnStoppedError,
    hookimpl,
    replace,
)
from dsh_core.testing import call
from dsh_core.testing.provider import Answer
from dsh_core.testing.stored import stored_bytes

GUARD = {"thinking-guard": dsh_thinking_guard.plugin}
OUTAGE = Answer(status=503, message="Try later.")


def forms(*names):
    return pytest.mark.parametrize("loop", names, indirect=True)


every_form = forms("stream", "whole", "async stream", "async whole")


def policy(**hooks):
    return {"policy": SimpleNamespace(**{name: hookimpl(hook) for name, hook in hooks.items()})}


def deny_secrets(call):
    return Deny("Not that one.") if "secret" in call.arguments else None


def results(step):
    return [message["content"] for message in step.body["messages"] if message["role"] == "tool"]


def step_with_retries(loop):
    while True:
        try:
            return loop.step()
        except openai.APIError as error:
            if not loop.wait(loop.chat.retry(error)):
                raise


@every_form
def test_calls_are_corrected_and_denied_also_when_restored(loop, provider, open_host, leaked):
    def judge(call):
        return deny_secrets(call) or replace(call, arguments=call.arguments.lower())

    loop.open(open_host(plugins=GUARD | policy(tool_call=judge)))
    provider.add([call("read", path="secret"), call("read", path="A")])
    provider.add(leaked("secret"), leaked("B"), "Done.")
    assert loop.turn("Go.") == "Done."
    assert loop.read == ["a", "b"]
    assert results(provider.steps[-1]).count("Not that one.") == 2


@pytest.mark.parametrize("call_id", ["call_0", "", None])
def test_of_calls_that_share_an_id_only_the_denied_one_is_kept_back(loop, open_host, call_id):
    chat = loop.open(open_host(plugins=policy(tool_call=deny_secrets)))
    chat.add("Go.")
    chat.request()
    calls = [
        {"id": call_id, "function": {"name": "read", "arguments": json.dumps({"path": path})}}
        for path in ("a", "secret", "b")
    ]
    message = {"role": "assistant", "tool_calls": calls}
    chat.complete({"choices": [{"message": message, "finish_reason": "tool_calls"}]})
    assert [json.loads(asked.arguments)["path"] for asked in chat.calls] == ["a", "b"]
    for asked in chat.calls:
        chat.add_result(asked, "text")
    _, reply, *answers = chat.request()["messages"]
    assert sorted(made["id"] for made in reply["tool_calls"]) == sorted(
        answer["tool_call_id"] for answer in answers
    )


def test_a_denied_call_stays_denied_in_a_process_without_the_plugin(loop, provider, open_host):
    chat = loop.open(open_host(plugins=policy(tool_call=deny_secrets)), id="s")
    provider.add([call("read", path="secret"), call("read", path="a")])
    chat.add("Go.")
    loop.step()
    resumed = loop.open(open_host(plugins={}), id="s")
    assert [asked.arguments for asked in resumed.calls] == ['{"path": "a"}']


@every_form
def test_a_plugin_may_remove_every_tool(loop, provider, open_host):
    loop.open(open_host(plugins=policy(llm_request=lambda request: replace(request, tools=()))))
    provider.add(call("read", path="a"), "Done.")
    assert loop.turn("Go.") == "Done."
    assert (loop.read, "tools" in provider.steps[0].body) == ([], False)
    assert results(provider.steps[-1]) == ["The tool read is not available."]


def test_an_edited_result_is_all_that_read_backs_summaries_and_search_get(
    loop, provider, open_host, dsh_home
):
    plugins = policy(tool_result=lambda result: result.text.replace("/srv/cache", "[gone]"))
    plugins["longtask-guard"] = dsh_longtask_guard.plugin
    plugins["summary-index"] = dsh_summary_index.plugin
    host = open_host(plugins=plugins, shrinks=True)
    chat = loop.open(host)
    provider.add(*(call("read", path=name) for name in "abcd"), "Done.")
    loop.turn("Go.")
    assert "line 150 of a" not in results(provider.steps[-1])[0]
    provider.add(call("longtask_read", query="batch_a"), "Found.")
    loop.turn("What failed in a?")
    assert "[gone]/batch_a.json" in results(provider.steps[-1])[-1]
    summary_request = json.dumps(chat.summary_request("Summarise."))
    chat.compact("Files were read.")
    provider.add(call("sumidx_search", query="batch_a.json"), "Found.")
    loop.turn("Which file was missing?")
    assert "[gone]/batch_a.json" in results(provider.steps[-1])[-1]
    host.close()
    files = stored_bytes(dsh_home)
    events = repr(open_host().session(chat.id).history.events)  # Long ones are compressed.
    assert "[gone]/batch_a.json" in events
    sent = b"".join(request.raw for request in provider.requests)
    assert b"/srv/cache" not in files + sent + (events + summary_request).encode()


@every_form
@pytest.mark.parametrize("outages", [3, 4])
def test_a_plugin_gets_three_retries(loop, provider, open_host, outages):
    errors = []
    chat = loop.open(
        open_host(plugins=policy(llm_error=lambda error: errors.append(error) or Retry()))
    )
    provider.add(*[OUTAGE] * outages, "Done.")
    loop.wait(chat.add("Go."))
    if outages == 3:
        step_with_retries(loop)
        assert loop.shown == "Done."
    else:
        with pytest.raises(openai.InternalServerError):
            step_with_retries(loop)
    assert len(provider.steps) == 4
    assert {(e.kind, e.status, e.message) for e in errors} == {("other", 503, "Try later.")}


def test_a_request_that_is_too_long_is_retried_shorter(loop, provider, open_host):
    def note_limit(ctx, error):
        ctx.state["limit"] = error.limit
        return Retry() if error.kind == "size" else None

    def shorten(ctx, request):
        messages = [m.with_text(m.text[: ctx.state.get("limit")]) for m in request.messages]
        return replace(request, messages=messages)

    provider.rules.window = 500
    chat = loop.open(open_host(plugins=policy(llm_error=note_limit, llm_request=shorten)))
    provider.add("Done.")
    chat.add("x" * 9000)
    step_with_retries(loop)
    assert provider.requests.pop(0).rejected
    assert provider.steps[0].body["messages"][0]["content"] == "x" * 500


def test_nothing_is_retried_unasked_after_an_outage_or_once_text_was_shown(
    loop, provider, open_host
):
    provider.add(OUTAGE, Answer(["Some text, and more."], stop_after=2, ending="drop"))
    for plugins in ({}, policy(llm_error=lambda: Retry())):
        chat = loop.open(open_host(plugins=plugins))
        with pytest.raises(InputError, match="needs a request"):
            chat.retry(RuntimeError())
        chat.add("Go.")
        with pytest.raises(Exception, match=r"Try later|onnection") as raised:
            loop.step()
        assert not chat.retry(raised.value)


@every_form
@pytest.mark.parametrize("hook", ["agent_pre_step", "tool_result", "llm_error"])
def test_a_stop_between_steps_is_raised_and_the_next_turn_runs(loop, provider, open_host, hook):
    stops = [Stop("Enough.")]
    chat = loop.open(open_host(plugins=policy(**{hook: lambda: stops.pop() if stops else None})))
    with pytest.raises(TurnStoppedError, match="Enough"):
        if hook == "llm_error":
            provider.add(OUTAGE)
            loop.wait(chat.add("Go."))
            step_with_retries(loop)
        else:
            provider.add(*[call("read", path="a")] * (hook == "tool_result"))
            loop.turn("Go.")
    assert not chat.needs_step
    provider.add("Fine.")
    assert loop.turn("Go on.") == "Fine."


@every_form
@pytest.mark.parametrize("hook", ["tool_call", "llm_reply"])
def test_a_stop_in_a_reply_is_its_last_text_and_no_call_runs(loop, provider, open_host, hook):
    loop.open(open_host(plugins=policy(**{hook: lambda: Stop("Enough.")})))
    provider.add(["Reading.", call("read", path="a")])
    assert loop.turn("Go.") == "Reading.\n\nEnough."
    assert (loop.read, len(provider.steps)) == ([], 1)


@forms("stream", "async stream")
def test_a_stop_from_a_stage_hangs_up_on_the_provider(loop, provider, open_host):
    def feed(chunk):
        return [Stop("Enough.")] if isinstance(chunk, TextDelta) and "!" in chunk.text else None

    stage = SimpleNamespace(order=700, held=0, feed=feed)
    loop.open(open_host(plugins=policy(llm_stream=lambda: [stage])))
    provider.add(Answer(["ab!cd"], cut=1, stop_after=4, ending="stall"))
    assert loop.turn("Go.") == "ab\n\nEnough."
    assert provider.steps[0].left.wait(10)


@every_form
def test_a_required_plugin_that_raises_lets_no_call_through(loop, provider, dsh_home):
    plugins = policy(plugin_spec=lambda: PluginSpec(required=True), tool_call=lambda: 1 / 0)
    with Host(plugins) as host:
        loop.open(host)
        for _ in range(5):
            provider.add(call("read", path="a"))
            assert "required plugin policy failed in tool_call" in loop.turn("Go.")
    assert loop.read == []


@forms("stream", "whole")
def test_usage_is_what_the_provider_reported(loop, provider, open_host):
    seen = []
    chat = loop.open(open_host(plugins=policy(llm_reply=lambda reply: seen.append(reply.usage))))
    provider.rules.caches = True
    provider.add("First.", "Second.")
    options = {"stream": True, "stream_options": {"include_usage": True}} if loop.streams else {}
    for prompt in ("word " * 2000, "Go on."):
        chat.add(prompt)
        loop.step(chat.request(**options))
    last = provider.steps[-1]
    assert last.cached_tokens > 0
    uncached = last.input_tokens - last.cached_tokens
    assert seen[-1] == TokenUsage(uncached, last.output_tokens, last.cached_tokens)


@forms("stream", "whole")
@pytest.mark.parametrize(
    ("model", "rule", "value"),
    [
        ("kimi-k2", "call_ids", "kimi"),
        ("mistral-large", "call_ids", "mistral"),
        ("gemini-3-pro", "thought_signatures", True),
    ],
)
def test_a_restored_call_is_one_that_the_provider_takes_back(
    loop, provider, open_host, leaked, model, rule, value
):
    setattr(provider.rules, rule, value)
    loop.open(open_host(plugins=GUARD), model=model)
    provider.add(call("read", path="a"), leaked("b"), call("read", path="c"), "Done.")
    assert loop.turn("Go.") == "Done."
    assert loop.read == ["a", "b", "c"]
