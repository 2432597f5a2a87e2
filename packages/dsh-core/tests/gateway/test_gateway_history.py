"""The gateway restores what clients do not resend, and keeps conversations apart."""

import copy
import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from dsh_core import (
    Continue,
    Inject,
    Reasoning,
    ReasoningDelta,
    Reclassify,
    ReplaceText,
    Show,
    TextDelta,
)
from dsh_core.engine import MAX_ROUNDS
from dsh_core.storage.overrides import scope_of
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

both_ways = pytest.mark.parametrize("stream", [True, False])


def thought(text):
    return Reasoning(text, {"signature": f"signed {text}"})


def extends(later, earlier):
    return later[: len(earlier)] == earlier


@both_ways
def test_plugin_tools_run_unseen_and_the_input_is_the_last_rounds(rig, notebook, stream):
    rig.provider.rules.needs_reasoning = True
    client = rig.start(notebook).client(stream=stream, stream_options={"include_usage": True})
    reply = client.say("Go.", [thought("a"), "First.", call("note", text="x")], "Second.")
    assert reply.calls == [] and reply.finish in ("stop", "end_turn")
    assert reply.text.replace("\n", "") == "First.Second." and b"note" not in reply.raw
    assert "notes: x" in rig.said()
    told = reply.usage.get("prompt_tokens", reply.usage.get("input_tokens"))
    assert told == rig.provider.requests[-1].input_tokens > rig.provider.requests[0].input_tokens
    assert client.say("More.", "Yes.").text == "Yes."
    assert extends(rig.sent(2), rig.sent(1)) and rig.said().count("First.") == 1


@both_ways
def test_a_mixed_batch_is_joined_in_the_next_request(rig, notebook, stream):
    client = rig.start(notebook).client(stream=stream)
    assert client.say("Go.", [call("note", text="x"), call("read", n=1)]).calls == ["read"]
    rig.restart()
    assert client.answer("the file", "Done.").text == "Done."
    assert "notes: x" in rig.said() and "the file" in rig.said()


def test_tools_are_offered_only_beside_the_clients_and_never_replace_them(rig, notebook):
    rig.start(notebook).client(tools=False).say("Go.", "Yes.")
    assert "tools" not in rig.provider.requests[0].body
    tools = json.loads(json.dumps(rig.client().fields["tools"]).replace("read", "note"))
    assert rig.client(tools=tools).say("Go.", call("note", text="x")).calls == ["note"]
    assert rig.provider.requests[1].body["tools"] == tools


def test_rounds_are_bounded(rig, notebook):
    rig.start(notebook).provider.script = lambda request: call("note", text="x")
    client = rig.client()
    assert client.say("Go.").finish in ("stop", "end_turn")
    assert len(rig.provider.requests) == MAX_ROUNDS
    assert rig.provider.requests[-1].body["tool_choice"] in ("none", {"type": "none"})
    rig.provider.script = None
    assert client.say("Stop.", "Yes.").text == "Yes."


def test_a_plugin_call_cut_by_the_token_limit_does_not_run(rig, notebook):
    client = rig.start(notebook).client()
    reply = client.say("Go.", Answer(["So", call("note", text="x")], finish="max-tokens"))
    assert reply.finish in ("length", "max_tokens") and not reply.calls
    assert client.say("More.", "Yes.").text == "Yes." and "notes" not in rig.said()


@both_ways
def test_continue_asks_again_and_show_ends_the_reply(rig, plugin, stream):
    def llm_reply(reply):
        return [Show("[shown]") if reply.text else Continue("[answer now]")]

    client = rig.start({"p": plugin(llm_reply=llm_reply)}).client(stream=stream)
    assert client.say("Go.", thought("a"), "Answer.").text == "Answer.\n\n[shown]"
    client.say("More.", "Yes.")
    assert extends(rig.sent(2), rig.sent(1)) and "[answer now]" in rig.said()


