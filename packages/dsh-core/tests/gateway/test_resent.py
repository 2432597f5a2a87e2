"""Whatever came before, a body is read as if it were the first."""

import json
import random

import pytest

from dsh_core import InputError, load_json
from dsh_core.frontends.gateway.protocols import anthropic, openai_chat, resent, responses
from dsh_core.frontends.gateway.protocols.resent import RecentBodies, dump_body

PATH = "/v1/messages"


def history(count, task="Read."):
    roles = ("user", "assistant")
    texts = [f"{task} {number} " + "导出 text " * 500 for number in range(count)]
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]


def encoded(messages, **fields):
    return json.dumps({"model": "m", "messages": messages, **fields}).encode()


def gist(request):
    return [(entry.key, entry.message) for entry in request.entries]


@pytest.mark.parametrize("protocol", [anthropic, openai_chat])
def test_any_series_of_edits_reads_as_a_fresh_body(protocol):
    chance = random.Random(1)
    bodies = RecentBodies()
    messages = history(30)
    for number in range(80):
        at = chance.randrange(len(messages))
        new = {"role": "user", "content": f"new {number} \ud83d"}
        messages[at : at + chance.randrange(2)] = chance.choice([[], [new], [messages[at]] * 2])
        data = encoded(messages, temperature=0.5, stop=["a"], metadata={"n": 2**70}, user=None)
        body = bodies.load(data, PATH)
        assert body == load_json(data)
        fresh = protocol.parse(PATH, load_json(data), {})
        assert gist(protocol.parse(PATH, body, {})) == gist(fresh)
        assert len(set(map(id, body["messages"]))) == len(messages)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_growing_body_is_scanned_only_from_where_it_differs(monkeypatch, indent):
    bodies = RecentBodies()
    scanned = []
    split = resent._split
    monkeypatch.setattr(resent, "_split", lambda data: scanned.append(len(data)) or split(data))
    for count in range(30, 40, 2):
        messages = history(count)
        messages[-1]["cache_control"] = {}
        data = json.dumps({"messages": messages, "n": count}, indent=indent).encode()
        assert bodies.load(data, PATH) == load_json(data)
    assert len(scanned) == 5
    assert max(scanned[1:]) < scanned[0] / 5


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b'{"examples": %b, "messages": %b', b', {"role": "user"}]}'),
        (b'{"messages": %b, "input": %b', b", 1]}"),
        (b'{"other": %b, "messages": %b', b'], "messages": [1, 2]}'),
        (b'{"messages": %b, "messages": %b', b", 1]}"),
    ],
)
def test_a_body_that_holds_its_messages_twice_is_read_rightly(before, after):
    bodies = RecentBodies()
    messages = json.dumps(history(11)).encode()
    start = before % (messages, messages[:-1])
    for data in (start + b"]}", start + after, start + after):
        assert bodies.load(data, PATH) == load_json(data)


def test_only_what_is_new_is_read():
    bodies = RecentBodies()
    first = anthropic.parse(PATH, bodies.load(encoded(history(11)), PATH), {})
    bodies.load(encoded(history(11, "Another task.")), PATH)
    second = anthropic.parse(PATH, bodies.load(encoded(history(13)), PATH), {})
    assert list(map(id, second.entries[:11])) == list(map(id, first.entries))


def test_the_items_of_a_responses_request_are_reused():
    bodies = RecentBodies()
    data = json.dumps({"model": "m", "input": history(11)}).encode()
    first, second = (bodies.load(data, "/responses") for _ in range(2))
    assert first["input"][5] is second["input"][5]
    fresh = responses.parse("/responses", load_json(data), {})
    assert gist(responses.parse("/responses", second, {})) == gist(fresh)


def test_protocols_share_nothing():
    bodies = RecentBodies()
    data = encoded(history(11))
    anthropic.parse(PATH, bodies.load(data, PATH), {})
    request = openai_chat.parse("/chat", bodies.load(data, "/chat"), {})
    assert [entry.source for entry in request.entries] == history(11)


def test_old_bodies_are_let_go(monkeypatch):
    data = encoded(history(11))
    monkeypatch.setattr(resent, "_KEPT_BYTES", 2.5 * len(data))
    bodies = RecentBodies()
    first = bodies.load(data, PATH)["messages"][2]
    for task in "ab":
        bodies.load(encoded(history(11, task)), PATH)
    assert bodies.load(data, PATH)["messages"][2] is not first


@pytest.mark.parametrize(
    "ending", [b"", b',"a":\xff}', b',"a":["\xff"]}', b',"a":' + b"[" * 50_000]
)
def test_bad_json_is_refused(ending):
    with pytest.raises(InputError):
        RecentBodies().load(encoded(history(11))[:-1] + ending, PATH)


def test_any_series_of_bodies_is_written_as_it_stands():
    chance = random.Random(2)
    bodies = RecentBodies()
    for count in range(11, 40):
        given = bodies.load(encoded(history(count)), PATH)
        messages = given["messages"][:]
        messages[chance.randrange(count)] = {"role": "user", "content": f"stub {count} \ud83d"}
        body = given | {"messages": messages[: chance.randrange(count + 1)], "tools": ["\ud83d"]}
        assert json.loads(dump_body(body, given)) == body


def test_items_are_grouped_as_in_a_fresh_body_however_the_history_grows():
    chance = random.Random(3)
    bodies = RecentBodies()
    items = history(11)
    for _ in range(150):
        call_id = chance.choice("abc")
        choices = [
            {"type": "function_call", "call_id": call_id, "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": call_id, "output": "text"},
            {"type": "shell_call", "call_id": call_id},
            {"type": "shell_call_output", "call_id": call_id},
            {"role": "assistant", "content": "Yes."},
        ]
        items = [*items[: -1 if chance.random() < 0.1 else None], chance.choice(choices)]
        data = json.dumps({"model": "m", "instructions": "Be brief.", "input": items}).encode()
        request = responses.parse("/responses", bodies.load(data, "/responses"), {})
        assert request.entries == responses.parse("/responses", load_json(data), {}).entries
