"""Clients prune, slide and compact their histories, and ask for summaries that must fit."""

import copy
import json

import pytest

from dsh_core import Inject, replace
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

WRITTEN = "Three files were read, and the fault is in none of them. " * 3
ASK = "Write a summary of the conversation so far."
SUMMARY = {"role": "user", "content": f"This is what happened before:\n{WRITTEN}\nGo on."}
DSH = {"x-deepseek-harness-session-id": "s"}
any_ids = pytest.mark.parametrize("ids", ["random", "call_0"])


@pytest.fixture
def seen():
    return []


@pytest.fixture
def worked(rig, plugin, notebook, seen):
    """A client that has read three files. Its history is a prompt, three pairs and an answer."""

    def compaction_summary(compaction):
        seen.append(compaction)
        return [Inject("[card]")]

    rig.start(notebook | {"p": plugin(compaction_summary=compaction_summary)})

    def work(ids="random", name="file", **options):
        rig.provider.rules.call_ids = ids
        client = rig.client(**options)
        client.session = client.say(f"Begin with each {name}.", call("read", n=0)).session
        client.answer(f"{name} 0 has text", call("read", n=1))
        client.answer(f"{name} 1 has text", call("note", text=f"kept {name}"), call("read", n=2))
        client.answer(f"{name} 2 has text" + ", and more" * 30, "Done.")
        return client

    return work


def results(compaction):
    texts = [event.message.text for event in compaction.shadowed]
    return [text[:6] for text in texts if text.startswith("file")]


def asker(rig, client, **options):
    other = rig.client(**options)
    other.messages = copy.deepcopy(client.messages)
    return other


def pasted(client):
    return f"<conversation>{json.dumps(client.messages)}</conversation>"


@any_ids
def test_a_summary_ahead_of_recent_calls_is_a_compaction(rig, worked, seen, ids):
    client = worked(ids)
    rig.restart()
    client.messages[:5] = [{"role": "user", "content": "We read two."}]
    assert client.say("More.", Answer(status=500)).status == 500
    before = rig.sent()
    assert client.ask("Yes.").session == client.session
    assert rig.sent() == before
    assert [(c.summary, results(c)) for c in seen] == [("We read two.", ["file 0", "file 1"])]
    assert all(text in rig.said() for text in ("[card]", "[step 5]", "[step 6]", "We read two."))
    assert "file 1" not in rig.said()
    assert "[step 1]" not in rig.said()
    client.say("Last.", "Yes.")
    assert rig.sent()[: len(before)] == before
    assert len(seen) == 1


def test_the_first_message_may_stay_and_the_summary_be_several_messages(rig, worked, seen):
    client = worked()
    noted = {"role": "assistant", "content": "Noted."}
    client.messages[1:5] = [SUMMARY, noted, {"role": "user", "content": "Go on."}]
    client.say("More.", "Yes.")
    assert results(seen[0]) == ["file 0", "file 1"]
    assert rig.said().index("Begin") < rig.said().index(WRITTEN) < rig.said().index("Noted.")


@any_ids
@pytest.mark.parametrize("form", ["with tools", "without tools", "pasted", "in other words"])
def test_a_summary_that_was_written_here_leads_back_to_its_session(rig, worked, seen, ids, form):
    client = worked(ids)
    client.say("Once more.", call("read", n=3))
    client.add_results("file 3 has text")
    writer = asker(rig, client, tools=form in ("with tools", "in other words"))
    if form == "pasted":
        writer.messages = []
    words = {"pasted": f"{pasted(client)}\n{ASK}", "in other words": "Bitte zusammenfassen."}
    writer.say(words.get(form, ASK), f"<analysis>Hm.</analysis>\n<summary>{WRITTEN}</summary>")
    rig.restart()
    client.messages[:] = [SUMMARY]
    assert client.ask("Yes.").session == client.session
    unseen = ["file 3"] * (form != "pasted")
    assert results(seen[0]) == ["file 0", "file 1", "file 2", *unseen]
    assert "[card]" in rig.said()


def test_a_summary_that_two_conversations_got_leads_to_neither(rig, worked, seen):
    clients = [worked(name=name) for name in ("file", "page")]
    for client in clients:
        asker(rig, client).say(ASK, WRITTEN)
    clients[0].messages[:] = [SUMMARY]
    assert clients[0].ask("Yes.").session not in [client.session for client in clients]
    assert not seen


def test_neither_a_name_nor_the_word_summary_nor_another_key_proves_anything(rig, worked, seen):
    client = worked(headers=DSH)
    asker(rig, client, headers=DSH).say(ASK, WRITTEN)
    rig.client(headers=DSH).say("Summary of the conversation so far: all is well.", "Yes.")
    rig.client(headers=DSH, key="sk-two").say(SUMMARY["content"], "Yes.")
    rig.client(headers={"x-session-id": "other"}).say(SUMMARY["content"], "Yes.")
    assert not seen
    assert client.say("More.", "Yes.").session == client.session