@both_ways
def test_a_notice_at_the_end_of_a_turn_reaches_the_person(rig, plugin, notebook, stream):
    hook = lambda event: [Show("[bye]")] if event.type == "turn/end" else None  # noqa: E731
    client = rig.start(notebook | {"p": plugin(session_event=hook)}).client(stream=stream)
    first = client.say("Go.", "Answer.")
    assert first.text == "Answer.\n\n[bye]"
    assert client.say("More.", "Yes.").session == first.session
    assert extends(rig.sent(), rig.sent(0)) and rig.said().count("[bye]") == 1


class ToReasoning:
    order, held = 1, 0

    def feed(self, chunk):
        if isinstance(chunk, TextDelta) and chunk.text == "hmm ":
            return [ReasoningDelta(chunk.index, chunk.text)]
        return None


@both_ways
def test_thinking_that_a_plugin_made_is_never_sent_as_the_providers(rig, plugin, stream):
    client = rig.start({"p": plugin(llm_stream=lambda: [ToReasoning()])}).client(stream=stream)
    reply = client.say("Go.", Answer(["hmm ", "Yes."], cut=None))
    if stream or rig.protocol == "anthropic":
        assert (reply.reasoning, reply.text) == ("hmm ", "Yes.")
    assert client.say("More.", "Yes.").text == "Yes."
    client.headers["authorization"] = "Bearer another"  # The ledger knows nothing of this key.
    assert client.say("More.", "Yes.").text == "Yes."
    rig.provider.add("7")
    assert rig.send(client.body, "/v1/messages/count_tokens").status == 200
    assert '"thinking"' not in rig.said()


@pytest.mark.parametrize("protocol", ["anthropic"])
def test_signed_thinking_goes_back_as_it_came_whatever_a_stage_did(rig, plugin):
    stages = lambda: [ReplaceText({"secret": "***"}, channel="reasoning")]  # noqa: E731
    client = rig.start({"p": plugin(llm_stream=stages)}).client()
    assert client.say("Go.", [thought("a secret se"), "So", call("read")]).reasoning == "a *** se"
    assert client.answer("x", "Done.").text == "Done." and "a secret se" in rig.said()


@pytest.mark.parametrize("protocol", ["openai"])
def test_a_hidden_round_keeps_the_providers_reasoning_fields(rig, notebook):
    def chunk(finish=None, **delta):
        return (
            b"data: %s\n\n"
            % json.dumps({"choices": [{"delta": delta, "finish_reason": finish}]}).encode()
        )

    note = {"index": 0, "id": "c", "function": {"name": "note"}, "extra_content": {"sig": "s"}}
    frames = [
        chunk(reasoning="a", reasoning_details=[{"type": "t", "index": 0, "text": "a"}]),
        chunk(reasoning="b", reasoning_details=[{"type": "t", "index": 0, "text": "b"}]),
        chunk("tool_calls", tool_calls=[note]),
    ]
    assert rig.start(notebook).client().say("Go.", Answer(raw=frames), "Yes.").text == "Yes."
    hidden = rig.provider.requests[1].body["messages"][2]
    assert hidden["reasoning"] == "ab" and "reasoning_content" not in hidden
    assert hidden["reasoning_details"] == [{"type": "t", "index": 0, "text": "ab"}]
    assert hidden["tool_calls"][0]["extra_content"] == {"sig": "s"}


def test_a_rewritten_result_keeps_only_its_current_cache_marker(rig, plugin):
    def llm_request(request):
        edit = lambda m: m.with_text("[stub]") if m.role == "tool" else m  # noqa: E731
        return replace(request, messages=tuple(map(edit, request.messages)))

    client = rig.start({"p": plugin(llm_request=llm_request)}).client()
    client.say("Go.", call("read"))
    result = [{"type": "text", "text": "long", "cache_control": {"type": "ephemeral"}}]
    client.answer(result, "Done.")
    assert "[stub]" in rig.said() and "long" not in rig.said() and "ephemeral" in rig.said()
    del result[0]["cache_control"]
    client.say("More.", "Yes.")
    assert "[stub]" in rig.said() and "ephemeral" not in rig.said()


