"""What no plugin changed arrives as it was sent."""

import json

import pytest

from dsh_core import Reasoning, ReplaceText
from dsh_core.testing import call
from dsh_core.testing.provider import Answer


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()


def start(index, **block):
    return event("content_block_start", index=index, content_block=block)


def delta(index, **fields):
    return event("content_block_delta", index=index, delta=fields)


STREAMS = {
    "openai": [
        b": processing\n\n",
        b'data: {"id":"a", "choices":[], "prompt_filter_results":[1]}\n\n',
        b'data: {"id":"a", "choices":[{"index":0,"delta":{"role":"assistant","content":""}}]}\n\n',
        b'data: {"id":"a", "choices":[{"index":0,"delta":{"reasoning":"Hm", "odd":1}}]}\r\n\r\n',
        b'data: {"id":"a", "x":1.50,\ndata: "choices":[{"index":0,"delta":{"content":"red"}}]}\n\n',
        b'event: future\ndata: {"what": "ever"}\n\n',
        b'data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"c","type":'
        b'"function","function":{"name":"read","arguments":"{}"},"extra_content":{"s":1}}]}}]}\n\n',
        b'data: {"id":"a", "choices":[{"index":0,"delta":{},"finish_reason":"stop", "z":2}]}\n\n',
        b'data: {"id":"a", "choices":[], "usage":{"prompt_tokens":3, "cost":0.10}}\n\n',
        b"data: [DONE]\n\n",
    ],
    "anthropic": [
        event("message_start", message={"id": "a", "usage": {"input_tokens": 3}}),
        start(0, type="thinking", thinking=""),
        delta(0, type="thinking_delta", thinking="Hm"),
        delta(0, type="signature_delta", signature="s"),
        event("content_block_stop", index=0),
        start(1, type="redacted_thinking", data="x"),
        event("content_block_stop", index=1, odd=1),
        start(2, type="server_tool_use", id="s", input={}),
        delta(2, type="input_json_delta", partial_json="{}"),
        event("content_block_stop", index=2),
        start(3, type="text", text="", citations=[]),
        event("ping"),
        delta(3, type="citations_delta", citation={"n": 1}),
        delta(3, type="citations_delta", citation={"n": 2}),
        delta(3, type="text_delta", text="red", x=1),
        event("future", what="ever"),
        event("content_block_stop", index=3),
        start(4, type="tool_use", id="c", name="read", input={}, caller=1),
        delta(4, type="input_json_delta", partial_json=""),
        delta(4, type="input_json_delta", partial_json="{}"),
        event("content_block_stop", index=4),
        event("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 9}, z=2),
        event("message_stop"),
    ],
}


@pytest.fixture
def recolour(plugin):
    def make(old="green"):
        return {"recolour": plugin(llm_stream=lambda: [ReplaceText({old: "blue"})])}

    return make


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_a_stream_arrives_byte_for_byte(rig, recolour, size, staged):
    whole = b"".join(STREAMS[rig.protocol])
    rig.start(recolour() if staged else {})
    rig.provider.add(Answer(raw=[whole[at : at + size] for at in range(0, len(whole), size)]))
    assert (
        rig.send(rig.client().body | {"messages": [{"role": "user", "content": "x"}]}).raw == whole
    )


def test_an_edited_stream_keeps_everything_else(rig, recolour):
    frames = STREAMS[rig.protocol]
    rig.start(recolour("red")).provider.add(Answer(raw=frames))
    raw = rig.send(rig.client().body | {"messages": [{"role": "user", "content": "x"}]}).raw
    (edited,) = [frame for frame in frames if b'"red"' in frame]
    before, _, after = b"".join(frames).partition(edited)
    assert raw.startswith(before) and raw.endswith(after)
    assert (
        b'"blue"' in raw[len(before) : -len(after)] and b'"x":1' in raw[len(before) : -len(after)]
    )


@pytest.mark.parametrize("stream", [True, False])
def test_a_request_arrives_byte_for_byte_with_its_headers(rig, recolour, stream):
    client = rig.start(recolour()).client(stream=stream, headers={"x-beta": "1"}, novel={"a": 1.5})
    client.say("Read it.", [Reasoning("Hm", {"signature": "s"}), "Yes.", call("read", n=1)])
    client.answer("text", "Done.")
    received = rig.provider.requests[-1]
    assert received.raw == json.dumps(client.body | {"messages": client.messages[:-1]}).encode()
    assert received.headers["authorization"] == "Bearer sk-one"
    assert received.headers["x-beta"] == "1"


def test_unknown_fields_images_and_cache_markers_survive_an_injection(rig, notebook):
    image = {"type": "image", "source": {"data": "AAAA"}, "cache_control": {"type": "ephemeral"}}
    message = {"role": "user", "name": "ann", "content": [{"type": "text", "text": "See"}, image]}
    client = rig.start(notebook).client(novel=[None])
    client.messages.append(message)
    client.ask("Seen.")
    del image["cache_control"]  # Clients move the marker along.
    client.say([{"type": "text", "text": "More", "cache_control": {"type": "ephemeral"}}], "Yes.")
    body = rig.provider.requests[-1].body
    assert body["novel"] == [None] and body["messages"][0]["name"] == "ann"
    assert body["messages"][0]["content"][:2] == message["content"]
    assert rig.said().count("cache_control") == rig.said(0).count("cache_control") == 1
    assert "[step 1]" in rig.said()


@pytest.mark.parametrize("status", [401, 403, 404, 429, 503, 307])
def test_errors_pass_and_nothing_is_retried_or_followed(rig, notebook, status):
    headers = {"Retry-After": "3", "Location": "/elsewhere"}
    reply = (
        rig.start(notebook).client().say("x", Answer(status=status, headers=headers, raw=[b"no"]))
    )
    assert (reply.status, reply.raw, reply.headers["Retry-After"]) == (status, b"no", "3")
    assert len(rig.provider.requests) == 1


def test_an_unchanged_whole_reply_keeps_its_bytes(rig, recolour):
    body = {
        "openai": b'{"choices": [{"message": {"content": "red"}, "finish_reason": "stop"}]}',
        "anthropic": b'{"type": "message", "content": [{"type": "text", "text": "red"}]}',
    }[rig.protocol]
    assert rig.start(recolour()).client(stream=False).say("x", Answer(raw=[body])).raw == body
    assert (
        rig.start(recolour("red")).client(stream=False).say("x", Answer(raw=[body])).text == "blue"
    )


@pytest.mark.parametrize(
    "body",
    [
        b"not json",
        b"[1]",
        b'{"messages": 3}',
        b'{"messages": []}',
        b'{"messages": [{"role": "user", "content": 5}]}',
        b'{"messages": [{"role": 5, "content": [7]}]}',
        b'{"messages": [{"role": "user", "content": "x"}], "tools": "none"}',
        b"[" * 100_000,
    ],
    ids=lambda body: body[:40].decode(),
)
def test_what_cannot_be_interpreted_passes_untouched(rig, notebook, body, caplog):
    rig.start(notebook).provider.add(Answer(raw=[b"theirs"]))
    assert rig.send(body).raw == b"theirs"
    assert rig.provider.requests[0].raw == body
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("protocol", ["openai"])
def test_several_choices_pass_untouched(rig, notebook):
    rig.start(notebook).client(n=2).say("x", "One.")
    assert "[step" not in rig.said() and len(rig.provider.requests[0].body["tools"]) == 1


@pytest.mark.parametrize("protocol", ["openai"])
@pytest.mark.parametrize(
    ("base", "asked", "sent"),
    [
        ("", "/v1/models?a=%2F", "/v1/models?a=%2F"),
        ("/v1/", "/v1/models", "/v1/models"),
        ("/v1", "/models", "/v1/models"),
        ("/anthropic", "/v1/files/a%20b", "/anthropic/v1/files/a%20b"),
        ("/api/paas/v4", "/v1/models", "/api/paas/v4/models"),
    ],
)
def test_other_paths_go_under_the_upstream(rig, base, asked, sent):
    rig.start(upstream=rig.provider.url + base).provider.add(Answer(raw=[b"list"]))
    assert rig.send(None, asked, method="GET").raw == b"list"
    assert (rig.provider.requests[0].method, rig.provider.requests[0].path) == ("GET", sent)


@pytest.mark.parametrize("protocol", ["openai"])
def test_a_stream_of_an_unknown_form_passes_after_the_held_text(rig, recolour):
    frames = [
        b'data: {"choices":[{"delta":{"content":"gre"}}]}\n\n',
        b'data: {"choices":[{"delta":{"content":[{"type":"thinking"}]}}]}\n\n',
        b'data: {"choices":[{"delta":{"content":"green"},"finish_reason":"stop"}]}\n\n',
        b"data: [DONE]\n\n",
    ]
    rig.start(recolour()).provider.add(Answer(raw=frames))
    raw = rig.send(rig.client().body | {"messages": [{"role": "user", "content": "x"}]}).raw
    assert b'"gre"' in raw and raw.endswith(b"".join(frames[1:]))


@pytest.mark.parametrize("stream", [True, False])
def test_odd_characters_survive_the_stream_the_store_and_a_restart(rig, notebook, recolour, stream):
    odd = "nul \0 lone \ud83d line \u2028 green"
    client = rig.start(notebook | recolour()).client(stream=stream)
    reply = client.say(odd, Answer([odd + " \ud83d\ude00"], cut=1))
    whole = reply.text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    assert whole == odd.replace("green", "blue") + " 😀"
    rig.restart()
    assert client.say("More.", "Yes.").session == reply.session
    said = json.dumps(rig.provider.requests[-1].body["messages"])
    assert json.dumps(odd) in said and json.dumps(whole) in said


def test_events_that_look_alike_are_still_read_right(rig, plugin, recolour):
    replies = []
    rig.start(recolour() | {"p": plugin(llm_reply=lambda reply: replies.append(reply))})
    pieces = ["aa", "bb", '"}', "\\", "\ud83d", "index", "m", "", "text", "cc", "gre", "en", "dd"]
    first, other = {"openai": ("content", "reasoning"), "anthropic": ("text", "citation")}[
        rig.protocol
    ]
    fields = [{first: piece} for piece in pieces]
    fields.insert(2, {first: "x", other: "y"})  # It begins and ends as its neighbours do.
    if rig.protocol == "openai":
        ending = STREAMS["openai"][-3:]
        chunks = [{"model": "m", "choices": [{"index": 0, "delta": field}]} for field in fields]
        frames = [b"data: %s\n\n" % json.dumps(chunk).encode() for chunk in chunks]
    else:
        ending = STREAMS["anthropic"][-2:]
        frames = [start(0, type="text", text="")]
        frames += [delta(0, type="text_delta", **field) for field in fields]
    reply = rig.client().say("x", Answer(raw=[*frames, *ending]))
    assert reply.text == replies[0].text == 'aabbx"}\\\ud83dindexmtextccbluedd'
    assert replies[0].reasoning == ("y" if rig.protocol == "openai" else "")
