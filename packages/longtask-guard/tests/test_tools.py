import re
import shutil

import pytest

from dsh_core import InputError, Reasoning, Route
from dsh_longtask_guard.original import ORIGINAL
from dsh_longtask_guard.settings import GuardSettings


def archived(eager, *texts):
    t = eager()
    for text in (*texts, "last"):
        t.read(text=text)
    return t, t.ids()


def test_pages_of_one_long_line_add_up_to_the_text(eager):
    text = "".join(f"{n}字" for n in range(12000))
    t, (stub_id,) = archived(eager, text)
    pages, offset = [], 0
    while offset is not None:
        heading, page = t.run.tool("longtask_read", id=stub_id, offset=offset).split("\n", 1)
        pages.append(page)
        offset = (more := re.search(r"offset=(\d+)", heading)) and int(more[1])
    assert "".join(pages) == text
    assert max(map(len, pages)) == 12_000
    assert "0-40000 of" in t.run.tool("longtask_read", id=stub_id, limit=10**30)
    assert "past the end" in t.run.tool("longtask_read", id=stub_id, offset=10**30)


@pytest.mark.parametrize("query", ["shop-7001", "缓存", "a[0].b(", "ÉCHEC total"])
def test_search_is_literal_blind_to_case_and_says_where(eager, query):
    fact = "SHOP-7001 缓存 a[0].b( échec\n  total"
    t, (_, stub_id) = archived(eager, "filler " * 500, "x" * 900 + fact + "y" * 900)
    row = t.run.tool("longtask_read", query=query)
    assert "SHOP-7001 缓存" in row
    offset = int(re.match(rf"id={stub_id} offset=(\d+):\n", row)[1])
    assert fact in t.run.tool("longtask_read", id=stub_id, offset=offset, limit=300)


def test_many_matches_are_bounded_and_all_reachable(eager):
    t, (old, new) = archived(eager, "hit " + "." * 500, "hit 1\n" * 70)
    rows = re.findall(r"^id=.*", t.run.tool("longtask_read", query="hit"), re.MULTILINE)
    assert [row[3:11] for row in rows] == [new] * 4 + [old]
    assert "more matches" in rows[3]
    pages = [t.run.tool("longtask_read", query="hit", id=new, offset=n) for n in (0, 30, 60, 90)]
    assert [page.count("id=") for page in pages] == [30, 30, 10, 0]
    assert pages[0].endswith("offset=30]")


def test_a_match_comes_as_whole_lines_that_an_edit_can_use(eager):
    lines = [f"\t  if x == {n}:  " for n in range(100)]
    t, _ = archived(eager, "\n".join(lines))
    found = t.run.tool("longtask_read", query="x == 50").split("\n")[1:]
    start = lines.index(found[0])
    assert found == lines[start : start + len(found)]
    assert lines[50] in found


def test_a_word_is_found_through_its_colours(eager):
    t, (stub_id,) = archived(eager, "load_\x1b[31mrows\x1b[0m_now\n" + "." * 500)
    assert stub_id in t.run.tool("longtask_read", query="load_rows_now")


def test_no_arguments_list_the_archive(eager):
    assert "Nothing has been archived" in eager().run.tool("longtask_read")
    t, ids = archived(eager, "a" * 500, "b" * 500)
    assert re.findall(r"id=(\w+) \(500 chars\)", t.run.tool("longtask_read")) == ids[::-1]


def test_an_id_of_digits_may_come_as_a_number(eager):
    t, ids = archived(eager, *(f"{n} " * 200 for n in range(60)))
    number = next(int(i) for i in ids if i.isdigit() and i[0] != "0")
    assert t.run.tool("longtask_read", id=number).startswith(f"[id={number},")


def test_texts_outlive_a_git_clean(eager):
    t, (stub_id,) = archived(eager, "needle " * 100)
    t.run.step(Reasoning("thought " * 100))
    t.run.compact("Summary.")
    shutil.rmtree(t.run.cwd / ".dsh-task")
    t.run.restart()
    assert t.run.tool("longtask_read", id=stub_id).endswith("needle " * 100)
    assert t.run.tool("longtask_reasoning", action="read").endswith("thought " * 100)


def test_no_tool_opens_a_path_that_it_is_given(eager):
    t, _ = archived(eager, "a" * 500)
    t.run.step(Reasoning("thought " * 100))
    for folder in (".", ".dsh-task/archive", ".dsh-task/reasoning"):
        secret = t.run.cwd / folder / "other.md"
        secret.write_text("private")
        for name in (str(secret), "other.md", "../other.md", "../../other.md", "\0"):
            assert t.run.session.call_tool("longtask_read", {"id": name}).is_error
            assert t.run.session.call_tool("longtask_reasoning", {"file": name}).is_error
    assert "No match" in t.run.tool("longtask_read", query="private")


