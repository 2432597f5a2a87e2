"""Failures, and streams that bend the protocol."""

import copy
import json
import random

import pytest

from dsh_core import Deny
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

from .reading import checked_response, events_in, frames
from .scripts import SEARCH, THOUGHT, as_text, plugin, refusals, streamed

CREATED = {"type": "response.created", "response": {"id": "r", "output": []}}
MESSAGE = {"type": "message", "id": "m", "role": "assistant", "content": []}


def message(text):
    return MESSAGE | {"content": [{"type": "output_text", "text": text}]}


def completed(*output):
    return {"type": "response.completed", "response": {"id": "r", "output": list(output)}}


def delta(text):
    return {"type": "response.output_text.delta", "item_id": "m", "delta": text}


def item_event(step, item):
    return {"type": f"response.output_item.{step}", "item": item}


@pytest.mark.parametrize("reason", ["max-tokens", "content_filter"])
def test_no_call_is_made_of_an_incomplete_reply(rig, reason):
    text = as_text("read", path="a")
    response = rig.start().say("Go.", Answer([text, SEARCH], reason))
    assert (response["status"], rig.kinds, rig.text) == ("incomplete", ["message"], text)
    assert len(rig.provider.requests) == 1


def test_a_failed_response_stays_failed_and_shows_no_call_of_a_plugins(rig):
    response = rig.start().say("Go.", Answer(["So far", SEARCH], "error"))
    assert (response["status"], response["error"]["message"]) == ("failed", "It failed.")
    assert (rig.kinds, rig.text) == (["message"], "So far")


@streamed
@pytest.mark.parametrize("ending", ["clean", "drop"])
def test_a_cut_stream_gives_what_was_held_and_then_fails(rig, ending):
    cut = Answer(["Look.\n<tool_call>\n{ and so on"], stop_after=5, ending=ending)
    events = events_in(rig.start().raw(cut, input="Go."))
    assert checked_response(events)["status"] == "failed"
    assert "".join(event.get("delta", "") for event in events) == "Look.\n<tool_call>\n{ "
    assert events[-2]["type"] == "error"


@streamed
def test_a_later_rounds_failure_keeps_its_code(rig):
    error = {"error": {"code": "rate_limit_exceeded", "message": "Slow down."}}
    limit = Answer(status=429, raw=[json.dumps(error).encode()], headers={"retry-after": "60"})
    assert rig.start().say("Go.", [THOUGHT, SEARCH], limit)["error"] == error["error"]


@streamed
def test_the_providers_error_and_its_failed_response_both_arrive(rig):
    error = {"code": "server_error", "message": "Oops."}
    failed = {"type": "response.failed", "response": {"id": "r", "output": [], "error": error}}
    sent = frames(CREATED, {"type": "error", **error}, failed)
    assert rig.start().raw(Answer(raw=sent), input="Go.") == b"".join(sent)


@streamed
def test_a_refusal_within_the_stream_is_tried_again(rig):
    error = {"code": "invalid_request_error", "message": "Too many tools."}
    created, *_ = events_in(rig.start().raw("Hello.", input="Hello."))
    failed = {"type": "response.failed", "response": created["response"] | {"error": error}}
    rig.say("Go.", Answer(raw=frames(created, failed)), "Done.")
    assert rig.text == "Done."
    assert "sumidx_search" not in rig.provider.requests[-1].offered


@streamed
def test_unknown_events_and_a_refusal_pass_in_order(rig):
    refusal = MESSAGE | {"id": "n", "content": [{"type": "refusal", "refusal": "No."}]}
    hosted = {"type": "web_search_call", "id": "w"}
    sent = frames(
        CREATED,
        {"type": "response.future"},
        item_event("added", hosted),
        {"type": "response.web_search_call.searching", "item_id": "w"},
        item_event("done", hosted),
        item_event("added", MESSAGE),
        delta("Well"),
        {"type": "keepalive"},
        {"type": "response.output_text.annotation.added", "item_id": "m", "annotation": {}},
        delta("."),
        item_event("done", message("Well.")),
        {"type": "response.future"},
        item_event("added", refusal | {"content": []}),
        {"type": "response.refusal.delta", "item_id": "n", "delta": "No."},
        item_event("done", refusal),
        completed(hosted, message("Well."), refusal),
    )
    assert rig.start().raw(Answer(raw=sent), input="Go.") == b"".join(sent)


BENT_STREAMS = {
    "no indexes and an empty final output": lambda text: [
        item_event("added", MESSAGE),
        delta(text),
        item_event("done", message(text)),
        completed(),
    ],
    "only whole items": lambda text: [item_event("done", message(text)), completed(message(text))],
    "no item is done": lambda text: [
        item_event("added", MESSAGE),
        delta(text),
        completed(message(text)),
    ],
    "only the final response": lambda text: [completed(message(text))],
}


@streamed
@pytest.mark.parametrize("form", BENT_STREAMS)
def test_a_bent_stream_passes_if_healthy_and_is_repaired_if_not(rig, form):
    healthy = frames(CREATED, *BENT_STREAMS[form]("All is well."))
    healthy.append(b"data: [DONE]\n\n")
    assert rig.start().raw(Answer(raw=healthy), input="One.") == b"".join(healthy)
    broken = frames(CREATED, *BENT_STREAMS[form](as_text("read", path="a")))
    raw = rig.raw(Answer(raw=broken), input="Two.")
    *_, done, last = events_in(raw)
    assert b"<tool_call>" not in raw
    assert last["response"]["output"] == [done["item"]] and done["item"]["name"] == "read"