def test_a_prefilled_reply_gets_its_history_and_nothing_after_it(rig, notebook):
    client = rig.start(notebook).client()
    client.say("Go.", "Yes.")
    client.messages += [
        {"role": "user", "content": "List."},
        {"role": "assistant", "content": "1."},
    ]
    client.ask("one")
    assert extends(rig.sent(), rig.sent(0)) and rig.sent()[-1][0] == "assistant"
    assert rig.provider.requests[-1].body["tools"] == client.fields["tools"]


def test_other_keys_and_names_share_nothing(rig, notebook):
    first = rig.start(notebook).client()
    first.say("Go.", call("note", text="mine"), "Yes.")
    for other in (rig.client(key="sk-two"), rig.client(headers={"x-session-id": "../b"})):
        other.messages = copy.deepcopy(first.messages)
        other.say("More.", call("note", text="yours"), "Yes.")
        assert "mine" not in rig.said() and "notes: yours" in rig.said()


def test_conversations_that_begin_alike_share_no_state_or_settings(rig, notebook):
    first, second = rig.start(notebook).client(), rig.client()
    session = first.say("Go.", call("note", text="mine"), "One.").session
    rig.host.store.overrides.write(scope_of(session=session), "notebook", {"enabled": False})
    second.say("Go.", call("note", text="yours"), "Two.")
    second.say("More.", "Yes.")
    assert "mine" not in rig.said() and "[step 3]" in rig.said()
    first.say("More.", "Yes.")
    assert (
        "yours" not in rig.said() and "notes: mine" in rig.said() and "[step 3]" not in rig.said()
    )
    del first.messages[-2:]
    assert first.say("Edited.", "Yes.").session != session  # A fork keeps the session's settings.
    assert "[step 3]" not in rig.said()


def test_the_same_words_under_other_instructions_keep_their_own_hidden_rounds(rig, notebook):
    rig.start(notebook)
    clients = {name: rig.client(system=name) for name in ("mine", "yours")}
    for name, client in clients.items():
        if rig.protocol == "openai":
            client.messages.append({"role": "system", "content": name})
        client.say("Go.", call("note", text=name), "Yes.")
    for name, client in clients.items():
        client.say("More.", "Yes.")
        assert f'notes: {name}"' in rig.said()


def test_changed_settings_apply_to_a_new_conversation_with_the_same_opening(rig, notebook):
    rig.start(notebook).client().say("Go.", "Yes.")
    rig.host.store.overrides.write(scope_of(), "notebook", {"enabled": False})
    rig.client().say("Go.", "Yes.")
    assert "[step" not in rig.said()


def test_requests_at_once_on_one_link_get_a_session_each(rig, notebook):
    base = rig.start(notebook).client()
    base.say("Go.", "Yes.")
    rig.provider.script = lambda request: Answer([f"#{id(request)}"], delay=0.02)

    def branch(number):
        client = rig.client()
        client.messages = copy.deepcopy(base.messages)
        return client.say(f"Branch {number % 4}.").session, client.say(f"End {number}.").session

    with ThreadPoolExecutor(8) as pool:
        assert len({later for _, later in pool.map(branch, range(8))}) == 8
    for at in range(1, 17):
        assert rig.said(at).count("Branch") == 1 and extends(rig.sent(at), rig.sent(0))


def test_two_gateways_on_one_store_take_turns(rig, notebook):
    other = type(rig)(rig.home, rig.protocol)
    other.provider.close()
    other.provider = rig.provider
    client = rig.start(notebook).client()
    with other.start(notebook).stack:
        for number in range(5):
            client.rig = (rig, other)[number % 2]
            client.say(f"Ask {number}.", "Yes.")
            assert f"[step {number + 1}]" in rig.said() and extends(
                rig.sent(), rig.sent(number - 1)
            )


