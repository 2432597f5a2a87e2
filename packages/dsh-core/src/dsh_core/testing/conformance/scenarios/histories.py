"""What a client's changes to its history mean to plugins."""

from dsh_core.testing.conformance.scenario import scenario
from dsh_core.testing.conformance.scenarios.calls import read
from dsh_core.testing.conformance.trial import Trial


@scenario("summaries")
def a_summary_is_a_compaction(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin("Answer 0.", "Answer 1.", read("a.txt"), "Answer 2.", "Answer 3.")
    _ask(trial, range(3))
    trial.summarize("Two questions were answered.")
    assert trial.ask("Question 3?") == "Answer 3."
    (compaction,) = trial.seen("compaction_summary")
    assert compaction["summary"] == "Two questions were answered."
    assert {"Answer 0.", "Question 1?"} <= set(compaction["shadowed"])
    request = trial.seen("llm_request")[-1]
    assert "Answer 0." not in [message["text"] for message in request["messages"]]
    assert "Answer 0." in request["log"]


@scenario("history edits")
def a_sliding_window_is_neither_a_compaction_nor_a_fork(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin(*[reply for n in range(6) for reply in (read("a.txt"), f"Answer {n}.")])
    _ask(trial, range(2))
    for number in range(2, 6):
        trial.history.drop(0, 4)
        _ask(trial, [number])
    _assert_one_session_without_compaction(trial)
    assert _texts(trial)[:5] == ["Question 4?", "", "It says so.", "Answer 4.", "Question 5?"]
    assert "Answer 0." in trial.seen("llm_request")[-1]["log"]


@scenario("passing notes")
def a_passing_note_is_neither_a_compaction_nor_a_fork(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin(read("a.txt"), "Answer 0.", read("a.txt"), "Answer 1.", notes=True)
    _ask(trial, range(2))
    _assert_one_session_without_compaction(trial)
    assert [trial.sent(step).count("past noon") for step in range(4)] == [1] * 4
    assert "It is 3 past noon." in trial.sent()
    assert len(trial.events("turn/start")) == 2


@scenario("history edits")
def a_pruned_result_stays_a_tool_result(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin(read("a.txt"), "Answer 0.", "Answer 1.", "Answer 2.")
    _ask(trial, range(2))
    trial.history.reword(2, "[pruned]")
    _ask(trial, [2])
    _assert_one_session_without_compaction(trial)
    request = trial.seen("llm_request")[-1]
    _, _, reply, result, *_ = request["messages"]
    assert (result["role"], result["text"]) == ("tool", "[pruned]")
    assert result["call_id"] == reply["calls"][0][0]
    assert "It says so." not in trial.sent()
    assert "It says so." in request["log"]


@scenario("history edits")
def an_edited_prompt_whose_replies_stay_changes_in_place(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin("Answer 0.", read("a.txt"), "Answer 1.", "Answer 2.")
    _ask(trial, range(2))
    trial.history.reword(0, "Another question?")
    _ask(trial, [2])
    _assert_one_session_without_compaction(trial)
    assert _texts(trial)[:3] == ["Another question?", "Answer 0.", "Question 1?"]
    assert "Question 0?" not in trial.sent()


@scenario("history edits")
def an_edited_prompt_whose_replies_go_begins_a_fork(trial: Trial) -> None:
    trial.write("a.txt", "It says so.")
    trial.begin(read("a.txt"), "Answer 0.", "Answer 1.", "Answer 2.", "Answer 3.")
    _ask(trial, range(3))
    trial.history.drop(4, 8)
    trial.ask("Another question?")
    first, *_, last = trial.seen("llm_request")
    assert trial.seen("compaction_summary") == []
    assert last["session"] != first["session"]
    assert _texts(trial) == ["Question 0?", "", "It says so.", "Answer 0.", "Another question?"]
    assert not {"Question 1?", "Answer 1.", "Answer 2."} & set(last["log"])


def _ask(trial: Trial, numbers: range | list[int]) -> None:
    for number in numbers:
        assert trial.ask(f"Question {number}?") == f"Answer {number}."


def _texts(trial: Trial) -> list[str]:
    """Of the newest request as plugins saw it, after the system prompt."""
    return [message["text"] for message in trial.seen("llm_request")[-1]["messages"][1:]]


def _assert_one_session_without_compaction(trial: Trial) -> None:
    assert trial.seen("compaction_summary") == []
    assert len({request["session"] for request in trial.seen("llm_request")}) == 1
