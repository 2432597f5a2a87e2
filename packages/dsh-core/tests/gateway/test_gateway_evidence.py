"""A request gets a session's hidden text only on evidence."""

import copy
import json
import sqlite3
from contextlib import closing

import pytest

from dsh_core import Reasoning
from dsh_core.frontends.gateway.evidence import is_random
from dsh_core.storage.pruning import prune
from dsh_core.testing import call
from dsh_core.testing.provider import Answer


def set_system(client, text):
    if client.rig.protocol == "anthropic":
        client.fields["system"] = text
    else:
        rest = [message for message in client.messages if message["role"] != "system"]
        client.messages[:] = [{"role": "system", "content": text}, *rest]


def stored_sessions(rig):
    rig.stack.close()
    with closing(sqlite3.connect(rig.home / "store.sqlite3")) as connection:
        return connection.execute("SELECT count(*) FROM sessions").fetchone()[0]


@pytest.mark.parametrize(
    "call_id",
    [
        "call_9fA3kQ71xZpL0mTb2VdE8rYw",
        "toolu_01A09q90qw90lq917835lq9",
        "call_00_Xq7PzR2mK9vLw4Tn",
        "chatcmpl-tool-8a5f0c2d9b7e4f61",
        "D681PevKs",
    ],
)
def test_these_ids_are_evidence(call_id):
    assert is_random(call_id, "read")


@pytest.mark.parametrize(
    "call_id",
    [
        "",
        "call_0",
        "functions.read:12",
        "functions.getV2File3Body:0",
        "call_1798902324451",
        "toolCallId0001",
        "call_20270102_143000",
        "tool_use_000000000017",
    ],
)
def test_these_ids_are_none(call_id):
    assert not is_random(call_id, "getV2File3Body")


@pytest.mark.parametrize("token", ["call", "signature"])
def test_a_token_outlives_a_new_key_a_new_date_and_later_plain_replies(rig, notebook, token):
    rules = rig.provider.rules
    rules.binds_history = False
    rules.call_ids = "random"
    rules.signs_thinking = True
    rules.signature_field = "reasoning_details"
    client = rig.start(notebook).client(stream=False)
    if token == "call":
        first = client.say("Go.", call("read"))
        client.answer("text", "Read.")
    else:
        first = client.say("Go.", [Reasoning("Hm."), "Thought."])
        if rig.protocol == "openai":
            client.messages[-1] = first.events[0]["choices"][0]["message"]
    client.say("Note it.", call("note", text="mine"), "Noted.")
    client.headers["authorization"] = "Bearer sk-new"
    set_system(client, "It is a new day.")
    assert client.say("More.", "Yes.").session == first.session
    assert "notes: mine" in rig.said()
    assert "new day" in json.dumps(rig.provider.requests[-1].body)


def test_without_a_token_a_new_system_prompt_starts_afresh(rig, notebook):
    client = rig.start(notebook).client()
    set_system(client, "The user is Ann.")
    client.say("Hi.", call("note", text="Ann owes 5"), "Hello!")
    set_system(client, "The user is Bob.")
    client.say("Who am I?", "Bob.")
    assert "Ann" not in json.dumps(rig.provider.requests[-1].body)


def test_an_id_that_the_provider_repeats_is_no_evidence(rig, notebook):
    same = call("read")
    same = type(same)("call_9fA3kQ71xZpL0mTb", same.name, same.arguments)
    rig.start(notebook)
    clients = {name: rig.client(key=name) for name in ("first", "second", "third")}
    for name, client in clients.items():
        client.say("Go.", call("note", text=name), same)
    for name, client in clients.items():
        client.answer("text", "Yes.")
        assert not [other for other in clients if other != name and other in rig.said()]
    assert "notes: third" in rig.said()


def test_users_who_differ_only_in_a_passing_note_stay_apart(rig, notebook):
    rig.start(notebook).provider.rules.call_ids = "call_0"
    clients = {name: rig.client() for name in ("Ann", "Bob")}
    for name, client in clients.items():
        client.messages.append({"role": "user", "content": "Hi."})
        client.say(f"The user is {name}.", call("note", text=name), call("read"))
        del client.messages[1]
    for name, client in clients.items():
        client.answer("text", "Yes.")
        assert not [other for other in clients if other != name and other in rig.said()]


