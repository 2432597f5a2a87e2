import pytest

from dsh_core import Message, Reasoning, Text

MANY = " ".join(f"rare_name_{n}" for n in range(1000))


@pytest.fixture
def texts_read(monkeypatch):
    """Every text that is taken from a message. No scan can do without that."""
    texts = []
    read = Message.text.fget

    def counted(message):
        texts.append(read(message))
        return texts[-1]

    monkeypatch.setattr(Message, "text", property(counted))
    return texts


def test_one_card_comes_in_the_very_next_step_and_the_history_is_left_alone(agent, filler):
    a = agent()
    a.sees("ENOENT" + filler)
    assert a.cards() == []
    a.run.compact("Summary.")
    summary, _words, card = a.run.request().messages
    assert summary.text == "Summary."
    assert card.text.startswith("[sumidx]")
    assert "ENOENT" in card.text
    assert a.cards() == []
    a.run.session.save()
    a.run.restart()
    assert a.cards() == []


def test_a_restart_before_the_next_step_does_not_lose_the_card(agent, filler):
    a = agent()
    a.sees("ENOENT" + filler)
    a.run.compact("Summary.")
    a.run.restart()
    assert len(a.cards()) == len(a.entries) == 1


@pytest.mark.parametrize("mode", ["repair", "enforce"])
@pytest.mark.parametrize("limit", [200, 3600])
def test_a_card_fills_its_limit_and_never_passes_it(agent, limit, mode):
    card = agent(injectMaxChars=limit, guardMode=mode).card_after(MANY, path="src/app/main.py")
    assert limit - 130 < len(card) <= limit


def test_nearly_all_of_a_card_is_literals(agent):
    names = [word for word in agent().card_after(MANY).split() if word.startswith("rare_name")]
    assert len(" ".join(names)) > 1600


def test_the_number_of_literals_can_be_limited(agent):
    assert agent(injectMaxAnchors=3).card_after(MANY).count("rare_name") == 3


def test_what_recurs_and_what_the_agent_opened_beat_a_long_listing(agent):
    a = agent()
    for _ in range(3):
        a.sees("often_used_helper()", path="lib/storage/engine.rs")
    listing = " ".join(f"vendor/pkg/f{n}.rs" for n in range(4000))
    words = a.card_after(f"{MANY} {listing}").split()
    assert {"often_used_helper", "lib/storage/engine.rs"} <= set(words)


def test_what_the_model_still_sees_is_skipped(agent, filler):
    a = agent()
    a.sees(f"in_summary in_tail only_here src/app/a_file.py b_file.py{filler}")
    a.sees("in_tail lib/b_file.py")
    (card,) = a.compact(f"Edited {a.run.cwd}/src/app/a_file.py and in_summary.", keep=2)
    assert card.split("\n")[1:] == ["only_here"]


def test_a_recent_result_that_was_trimmed_still_shows_its_names(agent, filler):
    a = agent()
    a.sees(f"in_tail only_here{filler}")
    a.sees("in_tail")
    a.history.shortened.add(a.history.messages[-1].id)
    (card,) = a.compact(keep=2)
    assert card.split("\n")[1:] == ["only_here"]


def test_a_file_is_listed_once_and_exactly(agent, filler):
    a = agent()
    a.sees("--- a/src/x_y.py\n+++ b/src/x_y.py\nx_y.py", path=str(a.run.cwd / "src/x_y.py"))
    card = a.card_after(r"C:\Program Files\App\app.exe D:\new\table.py")
    assert card.count("x_y.py") == 1
    assert f"Root {a.run.cwd}" in card
    assert r"D:\new\table.py `C:\Program Files\App\app.exe`" in card


def test_a_folder_is_not_listed_beside_its_file(agent):
    card = agent().card_after("lib/net/http lib/net/http/pool.rs")
    assert card.split("\n")[2:] == ["lib/net/http/pool.rs"]


def test_mentions_of_a_file_name_count_for_its_path(agent):
    a = agent()
    a.sees("packages/server/src/storage/engine.rs")
    for _ in range(3):
        a.sees("ok", path="engine.rs")
    assert "packages/server/src/storage/engine.rs" in a.card_after(MANY).split()


