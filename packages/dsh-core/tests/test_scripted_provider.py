"""Each rule of the scripted provider accepts what is lawful, and refuses what is not."""

import copy
import http.client
import json
import re
from contextlib import closing

import pytest

from dsh_core import Reasoning
from dsh_core.testing import call
from dsh_core.testing.provider import ABNORMAL_FINISHES, Answer, ScriptedProvider

PATHS = {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}
COUNT = "/v1/messages/count_tokens"
MARKER = {"cache_control": {"type": "ephemeral"}}


def tool(name, **more):
    return {"name": name, "input_schema": {"type": "object"}, **more}


def user(text):
    return {"role": "user", "content": text}


class Talk:
    """A conversation in which every reply thinks and reads, unless it is told otherwise."""

    def __init__(self, provider, protocol):
        self.provider = provider
        self.protocol = protocol
        self.messages = [user("Go.")]
        self.body = {"model": "m", "messages": self.messages}
        self.body["tools"] = [tool("read"), tool("write")]
        self.headers = {}

    def post(self, path=None, **fields):
        with closing(http.client.HTTPConnection(self.provider.url[7:])) as connection:
            data = json.dumps(self.body | fields)
            connection.request("POST", path or PATHS[self.protocol], data, self.headers)
            return connection.getresponse().read().decode()

    def ask(self, path=None, **fields):
        return json.loads(self.post(path, **fields))

    def events(self):
        return [json.loads(data) for data in re.findall(r"data: (\{.*)", self.post(stream=True))]

    def deltas(self):
        return [event["choices"][0]["delta"] for event in self.events()]

    def refusal(self, path=None, **fields):
        return self.ask(path, **fields).get("error", {}).get("message", "")

    def steps(self, count=1):
        for _ in range(count):
            reply = self.ask()
            if self.protocol == "openai":
                message = reply["choices"][0]["message"]
                answer = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"]}
                self.messages += [message, answer | {"content": "text"}]
            else:
                result = {"type": "tool_result", "tool_use_id": reply["content"][-1]["id"]}
                self.messages.append({"role": "assistant", "content": reply["content"]})
                self.messages.append(user([result | {"content": "text"}]))
        return self

    def forget_thinking(self, step):
        message = self.messages[1 + 2 * step]
        if self.protocol == "anthropic":
            del message["content"][0]
        else:
            del message[self.provider.rules.signature_field]


@pytest.fixture
def talk():
    with ScriptedProvider(lambda _: [Reasoning("Look first."), call("read", path="a")]) as provider:

        def begin(protocol, **rules):
            for name, value in rules.items():
                assert hasattr(provider.rules, name)
                setattr(provider.rules, name, value)
            return Talk(provider, protocol)

        yield begin


@pytest.fixture(params=[None, "reasoning_details", "thinking_blocks"])
def signed(request, talk):
    protocol = "openai" if request.param else "anthropic"
    rules = {"signs_thinking": True, "binds_history": True, "signature_field": request.param}
    return talk(protocol, **rules).steps(3)


@pytest.mark.parametrize("removed", [[], [0], [0, 1], [2], [0, 2], [0, 1, 2]])
def test_thinking_may_go_from_the_start_or_the_end(signed, removed):
    for step in removed:
        signed.forget_thinking(step)
    assert signed.steps(2).refusal() == ""


def test_thinking_may_not_go_from_the_middle(signed):
    signed.forget_thinking(1)
    assert "messages.5.content.0: Invalid `signature`" in signed.refusal()


def test_thinking_may_not_be_put_back(signed):
    original = copy.deepcopy(signed.messages[1])
    signed.forget_thinking(0)
    signed.steps()
    signed.messages[1] = original
    assert "messages.7.content.0: Invalid `signature`" in signed.refusal()


def test_a_signature_covers_the_prompt_the_tools_and_earlier_messages(signed):
    if signed.protocol == "anthropic":
        with_system = {"system": "New."}
    else:
        with_system = {"messages": [{"role": "system", "content": "New."}, *signed.messages]}
    edited = {"messages": [user("Stop."), *signed.messages[1:]]}
    for change in (with_system, edited, {"tools": [tool("read")]}):
        signed.provider.rules.binds_history = True
        assert "different conversation" in signed.refusal(**change)
        signed.provider.rules.binds_history = False
        assert signed.refusal(**change) == ""


def test_markers_tool_order_and_deferred_tools_are_no_edits(signed):
    signed.messages[0] = user([{"type": "text", "text": "Go."} | MARKER])
    tools = [tool("write") | MARKER, tool("later", defer_loading=True), tool("read")]
    assert signed.refusal(tools=tools) == ""


