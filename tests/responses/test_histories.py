"""Long histories, the provider's own compaction, and histories that the provider holds."""

import json
import logging
import re
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from dsh_core import Inject, Reasoning, Stop
from dsh_core.model.zstd import zstd
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

from .scripts import SEARCH, THOUGHT, as_text, plugin, refusals, whole

EARLY = {"longtask-guard": {"externalizeAtChars": 8000, "keepRecentMessages": 4}}


def work(rig, steps):
    rig.say("Build it.", [THOUGHT, call("read", path="log0")])
    for step in range(1, steps):
        log = "".join(f"step {step} wrote part {n} of src/unit_{step}.c\n" for n in range(150))
        rig.answer(log, [Reasoning(f"Step {step}."), call("read", path=f"log{step}")])


def test_old_results_shrink_and_can_be_read_back(rig):
    work(rig.start(**EARLY), 25)
    sent = json.dumps(rig.sent)
    assert len(sent) < len(json.dumps(rig.items)) * 0.7
    stub = re.findall(r"longtask_read id=(\w+)", sent)[0]
    rig.answer("ok", call("longtask_read", id=stub), "Done.")
    assert "wrote part 70 of" in rig.sent[-1]["output"]
    assert all(item in rig.sent for item in rig.items if item.get("type") == "reasoning")
    assert refusals(rig) == []


@pytest.mark.parametrize("form", ["endpoint", "trigger"])
def test_the_session_outlives_the_providers_own_compaction(rig, form):
    work(rig.start(), 4)
    session = rig.session
    rig.answer("The port is 7311.", "Noted.")
    rig.provider.summaries.append("It was built.")
    if form == "endpoint":
        compacted = rig.post({"model": "gpt-5.5", "input": rig.items}, "/compact")
        rig.items = json.loads(compacted)["output"]
    else:
        rig.items.append({"type": "compaction_trigger"})
        rig.ask()
        rig.items = [rig.items[0], *rig.output]
    _, compaction = rig.items
    rig.say("Which port?", SEARCH, "7311.")
    assert rig.session == session
    assert rig.sent.count(compaction) == 1
    assert "[sumidx]" in json.dumps(rig.sent) and "7311" in rig.sent[-1]["output"]
    assert refusals(rig) == []


@pytest.mark.parametrize("later", [[], [{"role": "user", "content": "Go on."}]])
def test_a_reply_that_broke_off_after_its_reasoning_is_no_obstacle(rig, later):
    rig.start().say("Go.", [THOUGHT, "Lost."])
    rig.items[2:] = later
    rig.ask(as_text("read", path="a"))
    assert (rig.kinds, refusals(rig)) == (["function_call"], [])


def called(call_id, **more):
    return {"type": "function_call", "call_id": call_id, "name": "read", "arguments": "{}", **more}


def output(call_id, **more):
    return {"type": "function_call_output", "call_id": call_id, "output": "hunter2", **more}


LATER = [{"role": "assistant", "content": "Waiting."}, {"role": "user", "content": "And now?"}]
VALID_HISTORIES = {
    "a late result": [called("a", **{"async": True}), *LATER, *LATER, output("a")],
    "two outputs": [called("a"), output("a"), *LATER, output("a")],
    "an output of no call": [output(None, name="monitor")],
    "a note before the result": [called("a"), {"role": "developer", "content": "Ok."}, output("a")],
    "a compaction before the result": [called("a"), {"type": "compaction"}, output("a")],
    "a built-in tool": [
        {"type": "local_shell_call", "call_id": "a"},
        {"type": "local_shell_call_output", "id": "a", "output": "hunter2"},
    ],
}


@whole
@pytest.mark.parametrize("name", VALID_HISTORIES)
def test_a_history_that_only_this_protocol_allows_is_not_mended(rig, name):
    rig.items = [{"role": "user", "content": "Go."}, *VALID_HISTORIES[name]]
    rig.start().raw("Done.")
    assert rig.session and rig.provider.requests[0].body["input"] == rig.items


@whole
@pytest.mark.parametrize("name", VALID_HISTORIES)
def test_no_output_gets_past_a_required_redactor(rig, name):
    rig.items = [{"role": "user", "content": "Go."}, *VALID_HISTORIES[name]]
    rig.start(plugin(required=True, tool_result=lambda: "[redacted]")).raw("Done.")
    assert not any(b"hunter2" in request.raw for request in rig.provider.requests)


@whole
def test_a_history_that_would_be_refused_is_mended(rig):
    patch = {"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": "{ x"}
    rig.items = [{"role": "user", "content": "Go."}, patch, called("a"), output("gone")]
    rig.start().say("Go on.", "Done.")
    assert patch in rig.sent and refusals(rig) == []


@whole
def test_compact_returns_no_message_of_a_plugins(rig):
    rig.start(plugin(agent_pre_step=lambda: [Inject("From a plugin.")])).say("Go.", "Done.")
    rig.provider.summaries.append("It was done.")
    assert b"From a plugin" not in rig.post({"model": "m", "input": rig.items}, "/compact")


