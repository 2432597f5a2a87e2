"""A named session's history may be pruned and compacted by its client."""

import copy
import json

import pytest

from dsh_core import Inject
from dsh_core.testing import call
from dsh_core.testing.provider import Answer

SUMMARY = {"role": "user", "content": "Summary of the conversation so far: all is well."}
NAMES = {
    "header": {"headers": {"x-session-id": "s"}},
    "dsh": {"headers": {"x-deepseek-harness-session-id": "s"}},
    "claude-code": {"metadata": {"user_id": json.dumps({"device_id": "d", "session_id": "s"})}},
}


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

    def work(**options):
        client = rig.client(**(options or NAMES["header"]))
        client.session = client.say("Begin.", call("read", n=0)).session
        client.answer("file 0", call("read", n=1))
        client.answer("file 1", call("note", text="kept"), call("read", n=2))
        client.answer("file 2", "Done.")
        return client

    return work


def results(compaction):
    return [e.message.text for e in compaction.shadowed if e.message.text.startswith("file")]


@pytest.mark.parametrize("name", NAMES)
def test_a_lost_middle_is_a_compaction(rig, worked, seen, name):
    client = worked(**NAMES[name])
    rig.restart()
    client.messages[:5] = [{"role": "user", "content": "We read two."}]
    assert client.say("More.", "Yes.").session == client.session
    assert [(c.summary, results(c)) for c in seen] == [("We read two.", ["file 0", "file 1"])]
    assert all(text in rig.said() for text in ("[card]", "[step 5]", "[step 6]", "We read two."))
    assert "file 1" not in rig.said() and "[step 1]" not in rig.said()
    before = rig.sent()
    client.messages.pop()
    client.ask("Again.")
    assert rig.sent() == before and len(seen) == 1
    client.say("Last.", "Yes.")
    assert rig.sent()[: len(before)] == before and len(seen) == 1


@pytest.mark.parametrize("inserted", [[], [SUMMARY, {"role": "assistant", "content": "Noted."}]])
def test_the_first_message_may_stay_and_the_summary_be_any_number_of_messages(
    rig, worked, seen, inserted
):
    client = worked()
    client.messages[1:7] = inserted and [*inserted, {"role": "user", "content": "Go on."}]
    client.say("More.", "Yes.")
    assert results(seen[0]) == ["file 0", "file 1", "file 2"]
    assert ("Noted." in rig.said()) == bool(inserted) and "Begin." in rig.said()
    client.messages[:-2] = [SUMMARY]
    assert client.say("Last.", "Yes.").session == client.session and len(seen) == 2
    assert "Begin." not in rig.said()


def test_a_summary_in_place_of_everything_is_a_compaction(rig, worked, seen):
    client = worked(**NAMES["claude-code"])
    client.say("Sum it up.", "All is well.")
    client.messages[:] = [SUMMARY]
    assert client.say("More.", "Yes.").session == client.session
    assert (
        results(seen[0]) == ["file 0", "file 1", "file 2"] and seen[0].summary == SUMMARY["content"]
    )


def test_a_pruned_result_keeps_its_place_and_its_original(rig, worked, seen):
    client = worked()
    client.messages[2] = json.loads(json.dumps(client.messages[2]).replace("file 0", "[pruned]"))
    assert client.say("More.", "Yes.").session == client.session
    assert not seen and "notes: kept" in rig.said() and "file 0" not in rig.said()
    client.messages[:5] = [SUMMARY]
    client.say("Last.", "Yes.")
    assert results(seen[0]) == ["file 0", "file 1"]


def test_subagents_side_requests_and_edits_are_no_compactions(rig, worked, seen):
    name = NAMES["claude-code"]
    client = worked(**name)
    other_tools = json.loads(json.dumps(client.fields["tools"]).replace("read", "grep"))
    rig.client(tools=other_tools, **name).say(SUMMARY["content"], "Yes.")
    rig.client(tools=False, **name).say(SUMMARY["content"], "A title")
    rig.client(**name).say("Find the bug.", "Found.")
    assert "kept" not in rig.said()
    assert client.say("More.", "Yes.").session == client.session
    del client.messages[-2:]
    client.say(SUMMARY["content"], "Yes.")
    assert not seen and "notes: kept" in rig.said()


def test_without_a_name_a_shorter_history_is_a_new_conversation(rig, worked, seen):
    client = worked(metadata={"user_id": "ann"})
    client.messages[:5] = [SUMMARY]
    assert client.say("More.", "Yes.").session != client.session and not seen


def test_dshs_summary_request_gets_the_restored_history_and_is_no_step(rig, worked):
    client = worked(**NAMES["dsh"])
    asker = rig.client(headers=NAMES["dsh"]["headers"] | {"x-deepseek-harness-compact": "1"})
    asker.messages = copy.deepcopy(client.messages[:7])
    rig.provider.summaries.append("All is well.")
    assert asker.say("Condense it.").text == "All is well."
    assert rig.sent()[:-1] == rig.sent(-2)[:-1] and "Condense it." in str(rig.sent()[-1])
    assert rig.provider.requests[-1].body["tools"] == rig.provider.requests[-2].body["tools"]
    assert client.say("More.", "Yes.").session == client.session


def test_dshs_title_request_is_no_conversation(rig, notebook):
    reply = rig.start(notebook).client(tools=False, **NAMES["dsh"]).say("Name this session.")
    assert reply.text and reply.session is None and "[step" not in rig.said()


def test_a_compaction_may_follow_an_overflow_in_a_hidden_round(rig, worked, seen):
    client = worked()
    assert client.say("More.", call("note"), Answer(status=400, message="too long")).error
    client.messages[:5] = [SUMMARY]
    assert client.ask("Yes.").text == "Yes." and results(seen[0]) == ["file 0", "file 1"]
