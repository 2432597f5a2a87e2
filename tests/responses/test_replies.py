"""What the client gets of a reply, and what the provider then gets back."""

import json
import random
import re
import shutil

import pytest

from dsh_core import (
    Continue,
    Deny,
    Opaque,
    Reasoning,
    ReplaceText,
    Show,
    Stop,
    Text,
    ToolCall,
    replace,
)
from dsh_core.testing import call
from dsh_core.testing.provider import Answer, ScriptedProvider

from .reading import checked_response, events_in
from .scripts import READ, SEARCH, THOUGHT, as_text, plugin, refusals, streamed

PATCH_TEXT = '*** Begin Patch\n*** Add File: a.py\n+d = {a: 1,} # "é" \\d <think>\n*** End Patch'
WEB_SEARCH = Opaque(
    "web_search_call", extra={"status": "completed", "action": {"type": "search", "query": "q"}}
)
SHELL = Opaque(
    "shell_call", extra={"call_id": "s1", "status": "completed", "action": {"commands": ["ls"]}}
)


class StopAt:
    order = 700
    held = 0

    def __init__(self, mark):
        self.mark = mark

    def feed(self, chunk):
        text = getattr(chunk, "text", None) or getattr(chunk, "arguments_delta", "")
        return [Stop("Enough.")] if self.mark in text else None


@pytest.mark.parametrize("cut", [1, 7, 1000])
def test_a_healthy_reply_arrives_as_the_bytes_that_the_provider_sends(rig, cut):
    text = "If a < b, use `<tool_call>` or <b>this</b>:\n\n```\n<think>\n```\n{ok}"
    calls = [call("apply_patch", input=PATCH_TEXT), call("read", path="a")]
    blocks = [Reasoning(THOUGHT.text, {"signature": "sealed"}), WEB_SEARCH, text, *calls]
    answer = Answer([replace(b, id=f"c_{b.name}") if b in calls else b for b in blocks], cut=cut)
    rig.start().items.append({"role": "user", "content": "Go."})
    with ScriptedProvider([answer]) as direct:
        expected = rig.post(rig.fields | {"input": rig.items}, url=direct.url)
    got = rig.raw(answer)
    assert "sumidx_search" in rig.provider.requests[-1].offered
    got, expected = (
        re.sub(rb'(input|total)_tokens": ?\d+', b'":0', raw) for raw in (got, expected)
    )
    if not rig.fields["stream"]:
        assert json.loads(got) == json.loads(expected)
        return
    # The first two events and the last repeat the request's tools, and ours are taken out.
    assert got.split(b"\n\n")[2:-2] == expected.split(b"\n\n")[2:-2]
    assert events_in(got) == events_in(expected)


def test_a_request_that_nothing_changed_goes_as_it_came(rig):
    rig.start({}).provider.add("Hi.")
    body = b'{"model": "m",  "input": "Hello.", "instructions": "Be brief.", "future": 1}'
    rig.post(body)
    assert rig.provider.requests[0].raw == body


def test_a_call_written_as_text_runs_and_its_reasoning_goes_back_untouched(rig):
    rig.start().say("Go.", [THOUGHT, as_text("read", path="a")])
    assert rig.kinds == ["function_call"]
    rig.answer("text", "Done.")
    assert rig.sent[1]["summary"][0]["text"] in THOUGHT.text and rig.sent[1]["encrypted_content"]
    assert "<tool_call>" not in json.dumps(rig.sent) and "dshplugins" not in json.dumps(rig.sent)
    assert refusals(rig) == []


def test_a_restored_call_takes_the_form_of_its_tool(rig):
    rig.fields["tools"].append(
        {"type": "namespace", "name": "crm", "description": "", "tools": [READ]}
    )
    written = as_text("apply_patch", input='a\n"b"') + as_text("crm.read", path="a")
    rig.start().say("Go.", f"Patching.\n{written}")
    _, patch, read = rig.output
    assert (patch["type"], patch["input"]) == ("custom_tool_call", 'a\n"b"')
    assert (read["namespace"], read["name"]) == ("crm", "read")
    session = rig.session
    rig.answer("ok", "Done.")
    assert (refusals(rig), rig.session) == ([], session)


