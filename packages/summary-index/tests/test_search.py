import re

import pytest

from dsh_core import Message, Opaque, Reasoning, Text, hookimpl, replace

TEXTS = [
    "open /srv/cache/batch-0.json: ENOENT",
    "在解析器里发现了缓存错误",
    r'C:\new\table.py says "a" OR b* (x) 100% NEAR[',
    "ﬁ ﬁ\nStraße ＦＵＬＬ１２ parseConfigFile",
    "half an emoji \ud83d and a NUL \x00 here",
]


def seqs(answer):
    return [int(seq) for seq in re.findall(r"^seq (\d+) ", answer, re.MULTILINE)]


@pytest.mark.parametrize(
    ("query", "index", "shown"),
    [
        ("cache/batch-0.js", 0, "/srv/cache/batch-0.json"),
        ("enoent", 0, "ENOENT"),
        ('"ENOENT"', 0, "ENOENT"),
        ("解析", 1, "解析器"),
        ("解析器缓存", 1, "解析器"),
        (r"\new\t", 2, r"C:\new\table.py"),
        ('"a" OR b*', 2, "OR b*"),
        ("%", 2, "100%"),
        ("NEAR[", 2, "NEAR["),
        ("rseConf", 3, "parseConfigFile"),
        ("full12", 3, "ＦＵＬＬ１２"),
        ("STRASSE", 3, "Straße"),
        ("\x00 here", 4, "\ud83d"),
    ],
)
def test_any_text_is_found_before_and_after_a_restart(agent, query, index, shown):
    a = agent()
    at = [a.sees(text) for text in TEXTS]
    a.compact()
    answer = a.search(query)
    a.run.restart()
    assert a.search(query) == answer
    assert seqs(answer)[0] == at[index]
    assert shown in answer


def test_a_pattern_is_only_text(agent):
    a = agent()
    a.sees(TEXTS[0])
    a.compact()
    for query in (".*", "E.OENT", "(", "x" * 100_000):
        assert a.search(query).startswith("No match")


def test_several_words_rank_the_phrase_then_close_words_then_the_rest(agent, filler):
    a = agent()
    phrase = a.sees("the lock timeout expired")
    close = a.sees("timeout while taking the lock")
    apart = a.sees(f"lock{filler}timeout")
    one = a.sees("a timeout")
    a.sees("neither")
    a.compact()
    assert seqs(a.search("lock timeout")) == [phrase, close, apart, one]


def test_a_common_longer_word_does_not_crowd_out_a_rare_one(agent):
    a = agent()
    a.sees("loadUserProfile")
    for _ in range(30):
        a.sees("loadUser")
    a.compact()
    assert "loadUserProfile" in "".join(a.search("oadUse").split("\n")[:2])
    assert len(seqs(a.search("oadUse"))) == 8
    assert len(seqs(a.search("oadUse", limit=50))) == 12


def test_one_call_covers_every_compaction_and_what_came_after_the_last_search(agent, filler):
    a = agent()
    at = []
    for n in range(3):
        at.append(a.sees(f"SHOP-70{n}{filler}"))
        a.compact()
        assert sorted(seqs(a.search("shop-70"))) == at
    assert f"Entry sumidx:c2 admitted; SHOP-701 (seq {at[1]})" in a.search("shop-701")


def test_pruned_text_is_found_with_no_summary_and_visible_text_is_not(agent, filler):
    a = agent()
    seq = a.sees(f"{filler} SHOP-1 {filler}")
    a.sees("SHOP-2")
    assert seqs(a.search("SHOP")) == []
    copy = a.prune(seq)
    assert seqs(a.search("SHOP")) == [seq]
    assert "SHOP-1" in a.read(seq=copy)


def test_text_that_another_plugin_moved_out_is_found(agent):
    class Shrinker:
        @hookimpl
        def llm_request(self, request):
            messages = [m.with_text("moved") if m.role == "tool" else m for m in request.messages]
            return replace(request, messages=tuple(messages))

    a = agent({"shrinker": Shrinker()})
    seq = a.sees("SHOP-1")
    a.cards()
    assert seqs(a.search("SHOP-1")) == [seq]


def test_arguments_reasoning_and_old_summaries_are_found_but_not_old_searches(agent):
    a = agent()
    a.run.conversation.add(Message((Reasoning("needle one"),), role="assistant"))
    a.sees("ok", tool="write", text='say "needle two"\nnow')
    a.sees("seq 9: needle three", tool="sumidx_search", query="needle four")
    a.compact("needle five")
    a.sees("more")
    a.compact()
    assert sorted(re.findall(r"needle (\w+)", a.search("needle"))) == ["five", "one", "two"]


@pytest.mark.parametrize("before", [15_990, 16_010, 40_000])
@pytest.mark.parametrize("letter", ["x", "ﬃ"])
def test_a_hit_gives_the_offset_to_read_from(agent, letter, before):
    a = agent()
    seq = a.sees((f"{letter * 49}\n" * 900)[:before] + " the_needle_here " + "y " * 9000)
    a.compact()
    answer = a.read(action="search", query="the_needle_here")
    assert seqs(answer) == [seq]
    assert f"offset {before + 1})" in answer
    assert a.read(seq=seq, offset=before + 1, limit=15).endswith("\nthe_needle_here")


def test_a_session_sees_what_it_inherited_and_nothing_else(agent, filler):
    a = agent()
    a.card_after("SHOP-1")
    fork = a.run.host.fork(a.run.session.snapshot())
    a.card_after("SHOP-2")
    found = fork.call_tool("sumidx_search", {"query": "SHOP"}).text
    assert "SHOP-1" in found
    assert "SHOP-2" not in found
    other = a.run.host.session("other")
    assert other.call_tool("sumidx_search", {"query": "SHOP"}).text.startswith(
        "Earlier history is unavailable"
    )
    assert other.call_tool("sumidx_read", {"entry_id": "sumidx:c1"}).is_error


def test_each_spelling_of_a_path_gets_a_hit(agent, filler):
    a = agent()
    a.sees(f"./lib/io.js{filler} ../lib/io.js")
    a.compact()
    assert "../lib/io.js" in a.search("./lib/io.j")


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("document", {"source": {"type": "text", "data": "the fee is waived_for_gold"}}),
        ("document", {"source": {"type": "content", "content": [{"text": "waived_for_gold"}]}}),
        ("document", {"title": "waived_for_gold", "source": {"type": "base64", "data": "QUJD"}}),
        ("search_result", {"source": "kb/7", "content": [{"text": "waived_for_gold"}]}),
    ],
)
def test_documents_and_search_results_are_searched_and_read(agent, kind, fields):
    a = agent()
    a.run.conversation.add(Message((Text("See this."), Opaque(kind, extra=fields)), role="user"))
    seq = a.history.surface[-1]
    a.compact()
    assert "waived_for_gold" in a.search("aived_for_gol")
    assert "waived_for_gold" in a.read(seq=seq)
    assert "QUJD" not in a.read(seq=seq)