def test_users_who_share_a_past_get_none_of_each_others_later_text(rig, notebook):
    rig.start(notebook).provider.rules.call_ids = "random"
    example = rig.client()
    example.say("Go.", call("read"))
    example.answer("text", "Read.")
    clients = {name: rig.client(key=name) for name in ("Ann", "Bob")}
    for name, client in clients.items():
        client.messages = copy.deepcopy(example.messages)
        client.say("Hi.", call("note", text=name), "Hello!")
    for name, client in clients.items():
        client.say("Who am I?", "You.")
        assert not [other for other in clients if other != name and other in rig.said()]


def test_a_reply_that_was_edited_in_its_white_space_goes_as_edited(rig, notebook):
    client = rig.start(notebook).client()
    client.say("Go.", call("note"), "if x:\n    a()\n    b()")
    client.messages[-1] = {"role": "assistant", "content": "if x:\n    a()\nb()"}
    client.say("I fixed it.", "Thanks.")
    assert json.dumps("if x:\n    a()\nb()") in rig.said()


def test_a_conversation_that_opened_like_another_does_not_keep_it_from_being_pruned(rig):
    clients = [rig.start().client(), rig.client()]
    for client in clients:
        client.say("Hi.", "Hello!")
    sessions = [client.say(f"Ask {n}.", "Yes.").session for n, client in enumerate(clients)]
    assert not prune(rig.host.store, float("inf"), sessions[:1]).needed
    rig.restart()
    assert clients[1].say("More.", "Yes.").session == sessions[1]


@pytest.mark.parametrize("ids", ["random", "call_0"])
def test_passing_notes_and_failed_requests_make_one_session(rig, ids):
    client = rig.start().client()
    rig.provider.rules.call_ids = ids
    client.say("Go.", Answer(status=429))
    client.ask(call("read", n=0))
    for number in range(1, 10):
        client.add_results(f"file {number}")
        client.say(f"It is step {number}.", Answer(status=429))
        client.ask(call("read", n=number))
        del client.messages[-2]
    assert stored_sessions(rig) == 1


def test_a_client_that_never_gives_evidence_is_not_stored_again_and_again(rig):
    client = rig.start().client(tools=False)
    for minute in range(8):
        set_system(client, f"It is 10:0{minute}.")
        client.say("What time is it?", f"10:0{minute}.")
    assert stored_sessions(rig) == 2
    rig.restart()
    session = client.say("And now?", "The same.").session
    assert client.say("And now?", "Still.").session == session
    assert stored_sessions(rig) == 3


@pytest.mark.parametrize("protocol", ["openai"])
@pytest.mark.parametrize("place", ["name", "user"])
def test_people_whom_the_client_names_stay_apart(rig, notebook, place):
    rig.start(notebook)
    clients = {
        name: rig.client(**{"user": name} if place == "user" else {}) for name in ("Ann", "Bob")
    }
    for name, client in clients.items():
        client.messages.append(
            {"role": "user", "content": "Hi."} | ({"name": name} if place == "name" else {})
        )
        client.ask(call("note", text=f"of {name}"), "Hello!")
    clients["Ann"].say("Who am I?", "Ann.")
    assert "of Ann" in rig.said()
    assert "of Bob" not in rig.said()


def test_one_shared_exchange_under_guessable_ids_is_no_evidence(rig, notebook):
    first = rig.start(notebook).client()
    rig.provider.rules.call_ids = "call_0"
    first.say("My task.", call("note", text="mine"), call("read", n=0))
    first.answer("my file", call("read", n=1))
    first.answer("ok", call("read", n=2))
    other = rig.client()
    other.messages = [
        {"role": "user", "content": "Another task."},
        *copy.deepcopy(first.messages[3:]),
    ]
    assert other.answer("text", "Yes.").session != first.answer("text", "Yes.").session


def test_a_client_that_keeps_only_the_calls_of_a_reply_has_one_session(rig):
    client = rig.start().client()
    rig.provider.rules.call_ids = "random"
    client.say("Go.", ["Reading.", call("read")])
    for number in range(6):
        reply = client.messages[-1]
        reply["content"] = None if rig.protocol == "openai" else reply["content"][1:]
        client.answer(f"file {number}", ["Reading.", call("read")])
    assert "Reading." not in rig.said()
    assert stored_sessions(rig) == 1


def test_the_newest_result_may_be_pruned(rig, notebook):
    client = rig.start(notebook).client()
    rig.provider.rules.call_ids = "random"
    session = client.say("Go.", call("read")).session
    client.answer("the file", "Read.")
    client.messages[2] = json.loads(json.dumps(client.messages[2]).replace("the file", "[pruned]"))
    assert client.say("More.", "Yes.").session == session