@pytest.mark.parametrize("text", [PATCH_TEXT, '{"a": 1,}', "", "text\n" * 2000, '{"input": "x"}'])
def test_nothing_mends_the_input_of_a_custom_tool(rig, text):
    rig.start().say("Go.", Answer([call("apply_patch", input=text)], cut=50))
    (patch,) = rig.output
    assert patch["input"] == text
    rig.answer("ok", "Done.")
    assert patch in rig.sent


def test_broken_arguments_are_mended_in_every_copy(rig):
    rig.start().say("Go.", [THOUGHT, ToolCall("", "functions.Read", '{"path": "a",}')])
    mended = rig.output[1]
    assert (mended["name"], json.loads(mended["arguments"])) == ("read", {"path": "a"})
    rig.answer("ok", "Done.")
    assert refusals(rig) == []


@pytest.mark.parametrize(("model", "shown"), [("qwen3", ["reasoning"]), ("gpt-5.5", [])])
def test_reasoning_that_a_plugin_made_never_goes_upstream(rig, model, shown):
    rig.fields["model"] = model
    rig.start().say("Go.", "<think>Private.</think>The answer.")
    assert (rig.kinds, rig.text) == ([*shown, "message"], "The answer.")
    rig.say("More.", "Fine.")
    rig.say("Later.", "Fine.", background=True)  # This one passes through.
    assert not any(b"Private" in request.raw for request in rig.provider.requests)


def test_a_hidden_round_is_one_response_and_comes_back_whole(rig):
    rig.start().say("Go.", [THOUGHT, "Searching.", SEARCH], [THOUGHT, SEARCH], [THOUGHT, "Port 7."])
    assert "function_call" not in rig.kinds and "sumidx" not in json.dumps(rig.response)
    assert rig.output[-1]["content"][0]["text"] == "Port 7."
    rounds = list(rig.provider.requests)
    usage = rig.response["usage"]
    assert usage["input_tokens"] == rounds[-1].input_tokens
    assert usage["output_tokens"] == sum(request.output_tokens for request in rounds)
    assert usage["total_tokens"] == usage["input_tokens"] + usage["output_tokens"]
    rig.start().say("More.", "Fine.")
    assert rig.sent[: len(rounds[-1].items)] == rounds[-1].items
    assert refusals(rig) == []


@pytest.mark.parametrize("last", [[THOUGHT, "Port 7."], ["Port 7."]])
def test_what_the_client_keeps_of_a_hidden_round_is_valid_without_the_gateway(rig, last):
    rig.start().say("Go.", [THOUGHT, "Searching.", SEARCH], [THOUGHT, SEARCH], last)
    rig.url = rig.provider.url
    rig.say("More.", "Fine.")
    assert refusals(rig) == []


READ_A, READ_B = call("read", path="a"), call("read", path="b")


