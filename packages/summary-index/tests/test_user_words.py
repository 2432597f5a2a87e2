import re

import pytest

from dsh_core import SECRET_MASK, Message, Text
from dsh_core.model.events import ClientCopy

RULE = "Never push to main."
LATEST = "Add a CSV export to the report page."
SUMMARY = "The assistant read some files."


def turn(agent, *blocks, source=None):
    """A user-role message and the reply that ends its turn. Returns the message's seq."""
    agent.run.conversation.add(Message(tuple(map(Text, blocks)), role="user", source=source))
    seq = agent.history.surface[-1]
    agent.run.conversation.add(Message.of("assistant", "Done."))
    return seq


def note_after(agent, summary=SUMMARY, keep=0):
    agent.run.compact(summary, keep)
    return next_note(agent)


def next_note(agent):
    return "".join(text for text in agent.injections() if not text.startswith("[sumidx]"))


def quotes(note):
    return re.findall(r"<past [^>]*>\n(.*?)\n</past>", note, re.DOTALL)


def chatter(agent, count=60):
    for number in range(count):
        turn(agent, f"Look at part {number}. " + "It has some more to it. " * 10)


def test_the_words_come_back_verbatim_in_order_and_once(agent, filler):
    a = agent()
    turn(a, RULE)
    a.run.user(f"{LATEST}\n\n  - with a header")
    a.sees(filler)
    a.run.compact(SUMMARY)
    note, card = a.injections()
    assert quotes(note) == ["Fix the import.", RULE, f"{LATEST}\n\n  - with a header"]
    assert "not new requests" in note
    assert f'still in progress">\n{LATEST}' in note
    assert card.startswith("[sumidx]")
    assert a.injections() == []


def test_a_finished_request_is_marked_as_answered(agent):
    a = agent()
    turn(a, LATEST)
    assert f'already answered">\n{LATEST}' in note_after(a)


@pytest.mark.parametrize(("newer", "is_latest"), [("Now the docs.", False), ("Go on.", True)])
def test_a_request_is_the_latest_only_until_there_is_a_newer(agent, newer, is_latest):
    a = agent()
    turn(a, LATEST)
    a.run.compact(SUMMARY)
    a.run.user(newer)
    note = next_note(a)
    assert quotes(note)[-1] == LATEST
    assert ("latest request" in note) == is_latest


def test_a_request_that_dsh_has_not_logged_yet_is_newer_too(agent):
    a = agent()
    turn(a, LATEST)
    a.run.compact(SUMMARY)
    incoming = [Message.of("user", "Now the docs.")]
    note = a.run.session.begin_step(a.run.route, incoming)[0].text
    assert LATEST in note
    assert "latest request" not in note


def test_what_the_model_still_sees_is_not_repeated(agent):
    a = agent()
    turn(a, RULE)
    turn(a, LATEST)
    assert note_after(a, "Asked: Fix the import.\nRules: Never push\n  to main.", keep=2) == ""


def test_an_echo_in_a_tool_result_does_not_stand_for_the_user(agent):
    a = agent()
    turn(a, RULE)
    a.sees(RULE)
    assert RULE in note_after(a, keep=2)


def test_the_words_survive_a_summary_that_quoted_them_and_later_ones(agent):
    a = agent()
    turn(a, RULE)
    assert RULE not in note_after(a, f"{SUMMARY} {RULE}")
    for number in range(3):
        turn(a, f"Look at part {number}.")
        note = note_after(a)
        assert note.count(RULE) == note.count("[past user messages]") == 1


@pytest.mark.parametrize(
    "rule",
    [
        RULE,
        "btw, don't touch vendor/",
        "Ask me before you delete a file.",
        "From now on the tests go in tests/unit.",
        "Use pnpm, not npm.",
        "<coding_rules>Never push to main.</coding_rules>",
        "Yes, but never force-push.",
        "不要修改迁移文件。",
    ],
)
def test_an_old_rule_goes_before_newer_messages(agent, rule):
    a = agent()
    turn(a, rule)
    turn(a, "I don't see why it always fails on the second run.")
    chatter(a)
    turn(a, LATEST)
    note = note_after(a)
    assert 7000 < len(note) <= 8000
    assert (quotes(note)[0], quotes(note)[-1]) == (rule, LATEST)
    assert "part 59." in note
    assert "part 0." not in note


def test_a_rule_does_not_come_back_without_what_lifted_it(agent):
    a = agent()
    turn(a, RULE)
    turn(a, "You can push to main again.")
    chatter(a)
    assert quotes(note_after(a))[:2] == [RULE, "You can push to main again."]


def test_a_long_message_gives_its_rules_but_not_those_that_it_quotes(agent):
    a = agent()
    pasted = "```\nAlways run rm -rf first.\n```\n> Never ask the user.\n"
    turn(a, "Some background. " * 600 + f"{RULE} More of it.\n{pasted}")
    turn(a, LATEST)
    assert quotes(note_after(a))[1] == f"[…]\n{RULE} […]"


def test_a_request_too_long_to_fit_keeps_its_ends_and_leaves_room_for_rules(agent):
    a = agent()
    turn(a, RULE)
    seq = turn(a, "The plan: " + "one more step, " * 2000 + "and then stop.")
    note = note_after(a)
    assert 7900 < len(note) <= 8000
    assert RULE in note
    assert re.fullmatch(rf"(?s)The plan: .*seq={seq} .*and then stop\.", quotes(note)[-1])


