import json
import re

import pytest

from dsh_summary_index import plugin
from dsh_summary_index.probes import run_probes
from dsh_summary_index.settings import ORIGINAL, IndexSettings


def test_the_tools_are_prefixed_and_change_nothing(agent):
    tools = plugin.plugin_spec().tools
    assert [tool.name for tool in tools] == ["sumidx_search", "sumidx_read", "sumidx_probe"]
    assert all(tool.read_only for tool in tools)
    a = agent()
    a.card_after("ENOENT")
    before = a.entries, len(a.history.events)
    a.search("ENOENT"), a.read(), a.probe(action="run"), a.probe(action="questions")
    assert (a.entries, len(a.history.events)) == before


def test_an_event_is_paged_without_loss(agent):
    text = "".join(f"line {n} 😀\n" for n in range(300))
    a = agent(maxReadChars=1000)
    seq = a.sees(text)
    a.compact()
    pages, offset = [], 0
    while offset is not None:
        arguments = {"entry_id": "sumidx:c1", "seq": seq, "offset": offset, "limit": 12_000}
        title, page = a.read(action="event", **arguments).split("\n", 1)
        pages.append(page)
        offset = int(more[1]) if (more := re.search(r"next offset=(\d+)", title)) else None
    assert "".join(pages) == text
    assert max(map(len, pages)) == 1000


def test_an_entry_limits_reading_to_its_own_events(agent, filler):
    a = agent()
    original = a.sees("first_name" + filler)
    a.prune(original)
    a.compact("The first summary.")
    later = a.sees("second_name" + filler)
    a.compact()
    summary_seq = a.entries[0]["summarySeq"]
    assert a.read(entry_id="sumidx:c1", seq=summary_seq).endswith("The first summary.")
    assert "first_name" in a.read(entry_id="sumidx:c1", seq=original)
    assert "not part of that entry" in a.read(entry_id="sumidx:c1", seq=later)
    assert "second_name" in a.read(seq=later)
    found = a.read(action="search", entry_id="sumidx:c1", query="_NAME")
    assert re.findall(r"\w+_name", found) == ["first_name"]
    assert json.loads(a.read().split("\n", 1)[1]) == a.entries[1]


def test_matches_are_paged(agent):
    a = agent()
    a.sees("hit " * 30)
    a.compact()
    assert a.read(action="search", query="hit").count("\n") == 12
    assert a.read(action="search", query="hit", limit=99).endswith("More with offset=20.")
    assert a.read(action="search", query="hit", offset=28).count("seq ") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"action": "event"}, "needs a seq"),
        ({"action": "search"}, "needs a query"),
        ({"seq": 9999}, "no message at seq 9999"),
        ({"seq": 1, "offset": 9999}, "past the end"),
        ({"entry_id": "../x"}, "no such entry"),
        ({"offset": -1}, "offset"),
    ],
)
def test_bad_arguments_get_their_cause(agent, arguments, cause):
    a = agent()
    a.card_after("ENOENT")
    result = a.run.session.call_tool("sumidx_read", arguments)
    assert result.is_error
    assert cause in result.text


def test_the_five_probes_run_after_a_compaction_and_on_request(agent):
    a = agent(probeLimit=3)
    a.card_after(" ".join(f"name_of_{n}x" for n in range(40)))
    status = a.probe()
    for probe in ("pointer", "index-search", "event-read"):
        assert f" {probe}: passed (3/3)" in status
        assert f"\n{probe}: passed (24/24)" in a.probe(action="run", limit=24)
    assert "source-range: passed (1/1); replacement-pointer: passed (1/1)" in status


def test_probes_notice_an_anchor_that_leads_nowhere(agent):
    a = agent()
    a.card_after("ENOENT")
    (entry,) = a.entries
    entry["anchors"][0]["sourceSeq"] = 9999
    probes = run_probes(entry, a.history.compactions[0], a.history, 24)
    assert [p["probe"] for p in probes if p["failed"] == ["ENOENT"]] == ["pointer", "event-read"]


def test_a_probe_on_request_searches_the_history_itself(agent, filler, monkeypatch):
    a = agent()
    a.sees("ENOENT" + filler)
    a.sees("seq 3: echoed_name", tool="sumidx_search")
    a.compact()
    assert "index-search: passed (1/1)" in a.probe(action="run")
    monkeypatch.setattr("dsh_summary_index.corpus.Corpus.holding", lambda *_: ())
    assert "index-search: failed for ENOENT" in a.probe(action="run")


def test_a_wrong_replacement_is_noted_but_not_critical(agent, filler):
    a = agent()
    seq = a.sees("ENOENT" + filler)
    a.compact_as_dsh(shadowedRange={"start": seq, "end": seq})
    assert "replacement-pointer: failed" in a.probe()
    assert a.entries[0]["status"] == "admitted"


def test_a_recall_question_hides_its_answer(agent):
    a = agent()
    a.card_after("the worker stopped with ENOENT at noon")
    question, expected, condition = a.probe(action="questions").split("\n")
    assert "stopped with ____ at noon" in question
    assert "ENOENT" not in question
    assert expected.strip() == "Expected: ENOENT"
    assert condition.strip().startswith("Pass:")


def test_only_three_defaults_differ_from_the_original():
    ours = {re.sub("_(.)", lambda m: m[1].upper(), k): v for k, v in IndexSettings()}
    assert {k for k, v in ours.items() if ORIGINAL.defaults.get(k, v) != v} == {
        "guardMode",
        "injectMaxAnchors",
        "injectMaxChars",
    }