@pytest.mark.parametrize("is_direct", [True, False])
@pytest.mark.parametrize(
    ("reply", "thoughts"),
    [
        ([THOUGHT, as_text("read", path="a")], 0),
        ([THOUGHT, as_text("read", path="a"), READ_B], 0),
        ([THOUGHT, "Reading.\n" + as_text("read", path="a")], 1),
        (Answer([THOUGHT, "Reading.\n" + as_text("read", path="a")], cut=1000), 1),
        ([THOUGHT, SEARCH, READ_A], 0),
        ([THOUGHT, SEARCH, READ_A, call("apply_patch", input="x")], 0),
        ([THOUGHT, THOUGHT, SEARCH, READ_A], 0),
        ([THOUGHT, SEARCH, THOUGHT, READ_A], 0),
        ([THOUGHT, SEARCH, READ_A, THOUGHT, READ_B], 0),
        ([THOUGHT, READ_A, SEARCH, READ_B], 1),
        ([THOUGHT, READ_A, THOUGHT, SEARCH, READ_B], 1),
        ([THOUGHT, THOUGHT, READ_A, SEARCH], 2),
    ],
)
def test_a_changed_tool_step_goes_on_with_or_without_the_gateway(rig, reply, thoughts, is_direct):
    rig.start().say("Go.", reply)
    assert rig.kinds.count("reasoning") == thoughts
    if is_direct:
        rig.url = rig.provider.url
    rig.answer("The text.", "Done.")
    sent = [item.get("type") for item in rig.sent]
    written = getattr(reply, "blocks", reply).count(THOUGHT)
    assert sent.count("reasoning") == (thoughts if is_direct else written)
    assert "The text." in json.dumps(rig.sent)
    assert refusals(rig) == []


def test_a_conversation_goes_on_when_its_hidden_round_is_lost(rig, dsh_home):
    rig.start().say("Go.", [THOUGHT, SEARCH], [THOUGHT, "Port 7."])
    rig.stack.close()
    shutil.rmtree(dsh_home)
    rig.start().say("More.", "Fine.")
    assert rig.text == "Fine."


def test_the_plugins_tools_join_codexs_own_list(rig):
    namespace = {"type": "namespace", "name": "functions", "description": "", "tools": [READ]}
    rig.items.append({"type": "additional_tools", "role": "developer", "tools": [namespace]})
    del rig.fields["tools"]
    rig.start().say("Go.", SEARCH, as_text("read", path="a"))
    assert [(item["namespace"], item["name"]) for item in rig.output] == [("functions", "read")]
    assert "tools" not in rig.provider.requests[-1].body
    assert "sumidx_search" in [tool["name"] for tool in rig.sent[0]["tools"][0]["tools"]]


def test_a_call_of_a_built_in_tool_is_the_clients_to_answer(rig):
    rig.start().say("Go.", [THOUGHT, SEARCH, SHELL, call("read", path="a")])
    assert rig.kinds[-2:] == ["shell_call", "function_call"]
    output = {"type": "shell_call_output", "call_id": "s1", "output": []}
    rig.items.append(output)
    rig.answer("ok", [SEARCH, replace(SHELL, extra=SHELL.extra | {"call_id": "s2"})])
    assert rig.kinds == ["shell_call"]
    assert rig.sent.index(output) + 1 == rig.sent.index(rig.items[-2])


def test_an_asynchronous_call_passes_as_it_came(rig):
    rig.start().say("Go.", ToolCall("", "read", '{"path": "a"}', extra={"async": True}))
    assert [(item["async"], item["arguments"]) for item in rig.output] == [(True, '{"path": "a"}')]
    session = rig.session
    rig.answer("ok", "Done.")
    assert (rig.sent, rig.session) == (rig.items[:-1], session)


def test_a_required_plugin_lets_no_call_pass_that_it_cannot_judge(rig):
    rig.start(plugin(required=True, tool_call=lambda: None))
    assert b"shell_call" not in rig.raw(SHELL, input="Go.")


def test_a_denied_custom_call_gets_a_result_of_its_kind(rig):
    rig.start(plugin(tool_call=lambda call: Deny("No.")))
    rig.say("Go.", call("apply_patch", input="x"), "I may not.")
    assert rig.kinds == ["message"]
    assert (rig.sent[-1]["type"], rig.sent[-1]["output"]) == ("custom_tool_call_output", "No.")


def test_unknown_items_keep_their_place_beside_a_repaired_reply(rig):
    future = {"type": "future_note", "note": "Keep me."}
    rig.start().say("Go.", [WEB_SEARCH, as_text("read", path="a")])
    rig.items.append(future)
    rig.answer("ok", "Done.")
    kinds = [item.get("type") for item in rig.sent[1:]]
    assert kinds == ["web_search_call", "function_call", "future_note", "function_call_output"]