def test_signed_text_may_not_change(signed):
    signed.provider.rules.binds_history = False
    edited = json.loads(json.dumps(signed.messages).replace("Look first.", "Look."))
    assert "Invalid `signature`" in signed.refusal(messages=edited)


@pytest.mark.parametrize("field", ["reasoning_details", "thinking_blocks"])
def test_a_signed_block_is_streamed_in_pieces_and_goes_back_once(talk, field):
    chat = talk("openai", signs_thinking=True, binds_history=True, signature_field=field)
    pieces = [delta[field][0] for delta in chat.deltas() if field in delta]
    assert "".join(piece.get("text", piece.get("thinking")) for piece in pieces) == "Look first."
    assert ["signature" in piece for piece in pieces] == [False, False, False, True]
    chat.steps().messages[1][field] *= 2
    assert "Invalid `signature`" in chat.refusal()


def test_invalid_thinking_is_dropped_on_request(talk):
    chat = talk("anthropic", signs_thinking=True, binds_history=True).steps(2)
    binding = {"prefix_mismatch_behavior": "drop_block"}
    chat.body |= {"system": "New.", "thinking": {"type": "adaptive", "block_binding": binding}}
    assert "different conversation" in chat.refusal()
    chat.headers["anthropic-beta"] = "thinking-binding-controls-2026-08-01"
    assert chat.steps(2).refusal() == ""


def test_count_tokens_runs_the_same_check_and_agrees_with_usage(talk):
    chat = talk("anthropic", signs_thinking=True, binds_history=True).steps()
    assert chat.ask(COUNT) == {"input_tokens": chat.ask()["usage"]["input_tokens"]}
    assert "different conversation" in chat.refusal(COUNT, tools=[])
    assert len(chat.provider.steps) == 2


def test_an_on_demand_summary_stands_for_its_messages(talk):
    chat = talk("anthropic", signs_thinking=True, binds_history=True).steps(2)
    chat.provider.summaries.append("Two files were read.")
    demand = {"compaction": {"type": "summarize"}}
    assert "different conversation" in chat.refusal(**demand, tools=[])
    assert "context_management" in chat.refusal(**demand, context_management={"edits": []})
    reply = chat.ask(**demand)
    assert reply["stop_reason"] == "compaction"
    (summary,) = reply["content"]
    assert summary["content"] == "Two files were read."
    chat.steps()
    chat.messages[:5] = [{"role": "assistant", "content": [summary]}]
    assert chat.steps().refusal() == ""
    summary["content"] = "Nothing was read."
    assert "`compaction` block" in chat.refusal()


@pytest.mark.parametrize(
    ("protocol", "vendor", "words"),
    [
        ("anthropic", None, "prompt is too long"),
        ("openai", None, "context_length_exceeded"),
        ("openai", "gemini", "exceeds the maximum number of tokens"),
        ("openai", "llama.cpp", "exceed_context_size_error"),
    ],
)
def test_the_window_holds_to_the_token(talk, protocol, vendor, words):
    chat = talk(protocol, window_error=vendor)
    usage = chat.ask()["usage"]
    chat.provider.rules.window = usage.get("input_tokens") or usage["prompt_tokens"]
    assert chat.refusal() == ""
    chat.provider.rules.window -= 1
    assert words in chat.post(stream=True)


def test_tools_are_capped_unique_and_all_strict(talk):
    chat = talk("openai", tool_cap=2, all_strict=True)
    assert chat.refusal(tools=[tool("a", strict=True), tool("b", strict=True)]) == ""
    assert "array too long" in chat.refusal(tools=[tool("a"), tool("b"), tool("c")])
    assert "mixed values" in chat.refusal(tools=[tool("a", strict=True), tool("b")])
    assert "unique" in chat.refusal(tools=[tool("a"), tool("a")])


@pytest.mark.parametrize("protocol", PATHS)
def test_calls_and_results_must_pair(talk, protocol):
    chat = talk(protocol).steps()
    opening, reply, result = chat.messages
    assert "has no call" in chat.refusal(messages=[opening, result])
    assert "have no" in chat.refusal(messages=[opening, reply])
    assert "have no" in chat.refusal(messages=[opening, reply, user("Wait."), result])


def test_calls_and_results_do_not_count_for_alternation(talk):
    chat = talk("openai", alternation=True).steps(2)
    answer = {"role": "assistant", "content": "Done."}
    assert chat.refusal(messages=[*chat.messages, answer, user("More.")]) == ""
    assert "alternate" in chat.refusal(messages=[*chat.messages, user("More.")])


def test_reasoning_must_come_back_whole_even_if_empty(talk):
    chat = talk("openai", needs_reasoning=True, call_ids="random").steps()
    chat.messages[1]["reasoning_content"] = ""
    assert "passed back" in chat.refusal()
    chat = talk("openai")
    chat.provider.script = lambda _: call("read")
    assert chat.deltas()[0]["reasoning_content"] == ""
    assert chat.steps().refusal() == ""
    del chat.messages[1]["reasoning_content"]
    assert "passed back" in chat.refusal()