@whole
def test_tokens_are_counted_as_the_model_would_get_them(rig):
    rig.start().say("Go.", SEARCH, "Done.")
    rig.items.append({"role": "user", "content": "More."})
    counted = json.loads(rig.post(rig.fields | {"input": rig.items}, "/input_tokens"))
    assert counted["input_tokens"] == rig.ask("Fine.")["usage"]["input_tokens"]


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": "conv_1"},
        {"background": True},
        {"input": [{"type": "item_reference", "id": "msg_1_0"}]},
    ],
)
def test_what_the_provider_holds_is_left_alone(rig, fields, caplog):
    caplog.set_level(logging.INFO)
    rig.fields["store"] = True
    rig.start().say("Go.", "Done.")
    fields = {"input": "More."} | fields
    rig.ask(as_text("read", path="a"), **fields)
    assert rig.provider.requests[-1].body == rig.fields | fields
    assert rig.kinds == ["message"]
    rig.stack.close()
    assert "passed through: the provider holds its" in caplog.text


@pytest.mark.parametrize(
    "replies",
    [
        [[THOUGHT, as_text("read", path="a")]],
        [[THOUGHT, SEARCH], [THOUGHT, call("read", path="a")]],
        [[THOUGHT, SEARCH, call("read", path="a")]],
        [[THOUGHT, as_text("read", path="a"), call("read", path="b")]],
    ],
    ids=["restored", "hidden round", "beside a hidden call", "beside a restored call"],
)
@pytest.mark.parametrize("by", ["response", "items"])
def test_a_client_can_go_on_by_id_from_a_reply_that_plugins_changed(rig, replies, by):
    del rig.fields["store"]
    first = rig.start().say("Go.", *replies, instructions="Be brief.")
    rig.start()  # It outlives a restart.
    if by == "response":
        given = {"previous_response_id": first["id"], "input": rig.results("The text.")}
    else:
        references = [{"type": "item_reference", "id": item["id"]} for item in rig.output]
        given = {"input": [rig.items[0], *references, *rig.results("The text.")]}
    second = rig.ask("Done.", **given)
    history = rig.provider.requests[-1].history
    assert history[0].text == "Go."
    assert "read" in [made["name"] for entry in history for made in entry.calls]
    rig.ask("Fine.", previous_response_id=second["id"], input="Thanks.")
    assert rig.sent == "Thanks."
    assert refusals(rig) == []


def test_a_client_can_go_on_from_a_reply_of_the_gateways_own(rig):
    del rig.fields["store"]
    first = rig.start(plugin(agent_pre_step=lambda: [Stop("Wait.")])).say("Go.")
    rig.ask("Done.", previous_response_id=first["id"], input="Now.")
    assert [entry.text for entry in rig.provider.requests[-1].history] == ["Go.", "Now."]


@whole
def test_another_key_gets_no_history_by_a_responses_id(rig):
    del rig.fields["store"]
    first = rig.start().say("The password is hunter2.", as_text("read", path="a"))
    rig.headers["authorization"] = "Bearer other"
    rig.raw("No.", previous_response_id=first["id"], input="What was it?")
    assert b"hunter2" not in rig.provider.requests[-1].raw


def test_a_reference_to_a_restored_call_finds_no_other_conversations(rig):
    del rig.fields["store"]
    rig.fields["model"] = "kimi-k2"  # Its first call has the same id in every conversation.
    (mine,) = rig.start().say("Go.", as_text("read", path="mine"))["output"]
    history = [rig.items[0], {"type": "item_reference", "id": mine["id"]}, *rig.results("ok")]
    rig.items = []
    rig.say("Another task.", as_text("read", path="theirs"))
    rig.ask("Done.", input=history)
    assert json.loads(rig.sent[1]["arguments"]) == {"path": "mine"}


@whole
@pytest.mark.parametrize(
    "path",
    ["responses/r", "responses/r?stream=true", "conversations/c/items", "chat/completions/c"],
)
def test_a_required_plugin_refuses_to_fetch_a_stored_reply(rig, path):
    rig.start(plugin(required=True, tool_call=lambda: None))
    with pytest.raises(HTTPError) as refusal:
        urlopen(f"{rig.url}/v1/{path}")
    with refusal.value as response:
        assert b"what the provider has stored" in response.read()
    assert rig.provider.requests == []


@whole
def test_a_required_plugin_refuses_a_history_that_it_cannot_see(rig):
    rig.start(plugin(required=True, tool_call=lambda: None))
    assert b"the provider holds its history" in rig.raw(conversation="c", input="Go.")
    assert (rig.status, rig.provider.requests) == (400, [])


@whole
def test_a_body_that_codex_compressed_is_read(rig):
    rig.headers["content-encoding"] = "zstd"
    rig.start().provider.add(as_text("read", path="a"))
    body = json.dumps(rig.fields | {"input": "Go."}).encode()
    assert json.loads(rig.post(zstd.compress(body)))["output"][0]["name"] == "read"


@whole
@pytest.mark.parametrize(
    "fields",
    [
        {"input": 1},
        {"input": [1]},
        {"input": [{"role": "user", "content": 5}]},
        {"input": [{"type": ["x"]}]},
        {"input": "Go.", "tools": [1]},
        {"input": "Go.", "text": "json"},
        {"input": "Go.", "prompt_cache_options": "long"},
        {"input": "Go.", "instructions": [1]},
        {},
    ],
)
def test_a_request_of_another_shape_is_the_providers_to_refuse(rig, fields, caplog):
    rig.start().provider.add(Answer(status=400, message="Bad input."))
    body = json.dumps({"model": "m"} | fields).encode()
    rig.post(body)
    assert (rig.status, rig.provider.requests[-1].raw) == (400, body)
    assert "Traceback" not in caplog.text
