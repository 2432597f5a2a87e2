"""`diff` names what a client did, and `Run.sync` always ends up with the client's history."""

import random

import pytest

from dsh_core import Host, Message, Text, ToolCall
from dsh_core.engine import Append, Compact, Drop, Edit, Prune, Run, diff, entry_of


def user(text):
    return Message.of("user", text)


def reply(text):
    return Message.of("assistant", text)


def step(number, call_id=None):
    call_id = call_id or f"call_{number}"
    call = Message((ToolCall(call_id, "read", "{}"),), role="assistant")
    return [call, Message.of("tool", f"file {number}", tool_call_id=call_id)]


def task(steps, call_id=None):
    work = [message for number in range(steps) for message in step(number, call_id)]
    return [Message.of("system", "Be brief."), user("Fix it."), *work, reply("Done.")]


def kinds(changes):
    return [
        (type(change), change.old.start, len(change.old), len(change.new)) for change in changes
    ]


KNOWN = task(4)
MORE = user("More.")
PRUNED = KNOWN[3].with_text("[cleared]")
DATED = Message.of("system", "It is Monday.")
SUMMARY = user("We read two files.")
CASES = {
    "nothing": (KNOWN, []),
    "append": ([*KNOWN, MORE], [(Append, 11, 0, 1)]),
    "prune": ([*KNOWN[:3], PRUNED, *KNOWN[4:]], [(Prune, 3, 1, 1)]),
    "window": ([*KNOWN[:2], *KNOWN[6:]], [(Drop, 2, 4, 0)]),
    "window without the task": ([KNOWN[0], *KNOWN[6:]], [(Drop, 1, 5, 0)]),
    "window with a marker": (
        [*KNOWN[:2], user("[4 messages were removed]"), *KNOWN[6:]],
        [(Edit, 2, 4, 1)],
    ),
    "summary": ([KNOWN[0], SUMMARY, *KNOWN[6:]], [(Compact, 1, 5, 1)]),
    "new date": ([DATED, *KNOWN[1:]], [(Edit, 0, 1, 1)]),
    "new date and summary": (
        [DATED, SUMMARY, *KNOWN[6:], MORE],
        [(Edit, 0, 1, 1), (Compact, 1, 5, 1), (Append, 11, 0, 1)],
    ),
    "reworded task": ([KNOWN[0], user("Mend it."), *KNOWN[2:]], [(Edit, 1, 1, 1)]),
    "note in between": ([*KNOWN[:4], MORE, *KNOWN[4:]], [(Edit, 4, 0, 1)]),
}


@pytest.mark.parametrize("case", CASES)
def test_each_habit_has_its_name(case):
    sent, expected = CASES[case]
    assert kinds(diff(KNOWN, sent)) == expected


def test_a_lost_end_is_an_edit_unless_it_is_known_to_be_summarized():
    sent = [KNOWN[0], SUMMARY, MORE]
    (edit,) = diff(KNOWN, sent)
    assert isinstance(edit, Edit)
    assert edit.rewinds
    assert kinds(diff(KNOWN, sent, summary=1)) == [(Compact, 1, 10, 1), (Append, 11, 0, 1)]


def test_a_passing_note_is_dropped_also_behind_a_pruned_result():
    known = [*KNOWN[:4], user("It is noon."), *KNOWN[4:]]
    sent = [*KNOWN[:3], PRUNED, *KNOWN[4:]]
    assert kinds(diff(known, sent)) == [(Prune, 3, 1, 1), (Drop, 4, 1, 0)]


def test_a_window_over_replies_that_are_all_alike_drops_whole_steps():
    known = task(6, "call_0")[:-2]
    assert kinds(diff(known, [*known[:2], *known[6:]])) == [(Drop, 2, 4, 0)]


def test_the_work_grows_in_step_with_the_history(monkeypatch):
    compared = []
    monkeypatch.setattr(
        "dsh_core.engine.changes._last_before", lambda places, stop: compared.append(stop)
    )
    for steps in (100, 1000):
        compared.clear()
        known = task(steps)
        diff(known, [*known[:2], *map(user, map(str, range(steps))), known[-1]])
        assert len(compared) <= 4 * steps


def changed(rng, history):
    history = list(history)
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(history) + 1)
        new = [random_message(rng) for _ in range(rng.choice([0, 0, 1, 2]))]
        history[at : at + rng.choice([0, 1, 1, 5])] = new
    return [*history, *(random_message(rng) for _ in range(rng.randrange(4)))]


def random_message(rng):
    """From a small stock, so that many recur."""
    role = rng.choice(["system", "user", "user", "assistant", "assistant", "tool", "tool"])
    call_id = f"call_{rng.randrange(2)}" if role == "tool" else None
    return Message((Text(str(rng.randrange(4))),), role=role, tool_call_id=call_id)


@pytest.mark.parametrize("seed", range(20))
def test_any_changes_lead_from_one_history_to_the_other(seed):
    rng = random.Random(seed)
    known = []
    for _ in range(100):
        sent = changed(rng, known)
        summary = rng.randrange(len(sent)) if sent and rng.random() < 0.2 else None
        rebuilt = list(known)
        for change in reversed(diff(known, sent, summary)):
            rebuilt[change.old.start : change.old.stop] = sent[change.new.start : change.new.stop]
        assert rebuilt == sent
        known = sent


@pytest.mark.parametrize("seed", range(20))
def test_after_sync_the_session_has_the_clients_history_also_when_read_again(seed, tmp_path):
    rng = random.Random(seed)
    sent = []
    with Host({}, home=tmp_path) as host:
        run = Run(host)
        for _ in range(60):
            sent = changed(rng, sent)
            summary = rng.randrange(len(sent)) if sent and rng.random() < 0.2 else None
            run.sync(sent, summary=summary, may_fork=rng.random() < 0.3)
            assert keys(run.history.messages) == keys(sent)
            assert run.changes(sent) == []
    with Host({}, home=tmp_path) as host:
        assert Run(host, host.session(run.session.id)).changes(sent) == []


def keys(messages):
    return [entry_of(message).key for message in messages]
