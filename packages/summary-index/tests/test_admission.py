import json

import pytest

FOUR = "## Goal\na\n## Key Decisions\nb\n## Current State\nc\n## Next Steps\nd\n"
NAMES = "ENOENT src/app/cache.py"
PERFECT = f"{FOUR}## Anchors\n{NAMES}"
MODES = ("enforce", "compat", "repair", "observe")


def entry_for(agent, filler, mode, summary, **data):
    a = agent(guardMode=mode)
    a.sees(NAMES + filler)
    a.compact_as_dsh(summary, **data)
    return a.entries[0]


@pytest.mark.parametrize(
    ("summary", "data", "code", "quarantined_in"),
    [
        (f"## Anchors\n{NAMES}", {}, "five-section-incomplete", 1),
        (f"{FOUR}{NAMES}\n## Anchors\nnone", {}, "anchor-not-in-anchors-section", 1),
        (f"{FOUR}## Anchors\nENOENT", {}, "anchor-not-in-summary", 2),
        (" ", {}, "summary-empty", 3),
        (PERFECT, {"shadowedSeqs": []}, "shadowed-seqs-missing", 3),
        (PERFECT, {"shadowedSeqs": [1, 999]}, "source-events-missing", 3),
        (PERFECT, {"shadowedRange": {"start": 1, "end": [999]}}, "probe-failed", 3),
    ],
)
def test_each_mode_quarantines_for_its_own_reasons(
    agent, filler, summary, data, code, quarantined_in
):
    for strictness, mode in enumerate(MODES):
        entry = entry_for(agent, filler, mode, summary, **data)
        quarantined = strictness < quarantined_in
        assert entry["status"] == ("quarantined" if quarantined else "admitted"), mode
        assert code in entry["reasons" if quarantined else "warnings"], mode


def test_compat_marks_missing_sections_as_degraded(agent, filler):
    assert entry_for(agent, filler, "compat", NAMES)["degraded"]
    assert not entry_for(agent, filler, "compat", PERFECT)["degraded"]


def test_a_perfect_summary_passes_enforce_however_many_literals_there_are(agent):
    names = " ".join(f"handler_number_{n}" for n in range(600))
    a = agent(guardMode="enforce")
    a.sees(names)
    a.compact(f"{FOUR}## Anchors\n{names}")
    (entry,) = a.entries
    assert (entry["status"], entry["warnings"]) == ("admitted", ["anchor-extraction-truncated"])
    assert len(entry["anchors"]) == 256
    assert len(entry["sections"]["anchors"]["text"]) == 4000


@pytest.mark.parametrize("limit", ["maxEventChars", "maxTotalSourceChars"])
@pytest.mark.parametrize(("mode", "status"), [("compat", "quarantined"), ("repair", "admitted")])
def test_a_cut_scan_is_reported_and_search_still_reads_it_all(agent, filler, limit, mode, status):
    a = agent(guardMode=mode, **{limit: 1000})
    a.sees(f"{filler}skipped_name{filler * 6}")
    a.sees(NAMES)
    a.compact(PERFECT)
    (entry,) = a.entries
    assert entry["status"] == status
    assert entry["reasons"] + entry["warnings"] == ["source-scan-truncated"]
    assert "skipped_name" in a.search("kipped_nam")


def test_a_long_message_is_sampled_at_its_start_middle_and_end(agent, filler):
    card = agent(maxEventChars=2000).card_after(
        f"{filler} at_start {filler * 9} in_middle {filler * 9} at_end "
    )
    assert {"at_start", "in_middle", "at_end"} <= set(card.split())


def test_quarantine_keeps_the_diagnosis_and_salvages_anchors(agent, filler):
    a = agent(guardMode="enforce")
    seq = a.sees(NAMES + filler)
    (card,) = a.compact(f"{FOUR}## Anchors\nENOENT")
    assert card.startswith("[sumidx] The summary is quarantined (anchor-not-in-summary)")
    assert f"src/app/cache.py #{seq}" in card
    assert "anchor-not-in-summary" in a.probe()
    assert f"src/app/cache.py (seq {seq}): not-in-summary" in a.probe(action="run")
    assert a.search() == "1 more with status=all."
    assert "quarantined" in a.search(status="quarantined")
    assert f"seq {seq} " in a.search("cache.py")


def test_an_entry_points_to_its_sources(agent, filler):
    a = agent()
    seq = a.sees(f"{NAMES}{filler}\n[exit code: 2]", tool="bash")
    a.sees("no such file ENOENT", error=True)
    a.sees("fine")
    a.compact(PERFECT)
    (entry,) = a.entries
    assert entry["id"] == "sumidx:c1"
    assert {(x["literal"], x["kind"], x["sourceSeq"]) for x in entry["anchors"]} == {
        ("ENOENT", "error", seq),
        ("src/app/cache.py", "path", seq),
    }
    assert entry["sections"]["anchors"]["sourceSeqs"] == [seq]
    assert [(o["tool"], o["status"], o["code"]) for o in entry["outcomes"]] == [
        ("bash", "failed", "2"),
        ("read", "failed", ""),
        ("read", "passed", ""),
    ]


def test_a_large_entry_is_trimmed_to_its_limit(agent):
    a = agent(maxEntryBytes=20_000)
    a.card_after(" ".join(f"handler_number_{n}" for n in range(600)), "long " * 9000)
    (entry,) = a.entries
    assert entry["anchors"]
    assert len(json.dumps(entry, separators=(",", ":"))) <= 20_000