def test_reasoning_is_listed_newest_first_and_read_in_pages(task):
    t = task()
    assert "No reasoning" in t.run.tool("longtask_reasoning")
    for turn in range(1, 11):
        t.run.step(Reasoning(f"{turn} " * 6999 + "OK"), cut=None)
        t.run.user("More.")
    names = [row.split()[0] for row in t.run.tool("longtask_reasoning", action="list").splitlines()]
    assert [name.split("-")[1] for name in names] == [str(n) for n in range(10, 0, -1)]
    path = t.run.cwd / ".dsh-task" / "reasoning" / names[-1]
    for file in (names[-1], str(path)):
        page = t.run.tool("longtask_reasoning", action="read", file=file, offset=12_000)
        assert page.endswith("12000-14000 of 14000]\n" + "1 " * 999 + "OK")


def test_a_handoff_is_a_titled_file_that_never_replaces_another(task):
    t = task()
    answer = t.run.tool("longtask_handoff", summary="Next: {tests}.", title="../Parser\nwork")
    t.run.tool("longtask_handoff", summary="Same second.")
    files = {file.read_text(): file for file in t.files("")}
    first = files["# ../Parser work\n\n2027-01-15T08-00-00Z\n\nNext: {tests}.\n"]
    assert len(files) == 2
    assert first.name.startswith("handoff-2027-01-15T08-00-00Z-")
    assert str(first) in answer
    assert "Next: {tests}." in t.run.tool("longtask_read", id=answer[-10:-2])


def test_a_handoff_that_cannot_be_written_is_an_error(task):
    t = task()
    t.run.cwd.rmdir()
    result = t.run.session.call_tool("longtask_handoff", {"summary": "x"})
    assert result.is_error
    assert "not saved" in result.text


def test_a_manual_batch_ignores_the_threshold_and_force_the_cooldown(task):
    t = task()
    t.read(13)
    assert "next step" in t.run.tool("longtask_externalize")
    t.run.restart()
    assert len(t.stubs()) == 3
    t.read(2)
    assert "Once 20 messages" in t.run.tool("longtask_externalize")
    assert len(t.stubs()) == 3
    t.run.tool("longtask_externalize", force=True)
    assert len(t.stubs()) == 5
    t.read(15)
    assert len(t.stubs()) == 5
    assert "next step" in t.run.tool("longtask_externalize")


def test_a_manual_batch_respects_signatures(task):
    t = task()
    t.run.route = Route("anthropic", "claude-opus-5-5")
    t.read(13, before=[Reasoning("hm", replay={"signature": "s"})])
    t.run.tool("longtask_externalize", force=True)
    assert not t.stubs()
    assert "signed thinking" in t.run.tool("longtask_externalize")


@pytest.mark.parametrize("restarts", [False, True])
def test_the_figures_agree_with_the_requests_that_were_sent(task, restarts):
    t = task()
    for _ in range(9):
        t.read(5, 9000)
        if restarts:
            t.run.restart()

    history = t.run.session.history.messages
    sent = sum(message.size for r in t.requests for message in r.messages)
    whole = sum(message.size for r in t.requests for message in history[: len(r.messages)])
    data = t.finding().data
    assert data["savedTokens"] == pytest.approx((whole - sent) / 3.5, rel=0.001)
    assert data["cacheBreaks"] == data["batches"] == len(t.breaks()) > 0
    assert f"save an estimated {1 - data['netCost']:.1%}" in t.run.tool("longtask_status")


def test_a_compaction_is_not_our_cache_break(task):
    t = task()
    t.read(3)
    t.run.compact("Summary.", keep=2)
    t.read()
    assert t.breaks()
    assert t.finding().data["cacheBreaks"] == 0


def test_status_gives_settings_folders_and_the_last_events(eager):
    t = eager()
    t.read(3)
    t.run.step(Reasoning("x" * 500))
    t.run.restart()
    status = t.run.tool("longtask_status")
    assert "keepRecentMessages: 2\n" in status
    assert f"archiveDir: {t.run.cwd / '.dsh-task' / 'archive'}\n" in status
    assert re.search(r"Last batch: 2027-01-15\S+; messages: 1\n", status)
    assert "rescued: 1" in status
    assert f"Last rescue: {t.files('reasoning')[0]}" in status


def test_review_suggests_the_defaults_where_raised_limits_saved_little(task):
    for raised, suggested in (({}, {}), ({"externalizeAtChars": 600_000}, [100_000])):
        t = task(**raised)
        t.read(25, 9000)
        assert t.finding().suggest == dict(zip(raised, suggested, strict=True))


@pytest.mark.parametrize(
    "wrong", [{"keepRecentMessages": -1}, {"archiveDir": ""}, {"cachedPrice": 2}]
)
def test_settings_are_checked(task, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        task(**wrong)


def test_every_setting_of_the_original_exists_and_is_read_from_its_state_file():
    fields = {name.replace("_", "") for name in GuardSettings.model_fields}
    assert {key.lower() for key in ORIGINAL.defaults} <= fields
    saved = {"keepRecentMessages": 8, "cooldownMessages": 5, "stats": {}, "lastArchiveAt": 1}
    read = ORIGINAL.read_state_file
    assert read(saved) == {"global": {"keepRecentMessages": 8, "cooldownMessages": 5}}
    assert read(saved | {"externalizeAtChars": 30_000}) == {"global": {"cooldownMessages": 5}}