def test_a_plugins_note_joins_the_answer_since_clients_read_only_the_last_message(rig):
    rig.start(plugin(llm_reply=lambda: [Show("A note.")])).say("Go.", "The answer.")
    assert (rig.kinds, rig.text) == (["message"], "The answer.\n\nA note.")


def test_an_answer_that_was_cut_and_continued_is_one_message(rig):
    def llm_reply(reply):
        return [] if reply.finish.complete else [Continue("Go on.")]

    rig.start(plugin(llm_reply=llm_reply))
    rig.say("Go.", Answer(["One, tw"], "max-tokens"), "o, three.")
    assert (rig.kinds, rig.text) == (["message"], "One, two, three.")
    assert rig.response["status"] == rig.output[0]["status"] == "completed"


@pytest.mark.parametrize(
    ("later", "kinds", "text"),
    [
        ([THOUGHT, "That is all."], [], "It is 7.\n\nThat is all."),
        ([THOUGHT, call("read", path="a")], ["reasoning", "function_call"], "It is 7."),
        (["Reading.", call("read", path="a")], ["function_call"], "It is 7.\n\nReading."),
        ([THOUGHT], [], "It is 7."),
    ],
)
def test_an_answer_stays_in_the_last_message_when_a_plugin_has_the_model_go_on(
    rig, later, kinds, text
):
    rig.start(plugin(llm_reply=lambda reply: [Continue("More?")] if "7" in reply.text else []))
    rig.say("Go.", [THOUGHT, "It is 7."], later)
    assert (rig.kinds, rig.text) == (["reasoning", "message", *kinds], text)
    before = rig.sent
    rig.items += rig.results("ok")
    rig.say("Thanks.", "Fine.")
    assert (rig.sent[: len(before)], refusals(rig)) == (before, [])


@pytest.mark.parametrize(("limit", "is_rescued"), [(32, False), (8000, True), (None, True)])
def test_a_first_reply_with_a_tiny_limit_gets_no_rescue_text(rig, limit, is_rescued):
    cut = Answer([Reasoning("A good name would be")], finish="max-tokens")
    rig.start().say("Nimeä tämä keskustelu.", cut, max_output_tokens=limit)
    assert bool(rig.text) is is_rescued


def test_a_reply_of_reasoning_alone_can_be_continued(rig):
    rig.start(plugin(llm_reply=lambda reply: [] if reply.text else [Continue("Answer.")]))
    rig.say("Go.", THOUGHT, THOUGHT, [THOUGHT, "Here."])
    rig.say("More.", "Fine.")
    assert refusals(rig) == []


def test_reasoning_goes_when_an_edit_takes_the_item_that_followed_it(rig):
    def llm_request(request):
        return replace(request, messages=[m.with_text(m.text[:9]) for m in request.messages])

    rig.start(plugin(llm_request=llm_request))
    rig.say("Go.", [THOUGHT, "First.", THOUGHT, "Second.", call("read", path="a")])
    rig.answer("ok", "Done.")
    assert [item["type"] for item in rig.sent[1:4]] == ["reasoning", "message", "function_call"]
    assert refusals(rig) == []


def test_the_last_round_allows_no_call_and_the_client_sees_its_own_choice(rig):
    rig.provider.script = lambda request: SEARCH if request.offered else "Not found."
    response = rig.start().say("Go.")
    assert rig.provider.requests[-1].body["tool_choice"] == "none"
    assert (rig.text, response["tool_choice"]) == ("Not found.", "auto")


def test_a_citation_follows_its_words(rig):
    cited = {"type": "url_citation", "url": "u", "title": "t", "start_index": 9, "end_index": 13}
    rig.start(plugin(llm_stream=lambda: [ReplaceText({"Well, ": ""})]))
    rig.say("Go.", Text("Well, in Oslo.", extra={"annotations": [cited]}))
    (moved,) = rig.output[0]["content"][0]["annotations"]
    assert rig.text[moved["start_index"] : moved["end_index"]] == "Oslo"