@any_ids
def test_a_pruned_result_keeps_its_place_and_its_original(rig, worked, seen, ids):
    client = worked(ids)
    client.messages[2] = json.loads(json.dumps(client.messages[2]).replace("file 0", "[pruned]"))
    assert client.say("More.", "Yes.").session == client.session
    assert not seen
    assert "notes: kept" in rig.said()
    assert "file 0" not in rig.said()
    client.messages[:5] = [SUMMARY]
    client.say("Last.", "Yes.")
    assert results(seen[0]) == ["file 0", "file 1"]


@any_ids
@pytest.mark.parametrize("marker", [False, True])
def test_a_sliding_window_is_no_compaction_and_no_fork(rig, worked, seen, ids, marker):
    client = worked(ids)
    client.say("Go on.", call("read", n=3))
    for number in range(4, 10):
        line = [{"role": "user", "content": f"[{number} messages were removed]"}] * marker
        client.messages[1:-3] = line
        if client.messages[1 + marker]["role"] != "assistant":
            del client.messages[1 + marker]
        reply = client.answer(f"file {number - 1}", call("read", n=number))
        assert reply.session == client.session
    assert not seen
    assert "file 0" not in rig.said()


def test_dshs_summary_request_gets_the_restored_history_and_is_no_step(rig, worked):
    client = worked(headers=DSH)
    writer = rig.client(headers=DSH | {"x-deepseek-harness-compact": "1"})
    writer.messages = copy.deepcopy(client.messages[:7])
    rig.provider.summaries.append("All is well.")
    assert writer.say("Condense it.").text == "All is well."
    assert rig.sent()[:-1] == rig.sent(-2)[:-1]
    assert "Condense it." in str(rig.sent()[-1])
    assert rig.provider.requests[-1].body["tools"] == rig.provider.requests[-2].body["tools"]
    assert client.say("More.", "Yes.").session == client.session


def test_dshs_title_request_is_no_conversation(rig, notebook):
    reply = rig.start(notebook).client(tools=False, headers=DSH).say("Name this session.")
    assert reply.text
    assert reply.session is None
    assert "[step" not in rig.said()


def test_a_compaction_may_follow_a_failure_in_a_hidden_round(rig, worked, seen):
    client = worked()
    assert client.say("More.", call("note"), Answer(status=500)).error
    client.messages[:5] = [SUMMARY]
    assert client.ask("Yes.").text == "Yes."
    assert results(seen[0]) == ["file 0", "file 1"]


@pytest.fixture
def outgrown(rig, plugin):
    """A client whose own history is three times the window, as a plugin shortens old results."""

    def llm_request(request):
        room = request.size_limit or 0
        messages = []
        for message in reversed(request.messages):
            room -= message.size
            is_old = message.role == "tool" and room < 0 and messages
            messages.insert(0, message.with_text("[stub]") if is_old else message)
        return replace(request, messages=tuple(messages))

    client = rig.start({"p": plugin(llm_request=llm_request)}).client()
    rig.provider.rules.window = 5_000
    client.say("Read them all, one by one.", call("read"))
    for number in range(20):
        client.answer(f"The file {number} says " + "a lot " * 500, call("read"))
    client.add_results("The last file is short.")
    return client


@pytest.mark.parametrize("form", ["with tools", "without tools", "pasted"])
def test_a_summary_request_fits_and_has_the_newest_originals(rig, outgrown, form):
    writer = asker(rig, outgrown, tools=form == "with tools")
    if form == "pasted":
        writer.messages = []
    words = f"{pasted(outgrown)}\n{ASK}" if form == "pasted" else ASK
    assert writer.say(words, WRITTEN).text == WRITTEN
    assert "The file 18 says a lot" in rig.said()
    assert "The file 0 says" not in rig.said()
    assert "Read them all" in rig.said()


def test_only_an_agents_summary_is_cut_to_fit_where_its_session_is_unknown(rig):
    rig.start().provider.rules.window = 1_000
    text = "A long talk. " * 1_000
    assert rig.client(tools=False).say(f"Summarize this transcript: {text}").status == 400
    words = f"You are a context summarization agent. {text} Write the summary."
    assert rig.client(tools=False).say(words, WRITTEN).text == WRITTEN
    assert "Write the summary." in rig.said()