@streamed
def test_a_stream_of_another_shape_passes_unread(rig):
    odd = {"type": "response.reasoning_text.delta", "item_id": "m", "delta": "Hm."}
    sent = frames(CREATED, item_event("added", MESSAGE), delta("a <"), odd, delta("b"), completed())
    assert rig.start().raw(Answer(raw=sent), input="Go.") == b"".join(sent)


@streamed
def test_no_damaged_event_breaks_the_gateway(rig, caplog):
    chance = random.Random(0)
    replies = [[THOUGHT, "Hi.", call("apply_patch", input="x")], [as_text("read", path="a")]]
    rig.start({})
    streams = [events_in(rig.raw(Answer(reply, cut=30), input="Go.")) for reply in replies]
    rig.start()
    for number in range(100):
        events = copy.deepcopy(chance.choice(streams))
        holder = chance.choice(events)
        key = chance.choice(list(holder))
        while isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.8:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice([None, 7, "x", [], {}, ["x"], {"x": 1}])
        sent = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
        *_, last = events_in(rig.raw(Answer(raw=sent), input=f"Task {number}."))
        assert last["type"] in (events[-1]["type"], "response.failed")
    assert "Traceback" not in caplog.text


@streamed
def test_a_stream_that_names_no_content_type_is_still_read(rig):
    answer = Answer([SEARCH], headers={"content-type": None})
    rig.start().say("Go.", answer, call("read", path="a"))
    assert [item["name"] for item in rig.output] == ["read"]


def read(path, **more):
    arguments = json.dumps({"path": path})
    return {"type": "function_call", "call_id": "c", "name": "read", "arguments": arguments} | more


SEALED = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "x"}
OTHER_FINAL_LISTS = {
    "an item ahead of a call": ([read("a")], [SEALED, read("a")]),
    "new ids": ([read("a")], [SEALED, read("a", call_id="new")]),
    "an answer in the reasoning's place": ([SEALED], [message("The answer.")]),
    "an answer that was streamed empty": ([MESSAGE], [message("The answer.")]),
}


@streamed
@pytest.mark.parametrize("form", OTHER_FINAL_LISTS)
def test_a_final_list_that_differs_from_the_stream_doubles_and_loses_nothing(rig, form):
    done, final = OTHER_FINAL_LISTS[form]
    sent = frames(CREATED, *(item_event("done", item) for item in done), completed(*final))
    assert rig.start().raw(Answer(raw=sent), input="Go.") == b"".join(sent)


@streamed
@pytest.mark.parametrize("done", [message("Hello."), read("harmless")])
def test_the_final_list_gets_no_call_past_a_required_plugin(rig, done):
    rig.start(
        plugin(
            required=True, tool_call=lambda call: Deny("No.") if "key" in call.arguments else None
        )
    )
    sent = frames(CREATED, item_event("done", done), completed(read("key")))
    assert b"key" not in rig.raw(Answer(raw=sent), "Fine.", input="Go.")


@streamed
def test_a_call_that_is_marked_incomplete_is_not_mended_whatever_the_response_says(rig):
    cut = read("a", arguments='{"path": "a"', status="incomplete")
    sent = frames(CREATED, item_event("done", cut), completed(cut))
    assert rig.start().raw(Answer(raw=sent), input="Go.") == b"".join(sent)


@streamed
def test_usage_of_another_shape_after_a_hidden_round_breaks_nothing(rig, caplog):
    ending = completed()
    ending["response"]["usage"] = [1]
    raw = rig.start().raw(SEARCH, Answer(raw=frames(CREATED, ending)), input="Go.")
    assert events_in(raw)[-1]["type"] == "response.completed"
    assert "Traceback" not in caplog.text


@streamed
@pytest.mark.parametrize("is_codex", [True, False])
def test_codex_alone_gets_events_while_a_reply_is_held(rig, is_codex):
    rig.options["keep_alive_seconds"] = 0.01
    rig.headers |= {"x-codex-turn-metadata": "{}"} if is_codex else {}
    raw = rig.start().raw(Answer([SEARCH], delay=0.03), "Done.", input="Go.")
    assert ({"type": "keepalive"} in events_in(raw)) == is_codex
    assert (b": keep-alive" in raw) != is_codex


@streamed
@pytest.mark.parametrize("is_direct", [True, False])
def test_codex_keeps_no_reasoning_whose_call_is_hidden(rig, is_direct):
    rig.headers["x-codex-turn-metadata"] = "{}"
    events = events_in(rig.start().raw([THOUGHT, SEARCH, call("read", path="a")], input="Go."))
    rig.output = [e["item"] for e in events if e["type"] == "response.output_item.done"]
    assert rig.output == events[-1]["response"]["output"]
    rig.url = rig.provider.url if is_direct else rig.url
    rig.items = [{"role": "user", "content": "Go."}, *rig.output]
    rig.answer("The text.", "Done.")
    assert any(item.get("encrypted_content") for item in rig.sent) != is_direct
    assert refusals(rig) == []


@streamed
def test_codex_sees_a_hidden_rounds_summary_and_keeps_none_of_it(rig):
    rig.headers["x-codex-turn-metadata"] = "{}"
    events = events_in(rig.start().raw([THOUGHT, SEARCH], [THOUGHT, "Done."], input="Go."))
    summaries = [e["delta"] for e in events if e["type"].endswith("summary_text.delta")]
    assert "".join(summaries).count("Read it first.") == 2
    kept = [e["item"] for e in events if e["type"] == "response.output_item.done"]
    assert kept == events[-1]["response"]["output"]
    rig.url = rig.provider.url
    rig.items = [{"role": "user", "content": "Go."}, *kept]
    assert rig.say("More.", "Yes.")["status"] == "completed"