@pytest.mark.parametrize("seed", range(5))
def test_each_request_extends_the_last_across_retries_edits_and_restarts(
    rig, plugin, notebook, seed
):
    rng, numbers = random.Random(seed), itertools.count()
    unrepeatable = plugin(
        agent_pre_step=lambda: [Inject(f"[once {next(numbers)}]")],
        llm_stream=lambda: [ReplaceText({"red": "blue"}), ToReasoning()],
    )
    rig.start(notebook | {"unrepeatable": unrepeatable})
    rig.provider.rules.needs_reasoning = True
    client = rig.client(stream=bool(seed % 2), headers={"x-session-id": "s"} if seed < 2 else {})

    def model(request):
        if rng.random() < 0.15:
            return rng.choice(
                [Answer(status=529), Answer(["half a red"], stop_after=1, ending="drop")]
            )
        calls = [call(name, text="x", n=1.0) for name in ("read", "note") if rng.random() < 0.4]
        words = rng.choice(["red", "plain ", "hmm so"])
        return [thought(f"t{next(numbers)}"), f"{words}{next(numbers)}", *calls]

    rig.provider.script = model
    asked, answered = {}, {}
    """For each client history: its first upstream request, and the last one behind its reply."""

    def attempt(action):
        begun = len(rig.provider.requests)
        reply = action()
        sent = [rig.sent(at) for at in range(begun, len(rig.provider.requests))]
        history = client.messages[:-1] if reply.finish else client.messages
        assert asked.setdefault(json.dumps(history), sent[0]) == sent[0]
        for length in range(1, len(history)):
            assert extends(sent[0], answered.get(json.dumps(history[:length]), []))
        assert all(map(extends, sent[1:], sent))
        if reply.finish:
            del asked[json.dumps(history)]  # Asked again after an answer, it is a new step.
            answered[json.dumps(client.messages)] = sent[-1]
        return reply

    reply = attempt(lambda: client.say("Begin."))
    for _ in range(30):
        if rng.random() < 0.15:
            rig.restart()
        prompts = [
            at for at, m in enumerate(client.messages) if str(m["content"]).startswith("Ask")
        ]
        if not reply.finish:
            reply = attempt(client.ask)
        elif rng.random() < 0.15:
            client.messages.pop()
            reply = attempt(client.ask)
        elif reply.calls:
            reply = attempt(lambda: client.answer(f"result {next(numbers)}"))
        else:
            if prompts and rng.random() < 0.3:
                del client.messages[rng.choice(prompts) :]
            reply = attempt(lambda: client.say(f"Ask {next(numbers)}"))
    assert [request.rejected for request in rig.provider.requests if request.rejected] == []
    assert len(answered) > 10


def test_a_closing_note_that_the_next_request_lacks_costs_no_state(rig, plugin):
    counts = []

    def session_event(ctx, event):
        if event.type == "tool/result":
            counts.append(ctx.state.setdefault("results", 0))
            ctx.state["results"] += 1

    client = rig.start({"p": plugin(session_event=session_event)}).client()
    client.say("Go.", call("read"))
    for minute in range(3):
        client.add_results("text")
        client.say(f"It is 10:0{minute}.", call("read"))
        del client.messages[-2]
    assert counts == [0, 1, 2]


class LateThought:
    order, held = 1, 0

    def feed(self, chunk):
        if isinstance(chunk, TextDelta) and chunk.text == "hmm ":
            return [chunk, Reclassify()]
        return None


@both_ways
def test_text_that_turns_out_to_be_reasoning_is_corrected_upstream(rig, plugin, stream):
    client = rig.start({"p": plugin(llm_stream=lambda: [LateThought()])}).client(stream=stream)
    first = client.say("Go.", Answer(["hmm ", call("read")], cut=None))
    assert first.text == ("hmm " if stream else "")
    assert client.answer("text", "Yes.").session == first.session
    assert "hmm" not in json.dumps(rig.provider.requests[1].body["messages"][1]["content"])