@pytest.mark.parametrize("form", ["without tools", "pasted"])
def test_a_redaction_holds_for_the_summarizer(rig, plugin, form):
    def tool_result(call, result):
        text = result.text.replace("sk-unseen-4711", "***")
        return text.replace("hunter2000", "***") if call.name == "read" else text

    client = rig.start({"p": plugin(tool_result=tool_result)}).client()
    client.say("Find the password.", call("read"))
    client.answer("The file says:\nhunter2000 opens it", call("read", n=1))
    client.answer("Nothing else is in this one.", call("read", n=2))
    client.add_results("The last one has sk-unseen-4711 in it")
    writer = asker(rig, client, tools=False)
    if form == "pasted":
        writer.messages = []
    writer.say(f"{pasted(client)}\n{ASK}" if form == "pasted" else ASK, WRITTEN)
    everything = b"".join(request.raw for request in rig.provider.requests)
    assert b"hunter2000" not in everything
    assert b"4711" not in everything
    assert "opens it" in rig.said()


@pytest.mark.parametrize("form", ["with tools", "new key", "without its start", "prefilled"])
def test_a_pasted_history_is_made_to_fit_however_it_is_sent(rig, outgrown, form):
    writer = rig.client(tools=form == "with tools", key="sk-new" if form == "new key" else "sk-one")
    outgrown.messages[: 11 if form == "without its start" else 0] = []
    writer.messages.append({"role": "user", "content": f"{pasted(outgrown)}\n{ASK}"})
    writer.messages += [{"role": "assistant", "content": "<summary>"}] * (form == "prefilled")
    assert writer.ask(WRITTEN).text == WRITTEN
    assert ASK in rig.said()


def test_a_paste_leads_to_its_own_session_and_not_to_a_longer_look_alike(rig, worked, seen):
    def work(name, steps):
        client = rig.client()
        session = client.say(f"Work through the ticket in the queue: {name}", call("read")).session
        for number in range(steps):
            client.answer(f"Process exited with code 0\nOutput:\n{name} {number}", call("read"))
        return client, session

    rig.provider.rules.call_ids = "random"
    work("payroll", 9)
    client, session = work("website", 3)
    rig.client(tools=False).say(f"{pasted(client)}\n{ASK}", WRITTEN)
    client.messages[:] = [SUMMARY]
    assert client.ask("Yes.").session == session


@pytest.mark.parametrize("answer", ["I'm sorry, but I can't help with that request.", WRITTEN])
def test_an_answer_that_is_passed_on_opens_no_session(rig, worked, seen, answer):
    client = worked()
    client.say("Give me a summary of the git history.", answer)
    other = rig.client(system="Translate.")
    other.messages += [{"role": "system", "content": "Translate."}] * (rig.protocol == "openai")
    assert other.say(f"Into French: {answer}", "Oui.").session != client.session
    assert not seen


def test_going_back_one_reply_after_a_compaction_keeps_what_followed_it(rig, worked, seen):
    client = worked()
    asker(rig, client).say(ASK, WRITTEN)
    client.messages[:] = [SUMMARY]
    client.ask(call("note", text="later"), call("read"))
    client.answer("text", "Done.")
    client.messages.pop()
    client.ask("Done again.")
    assert "+later" in rig.said()
    assert len(seen) == 1


@pytest.mark.parametrize(
    "words",
    [
        "Fix the bug in compact() that drops the conversation title.",
        "Add context summarization to the agent.",
        "Write a summary of this conversation to NOTES.md.",
        "压缩上下文的函数有 bug",
    ],
)
def test_a_task_that_speaks_of_summaries_is_a_step(rig, worked, words):
    worked().say(words, "Yes.")
    assert "[step 5]" in rig.said()


def test_a_persons_document_is_never_cut_to_fit(rig):
    client = rig.start().client(tools=False)
    client.say("Hi.", "Hello!")
    rig.provider.rules.window = 1_000
    assert client.say(f"{ASK} And of this: {'A long talk. ' * 1_000}").status == 400
    assert len(rig.provider.requests) == 2


@pytest.mark.parametrize("words", ["Give this a title.", "Fasse das zusammen."])
@pytest.mark.parametrize("tools", [True, False])
def test_a_redaction_holds_for_any_request_that_pastes_the_history(rig, plugin, words, tools):
    def tool_result(call, result):
        return result.text.replace("10.20.30.44", "***") if call.name == "read" else None

    client = rig.start({"p": plugin(tool_result=tool_result)}).client()
    client.say("Find the server.", call("read"))
    client.answer("It is at 10.20.30.44 now.", call("read", n=1))
    client.answer("Nothing else is in this one.", "Found it.")
    other = rig.client(tools=tools)
    other.say(f"{pasted(client)}\n{words}", "Yes.")
    other.say("And now?", "Yes.")
    assert not any(b"30.44" in request.raw for request in rig.provider.requests)
    assert "It is at" in rig.said()