@streamed
@pytest.mark.parametrize("block", [Reasoning("abcd" * 3 + "!" * 40), Text("abcd" * 3 + "!" * 40)])
def test_a_stop_ends_the_stream_properly_and_the_conversation_goes_on(rig, block):
    rig.start(plugin(llm_stream=lambda: [StopAt("!")]))
    rig.say("Go.", Answer([block], delay=0.01))
    assert rig.response["status"] == "completed" and rig.text.endswith("Enough.")
    rig.say("Again.", "Fine.")
    assert refusals(rig) == []


@streamed
@pytest.mark.parametrize("name", ["read", "apply_patch"])
@pytest.mark.parametrize("in_one_piece", [False, True])
def test_half_a_call_is_never_done(rig, name, in_one_piece):
    answer = Answer([call(name, input="abcdefgh!!!!")], delay=0.01)
    if in_one_piece:  # The provider has finished by the time that the stage stops.
        answer = Answer(raw=[rig.start({}).raw(answer, input="Hello.")])
    rig.start(plugin(llm_stream=lambda: [StopAt("!")]))
    events = events_in(rig.raw(answer, input="Go."))
    assert checked_response(events)["status"] == "incomplete"
    done = [event["item"]["type"] for event in events if event["type"].endswith("item.done")]
    assert done == ["message"]


def test_a_reply_that_a_stop_has_ended_is_complete_though_it_ran_into_the_limit(rig):
    rig.start(plugin(llm_stream=lambda: [StopAt("!")]))
    assert rig.say("Go.", Answer(["abcd!!!!"], "max-tokens"))["status"] == "completed"


def test_a_stop_before_the_step_is_a_reply_of_the_gateways_own(rig):
    rig.start(plugin(agent_pre_step=lambda: [Stop("Out of budget.")])).say("Go.")
    assert (rig.text, rig.provider.requests) == ("Out of budget.", [])


def test_json_output_is_the_last_rounds_alone(rig):
    json_format = {"format": {"type": "json_object"}}
    rig.start().say("Go.", ["Searching.", SEARCH], '{"port": 7}', text=json_format)
    assert rig.text == '{"port": 7}'


@streamed
def test_any_edit_reaches_every_copy(rig):
    chance = random.Random(0)
    edits = {}

    def llm_stream():
        return [ReplaceText(edits), ReplaceText(edits, channel="reasoning")]

    def words():
        return "".join(
            chance.choices(["a", "b", "ab", " ", "\n\n", "é", '"'], k=chance.randrange(9))
        )

    rig.start(plugin(llm_stream=llm_stream))
    rig.provider.rules.signs_thinking = False
    for number in range(60):
        edits.clear()
        edits[chance.choice(["ab", "a", "b a", "z"])] = chance.choice(["", "x", "abab"])
        makers = [
            lambda: Text(words()),
            lambda: Reasoning(words()),
            lambda: Reasoning(words(), {"signature": "sealed"}),
            lambda: call("apply_patch", input=words()),
            lambda: WEB_SEARCH,
        ]
        blocks = [chance.choice(makers)() for _ in range(chance.randrange(1, 5))]
        rig.items = []
        rig.say(f"Task {number}.", Answer(blocks, cut=chance.randrange(1, 6)))
        ((old, new),) = edits.items()
        assert rig.text == "".join(b.text.replace(old, new) for b in blocks if type(b) is Text)
        sealed = [b.text for b in blocks if type(b) is Reasoning and b.signature]
        shown = [item["summary"] for item in rig.output if item.get("encrypted_content")]
        assert [[part["text"] for part in parts] for parts in shown] == [
            list(filter(None, text.split("\n\n"))) for text in sealed
        ]