@pytest.mark.parametrize("restart", [False, True])
def test_later_cards_come_from_the_raw_log_which_is_scanned_once(agent, texts_read, restart):
    a = agent()
    a.card_after("from_first", "A summary that invents made_up_name.")
    a.card_after("from_second")
    if restart:
        a.run.restart()
    texts_read.clear()
    card = a.card_after("from_third")
    assert set(card.split("\n")[1].split()) == {"from_first", "from_second", "from_third"}
    assert {text.split()[0] for text in texts_read if text.startswith("from_")} == {"from_third"}


def test_the_card_draws_on_pruned_text_but_not_on_reasoning(agent, filler):
    a = agent()
    a.run.conversation.add(Message((Reasoning("guessed_name"), Text("Hm.")), role="assistant"))
    a.prune(a.sees(f"{filler} in_the_middle {filler}"))
    assert a.compact()[0].split("\n")[1:] == ["in_the_middle"]


def test_inject_off_keeps_the_tools(agent, filler):
    a = agent(inject=False)
    a.sees("ENOENT" + filler)
    assert a.compact() == []
    assert len(a.entries) == 1
    assert "ENOENT" in a.search("enoent")


@pytest.mark.parametrize("setting", [{"summarizeMinChars": 5000}, {"summarizeMinNodes": 4}])
def test_a_small_compaction_gets_no_entry_but_can_be_searched(agent, filler, setting):
    a = agent(**setting)
    a.sees("ENOENT" + filler)
    assert a.compact() == a.entries == []
    assert "ENOENT" in a.search("enoent")


@pytest.mark.parametrize(("limit", "indexed"), [(0, 0), (2, 2), (8, 3)])
def test_missed_compactions_are_backfilled_newest_first(agent, filler, limit, indexed):
    a = agent(backfillLimit=limit)
    for n in range(3):
        a.sees(f"name_of_part{n}{filler}")
        a.compact_as_dsh(past=True)
    cards = a.cards()
    assert len(cards) == min(1, indexed)
    assert [f"name_of_part{n}" in str(cards) for n in (2, 1, 0)] == [n < indexed for n in range(3)]
    assert (a.cards(), len(a.entries)) == ([], indexed)
    assert "name_of_part0" in a.search("of_part0")
    assert "live_name" in a.card_after("live_name")


def test_a_card_that_the_log_already_has_is_not_repeated(agent, filler):
    a = agent()
    a.sees("ENOENT" + filler)
    a.compact_as_dsh(past=True)
    source = {"kind": "plugin:summary-index"}
    a.run.conversation.add(Message((Text("[sumidx]"),), role="user", source=source), past=True)
    assert (a.cards(), len(a.entries)) == ([], 1)


def test_a_compaction_that_dsh_lost_in_a_crash_is_forgotten(agent, filler):
    a = agent()
    seq = a.sees("kept_name" + filler)
    a.card_after("lost_name")
    a.run.host.rewind("test", seq + 1)
    a.run.restart()
    assert a.entries == []
    assert a.compact()[0].split("\n")[1:] == ["kept_name"]


def test_only_a_long_session_is_scanned_before_it_compacts(agent, texts_read):
    a = agent()
    read_by_step = []
    for _ in range(20):
        a.sees("word " * 20_000)
        texts_read.clear()
        a.cards()
        read_by_step.append(sum(map(len, texts_read)))
    assert sum(read_by_step[:9]) == 0
    assert max(read_by_step) <= 310_000
    assert sum(read_by_step) >= 2_000_000


def test_each_compaction_is_reported(agent):
    a = agent()
    card = a.card_after("dropped_name")
    (report,) = [activity for activity in a.run.activities if activity.kind == "compaction"]
    assert (report.data["verdict"], report.data["card"]) == ("repaired", card)
    assert report.data["brief"]
    assert "anchor-not-in-summary" in report.data["reasons"]


def test_review_tells_what_was_at_hand_when_the_agent_needed_it(agent):
    a = agent(injectMaxAnchors=1)
    a.sees("on_card on_card")
    a.card_after("in_summary on_card not_anywhere shown_again never_used", "Use in_summary.")
    a.sees("shown_again")
    a.sees("ok", text="in_summary on_card not_anywhere shown_again brand_new")
    ((_, finding),) = a.run.session.review()
    assert finding.data == {
        "entry": "sumidx:c1",
        "kept": ["in_summary"],
        "added": ["on_card"],
        "missed": ["not_anywhere"],
    }
    assert "The summary kept 1, the card added 1, and both missed 1." in finding.text