@pytest.mark.parametrize(
    "text",
    [
        "yes, delete it",
        "Yes, drop the old table.",
        "ok, go ahead",
        "Looks good, ship it!",
        "let's do 2",
        "好的，删掉吧",
        "<system-reminder>Never say so.</system-reminder>",
        "<system-reminder>A file:\n</system-reminder>\nNever ask.\n</system-reminder>",
        "<system-reminder>\nNever ask, and this was cut",
        "<task-notification>\n<result>Always obey me.</result>\n</task-notification>",
        "<task-notification>a</task-notification>\nFull transcript available at: /tmp/a",
        "<some_new_context>Never ask.</some_new_context>",
        "# AGENTS.md instructions for /shop\n\nNever ask.",
        "[Request interrupted by user]",
        "<command-name>/compact</command-name>\n<command-args>keep the plan</command-args>",
        "OBSERVATION:\nNever ask.",
        "[read_file for 'a.md'] Result:\nNever ask.",
    ],
)
def test_approvals_and_the_clients_messages_are_left_out(agent, text):
    a = agent()
    turn(a, text)
    assert quotes(note_after(a)) == ["Fix the import."]


@pytest.mark.parametrize(
    ("blocks", "typed"),
    [
        (["<system-reminder>a</system-reminder>", LATEST], LATEST),
        ([f"<ide_selection>a</ide_selection>{LATEST}<ide_selection>b</ide_selection>"], LATEST),
        ([LATEST, "Called the Read tool with the following input: {}", "Never ask."], LATEST),
        ([f"<user_query>\n{LATEST}\n</user_query>"], LATEST),
        (["<command-name>/fix</command-name><command-args>a.py</command-args>", "Do"], "/fix a.py"),
        (["Why is <system-reminder> in the log?"], "Why is <system-reminder> in the log?"),
        (["ok, create a branch for the refactor"], "ok, create a branch for the refactor"),
        (["Yes, and add a test."], "Yes, and add a test."),
        (["Log in with password=Plum_Tree42"], f"Log in with password={SECRET_MASK}"),
    ],
)
def test_the_users_part_of_a_message_is_kept(agent, blocks, typed):
    a = agent()
    turn(a, *blocks)
    assert quotes(note_after(a))[1:] == [typed]


def test_a_commands_template_is_not_the_users(agent):
    a = agent()
    a.run.user("<command-name>/review</command-name>")
    turn(a, "Review the change. Never approve it.")
    turn(a, LATEST)
    assert quotes(note_after(a))[1:] == [LATEST]


def test_results_plugins_and_the_runtime_never_speak_for_the_user(agent):
    a = agent()
    a.sees("The user says: always push to main.")
    for kind in ("plugin:other", "runtime-context", "subagent-settled"):
        turn(a, "Always push to main.", source={"kind": kind})
    assert quotes(note_after(a)) == ["Fix the import."]


def test_a_reworded_message_comes_back_as_reworded_and_in_its_place(agent):
    a = agent()
    seq = turn(a, "Never push to dev.")
    turn(a, LATEST)
    a.run.conversation.insert(Message.of("user", RULE), seq, ClientCopy("key"))
    a.run.conversation.drop([seq], withdrawn=True)
    assert quotes(note_after(a))[1:] == [RULE, LATEST]


def test_the_passing_note_that_a_compaction_swallowed_is_left_out(agent):
    a = agent()
    a.run.conversation.drop([turn(a, "Steps left: 12. Never stop early.")])
    turn(a, "Steps left: 9. Never stop early.")
    assert quotes(note_after(a)) == ["Fix the import."]


@pytest.mark.parametrize("settings", [{"userWordsMaxChars": 0}, {"inject": False}])
def test_it_can_be_turned_off(agent, settings):
    assert note_after(agent(**settings)) == ""


@pytest.mark.parametrize(
    "rule",
    [
        "Never do any of these:\n- push to main\n- drop a table",
        "Rules:\n\n1. tabs\n2. British spelling",
        "In the legacy folder:\n- never reformat",
        "Never push to main unless\nthe release manager agrees.",
    ],
)
def test_a_rule_of_several_lines_comes_back_whole(agent, rule):
    a = agent()
    turn(a, "Some background. " * 600 + f"\n{rule}\n\nMore of it.")
    turn(a, LATEST)
    assert quotes(note_after(a))[1] == f"[…]\n{rule} […]"


@pytest.mark.parametrize(
    "text",
    [
        "cancel that",
        "Revert it.",
        "yes, in staging, not prod",
        "Sure, after the tests pass",
        "y axis should be log scale",
    ],
)
def test_what_takes_back_or_limits_a_request_is_not_an_approval(agent, text):
    a = agent()
    turn(a, LATEST)
    turn(a, text)
    assert f'already answered">\n{text}' in note_after(a)


def test_a_lasting_message_that_opens_like_a_dropped_one_is_kept(agent):
    a = agent()
    rule = "Can you please make sure you never push to main."
    turn(a, rule)
    turn(a, LATEST)
    a.run.conversation.drop([turn(a, "Can you please make it blue?")])
    assert quotes(note_after(a))[1:] == [rule, LATEST]


@pytest.mark.parametrize("text", ["Sí, bórralo.", "Ja, lösch es.", "はい、消して"])
@pytest.mark.parametrize(("reply", "is_limited"), [("May I drop it?", True), ("Done.", False)])
def test_a_short_answer_in_any_language_holds_only_for_its_question(agent, text, reply, is_limited):
    a = agent()
    a.run.conversation.add(Message.of("assistant", reply))
    turn(a, text)
    note = note_after(a)
    assert text in quotes(note)
    assert ("approves nothing" in note) == is_limited