def test_reasoning_may_be_refused_as_input(talk):
    chat = talk("openai", refuses_reasoning=True).steps()
    assert "unsupported" in chat.refusal()
    del chat.messages[1]["reasoning_content"]
    assert chat.refusal() == ""


@pytest.mark.parametrize(
    ("form", "pattern", "is_checked"),
    [
        ("random", r"call_\w{24}", False),
        ("call_0", "call_0", False),
        ("kimi", r"functions\.read:1", True),
        ("mistral", "[a-zA-Z0-9]{9}", True),
    ],
)
def test_call_ids_have_their_vendors_form(talk, form, pattern, is_checked):
    chat = talk("openai", call_ids=form).steps(2)
    assert re.fullmatch(pattern, chat.messages[-1]["tool_call_id"])
    chat.messages[-1]["tool_call_id"] = chat.messages[-2]["tool_calls"][0]["id"] = "call_made"
    assert ("Tool call id" in chat.refusal()) == is_checked


def test_a_first_call_needs_its_thought_signature_or_the_placeholder(talk):
    chat = talk("openai", thought_signatures=True).steps(2)
    google = chat.messages[1]["tool_calls"][0]["extra_content"]["google"]
    google["thought_signature"] = "made up"
    assert "Corrupted" in chat.refusal()
    google["thought_signature"] = "skip_thought_signature_validator"
    assert chat.refusal() == ""
    google.clear()
    assert "missing a thought_signature" in chat.refusal()


def test_unindexed_calls_come_whole_and_finish_with_stop(talk):
    *_, with_call, last = talk("openai", unindexed_calls=True).events()
    (made,) = with_call["choices"][0]["delta"]["tool_calls"]
    assert "index" not in made
    assert json.loads(made["function"]["arguments"]) == {"path": "a"}
    assert last["choices"][0]["finish_reason"] == "stop"


def test_list_content_holds_the_reasoning(talk):
    chat = talk("openai", list_content=True).steps(2)
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Look first."}]}
    assert chat.messages[1]["content"] == [thinking]
    assert chat.deltas()[1]["content"][0]["thinking"][0]["text"] == "Look"


def test_a_fifth_cache_marker_is_refused(talk):
    chat = talk("anthropic").steps()
    chat.body["system"] = [{"type": "text", "text": "Be brief."} | MARKER]
    chat.body["tools"][0] |= MARKER
    chat.messages[1]["content"][-1] |= MARKER
    chat.messages[2]["content"][-1] |= MARKER
    assert chat.refusal() == ""
    assert "Found 5" in chat.refusal(**MARKER)


def test_cached_input_is_the_known_prefix_and_the_counts_add_up(talk):
    chat = talk("anthropic", caches=True).steps(3)
    usage = chat.ask()["usage"]
    last = chat.provider.requests[-1]
    assert sum(usage.values()) - usage["output_tokens"] == last.input_tokens
    assert last.input_tokens / 2 < usage["cache_read_input_tokens"] < last.input_tokens
    assert chat.ask(tools=[tool("other")])["usage"]["cache_read_input_tokens"] == 0


def test_a_fallback_takes_the_index_of_an_incomplete_block(talk):
    events = talk("anthropic", reuses_index=True).events()
    starts = [(e["index"], e["content_block"]["type"]) for e in events if "content_block" in e]
    assert starts == [(0, "tool_use"), (0, "fallback"), (1, "thinking"), (2, "tool_use")]
    assert [event["index"] for event in events if event.get("incomplete")] == [0]


def test_results_go_back_to_their_container(talk):
    chat = talk("anthropic", containers=True)
    container = chat.body["container"] = chat.ask()["container"]["id"]
    assert chat.steps().events()[-2]["delta"]["container"]["id"] == container
    assert "container_id is required" in chat.refusal(container=None)


def test_a_system_message_may_have_no_content(talk):
    chat = talk("anthropic")
    answer = {"role": "assistant", "content": "Done."}
    assert chat.refusal(messages=[user("Go."), {"role": "system"}, answer, user("More.")]) == ""
    assert "empty" in chat.refusal(messages=[user(""), answer, user("More.")])


@pytest.mark.parametrize("protocol", PATHS)
def test_an_abnormal_finish_is_sent_as_it_is_named(talk, protocol):
    chat = talk(protocol)
    for reason in ABNORMAL_FINISHES[protocol]:
        chat.provider.script = lambda _, reason=reason: Answer([call("read")], finish=reason)
        assert f'_reason": "{reason}"' in chat.post()
        assert f'_reason": "{reason}"' in chat.post(stream=True)
