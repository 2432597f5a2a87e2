"""The overview, the list and a session's page, as a user meets them."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from dsh_core import Message, Route, ToolSchema
from dsh_core.engine import Run
from dsh_core.runtime.host import Host
from dsh_core.storage.home import plugins_home
from dsh_core.testing.provider import Answer, ScriptedProvider
from dsh_core.testing.streams import reply_chunks

COMMAND = [sys.executable, "-m", "dsh_core"]
LOG = Path(__file__).parents[2] / "packages/dsh-core/tests/replay/logs/dsh-0.2.1rc2.jsonl"
FIRST_STORE = Path(__file__).parents[1] / "stores/0.1.0.sqlite3"
THOUGHT = "<think>Weighing it.</think>Done."
PRICES = {"models": [{"inputPrice": 3, "outputPrice": 15, "cacheReadPrice": 0.3}]}
MARCH_2025 = 1_741_953_600


@pytest.fixture
def host(dsh_home):
    with Host() as host:
        yield host


@contextmanager
def serving(*arguments):
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stdout if "token=" in line).split()[-1]
        finally:
            process.terminate()


@pytest.fixture
def url(dsh_home):
    with serving("panel", "--no-open", "--port", "0") as url:
        yield url


def save_replay(*arguments):
    command = [*COMMAND, "replay", "--save", "--json", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def transcript(path, task, time=None):
    messages = [{"role": "user", "content": task}, {"role": "assistant", "content": THOUGHT}]
    timed = [message | ({"time": time} if time else {}) for message in messages]
    path.write_text(json.dumps({"messages": timed, "tools": [{"name": "read"}]}), "utf-8")
    return path


def converse(host, id_, *tasks, reply=THOUGHT, cwd=None):
    run = Run(host, host.session(id_, cwd=cwd))
    for task in tasks:
        run.add(Message.of("user", task))
        step = run.step(Route("acme", "one"))
        for chunk in reply_chunks(reply):
            step.feed(chunk)
        step.finish()


def post(url, *texts, stream=False):
    """`texts` are the user's and the model's in turn. A failure is left to the panel to show."""
    roles = ("user", "assistant")
    messages = [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]
    body = json.dumps({"model": "one", "messages": messages, "stream": stream}).encode()
    request = Request(urljoin(url, "/v1/chat/completions"), body, {"User-Agent": "opencode/1.0"})
    with suppress(OSError, HTTPException), urlopen(request) as response:
        response.read()


def figure(page, name):
    return page.locator(f'[data-figure="{name}"] dd').first


def tab(page, name):
    return page.get_by_role("tab", name=name)


def settle(page):
    expect(page.locator("h1")).to_be_attached()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def test_the_overview_agrees_with_the_replays_and_shows_a_loss(page, url, host, tmp_path):
    host.settings.save("global", "core", PRICES)
    small = save_replay(transcript(tmp_path / "small.json", "Say hello.", MARCH_2025))
    page.goto(url)
    expect(figure(page, "moneyLost")).to_have_text(re.compile(r"^\$0\.00\d+$"))
    expect(page.locator("rect.loss")).to_have_count(1)

    example = save_replay("--example")
    repairs = sum(effect["kind"] == "repair" for effect in example["effects"])
    bills = [small["bill"], example["bill"]]
    saved = sum(b["withoutPlugins"]["dollars"] - b["withPlugins"]["dollars"] for b in bills)
    expect(figure(page, "moneySaved")).to_be_visible()
    assert float(figure(page, "moneySaved").inner_text()[1:]) == pytest.approx(saved, abs=0.005)
    expect(figure(page, "repairs")).to_have_text(str(repairs + 1))
    expect(figure(page, "compactions")).to_have_text("1")
    expect(page.get_by_role("region", name="Model").locator("tbody tr")).to_have_count(2)
    expect(page.locator(".store")).to_contain_text(re.compile(r"2 sessions take [\d.]+ MB"))
    expect(page.locator(".store")).to_contain_text("dsh-plugins prune")
    page.get_by_role("button", name="7 days").click()
    expect(figure(page, "repairs")).to_have_text(str(repairs))
    page.reload()
    expect(figure(page, "repairs")).to_have_text(str(repairs))
    page.get_by_role("link", name="transcript/made-up").click()
    expect(page.locator(".session-row")).to_have_count(1)
    page.get_by_role("button", name="transcript/made-up").click()
    expect(page.locator(".session-row")).to_have_count(2)
    listing = subprocess.check_output([*COMMAND, "sessions"], text=True).splitlines()
    assert [bool(re.search(r" -\$0\.\d+ ", line)) for line in listing] == [False, False, True]


def test_sessions_are_found_sorted_and_dated(page, url, host, tmp_path):
    page.goto(f"{url}#sessions")
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    converse(host, "live", "Port the parser.", "And its tests.", cwd=tmp_path / "compiler")
    rows = page.locator(".session-row")
    expect(rows).to_contain_text(["compiler"])  # It appears by itself.

    opening = "Implement the following plan, which the two of us agreed on in our last long talk: "
    save_replay(transcript(tmp_path / "spring.json", f"{opening}rename the cache.", MARCH_2025))
    save_replay(transcript(tmp_path / "undated.json", f"{opening}drop the queue."))
    expect(rows).to_contain_text(["drop the queue.", "Port the parser.", "rename the cache."])
    expect(rows.last).to_contain_text(re.compile(r"1 repair.*Mar 1\d, 2025"))
    expect(rows.first).not_to_contain_text(", 2000")
    for words, title in (
        ("cache PLAN", "rename"),
        ("compiler", "Port"),
        ("2025-03", "rename"),
        ("undated.json", "drop"),
        ("tests", "Port"),
    ):
        page.get_by_role("searchbox").fill(words)
        settle(page)
        expect(rows).to_have_text([re.compile(title)])
    page.get_by_role("searchbox").clear()
    page.get_by_label("Sort").select_option("size")
    expect(rows).to_have_count(3)
    expect(rows.first).to_contain_text("Port")


def test_back_and_reload_keep_the_view_and_the_keyboard_keeps_its_place(page, url, host):
    for number in range(60):
        converse(host, f"s{number}", f"Task number {number}.")
    page.goto(f"{url}#sessions")
    expect(page).to_have_title("Sessions · dsh-plugins")
    page.get_by_role("searchbox").fill("task")
    expect(page.get_by_text("60 steps")).to_be_visible()
    expect(page.locator(".session-row")).to_have_count(50)
    row = page.locator(".session-row", has_text="Task number 15.")
    row.focus()
    scroll = page.evaluate("scrollY")
    assert scroll > 1000
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Task number 15.")).to_be_focused()
    expect(page).to_have_title("Task number 15. · dsh-plugins")
    tab(page, "Timeline").click()
    page.reload()
    expect(tab(page, "Timeline")).to_have_attribute("aria-selected", "true")
    page.evaluate("history.go(-2)")
    expect(row).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("task")
    assert page.evaluate("scrollY") == pytest.approx(scroll, abs=2)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".session-row")).to_have_count(10)


def test_new_activity_appears_in_place(page, url, host):
    converse(host, "live", *(f"Question {number}." for number in range(30)))
    page.goto(f"{url}#session=live")
    expect(page.locator(".message").last).to_contain_text("Done.")
    converse(host, "live", "One more question.")
    expect(page.get_by_text("One more question.")).to_be_attached()

    tab(page, "Search").click()
    page.get_by_role("searchbox").fill("question")
    expect(page.get_by_text("31 matches")).to_be_visible()
    tab(page, "Timeline").click()
    page.get_by_role("button", name="Repair").click()
    page.get_by_role("searchbox").fill("weighing")
    settle(page)
    opened = page.locator(".report", has_text="Step 8")
    opened.locator(".what").click()
    top = opened.bounding_box()["y"]
    converse(host, "live", "The last question.")
    expect(page.locator(".report")).to_have_count(32)
    expect(opened.locator("del")).to_be_visible()
    assert opened.bounding_box()["y"] == pytest.approx(top, abs=2)
    expect(page.get_by_role("searchbox")).to_have_value("weighing")
    tab(page, "Search").click()
    expect(page.get_by_text("32 matches")).to_be_visible()


def test_a_long_conversation_is_read_a_page_at_a_time(page, url, host):
    long = "word " * 1000 + "and the end."
    converse(host, "long", long, *(f"Question {number}." for number in range(2, 61)), reply="Yes.")
    page.goto(f"{url}#session=long")
    place = page.locator(".pager").first
    expect(place).to_contain_text("71–120 of 120")
    place.get_by_role("button", name="First").click()
    page.reload()
    expect(place).to_contain_text("1–50 of 120")
    expect(page.locator(".message")).to_have_count(50)
    expect(page.locator(".prose").first).not_to_contain_text("the end")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".prose").first).to_have_text(long)
    page.get_by_role("group", name="Context size").press("Enter")
    expect(page.locator("li[aria-current]")).to_contain_text("Question 60.")


def test_hits_and_archived_texts_open_whole_in_the_conversation(page, url, tmp_path):
    saved = tmp_path / "page.html"
    folder = "longtask-guard.archiveDir=archive"
    session = save_replay("--example", "--html", saved, "--set", folder)["session"]
    archives = list(tmp_path.rglob("archive/*.txt"))
    assert archives
    for archive in archives:
        archive.unlink()
    target = page.locator("li[aria-current]")
    for address in (f"{url}#session={session}", saved.as_uri()):
        page.goto(address)
        tab(page, "Search").click()
        page.get_by_role("searchbox").fill("roundingerror OFF")
        settle(page)
        page.locator(".hit", has_text="logs/export.log").click()
        expect(target).to_contain_text("compacted")
        expect(target.locator("pre")).to_contain_text("invoice 00450")
        expect(target.locator("mark").first).to_be_in_viewport()
        target.get_by_role("button", name="As sent").click()
        expect(target.locator("pre")).not_to_contain_text("invoice 00450")
        expect(target.locator("pre")).to_contain_text("longtask_read")

        tab(page, "Timeline").click()
        page.get_by_role("link", name="Originals").last.click()
        page.get_by_role("searchbox").fill("invoices.csv")
        expect(page.locator(".kept")).to_have_text([re.compile("Step 2.*read.*data/invoices.csv")])
        page.locator(".kept").click()
        expect(target.locator("pre")).to_contain_text("00901,JPY")
        expect(page.get_by_role("alert")).to_have_count(0)


def test_findings_belong_to_the_run_that_made_them(page, url, host):
    def check(report):
        tab(page, "Findings").click()
        texts = [finding["text"] for finding in report["findings"]]
        expect(page.locator(".finding p")).to_have_text(texts)
        expect(page.locator(".bill")).to_contain_text(report["bill"]["verdict"])

    first = save_replay("--example")
    given = save_replay("--example", "--set", "thinking-guard.reportOnly=true")
    for plugin in ("longtask-guard", "thinking-guard"):
        host.settings.save("global", plugin, {"enabled": False})
    page.goto(url)
    for report in (given, first):
        page.evaluate("id => location.hash = `session=${id}`", report["session"])
        expect(page.locator(".session-head code")).to_have_text(report["session"])
        check(report)
    again = save_replay("--example")
    assert again["session"] == first["session"]
    assert again["findings"] != first["findings"]
    check(again)


def test_a_replayed_subagent_leads_to_its_parent_once_that_is_saved(page, url, tmp_path):
    header, *events = LOG.read_text("utf-8").splitlines()
    own = json.loads(header) | {"id": "child", "parentSession": "kettle", "origin": "subagent"}
    (log := tmp_path / "child.jsonl").write_text("\n".join([json.dumps(own), *events]), "utf-8")
    page.goto(f"{url}#session={save_replay(log)['session']}")
    expect(page.get_by_text("The parent session is not saved.")).to_be_visible()
    parent = save_replay(LOG)["session"]
    page.get_by_role("link", name="Parent session").click()
    expect(page.locator(".session-head code")).to_have_text(parent)
    tab(page, "Timeline").click()
    page.get_by_role("button", name="Failure").click()  # DSH's log has two.
    expect(page.locator(".report")).to_contain_text(["before message_stop", "overloaded"])


@pytest.mark.parametrize(
    ("failing", "words"),
    [
        (Answer(status=500), "HTTP 500"),
        (Answer(["Half of a reply"], stop_after=2, ending="drop"), "broke off"),
    ],
)
def test_a_failure_behind_the_gateway_stays_in_one_conversation(page, dsh_home, failing, words):
    first = (
        "An answer that is long enough to be nobody's greeting, and so is evidence of a session."
    )
    with (
        ScriptedProvider([failing, first, failing, "Third answer."]) as model,
        serving("serve", "--upstream", model.url, "--port", "0") as url,
    ):
        post(url, "Hello.", stream=True)
        page.goto(f"{url}#sessions")
        page.locator(".session-row", has_text="1 problem").click()
        failures = page.locator(".report", has_text=words)
        expect(failures).to_have_count(1)
        post(url, "Hello. Anyone there?")
        post(url, "Hello. Anyone there?", first, "This fails.", stream=True)
        post(url, "Hello. Anyone there?", first, "Something else.")
        expect(page.get_by_text("Third answer.")).to_be_attached()
        expect(failures).to_have_count(2)
        expect(figure(page, "troubles")).to_have_text("2")
        failures.last.get_by_role("link", name="on another branch").click()
        expect(page.locator(".prose").last).to_have_text("This fails.")
        page.get_by_role("link", name="Sessions").click()
        expect(page.locator(".session-row")).to_have_text([re.compile("opencode.*2 problems")])
        page.get_by_text("3 branches").click()
        expect(page.locator(".branch")).to_contain_text(
            ["Something else.", "This fails.", "Hello."]
        )


def test_a_short_request_costs_a_small_amount_that_is_explained(page, host):
    host.settings.save("global", "core", PRICES)
    with (
        ScriptedProvider(["Hi."]) as model,
        serving("serve", "--upstream", model.url, "--port", "0") as url,
    ):
        tools = [{"type": "function", "function": {"name": "read", "parameters": {}}}]
        body = {"model": "one", "messages": [{"role": "user", "content": "Hi."}], "tools": tools}
        urlopen(urljoin(url, "/v1/chat/completions"), json.dumps(body).encode()).close()
        page.goto(f"{url}#sessions")
        page.locator(".session-row").click()
        expect(figure(page, "moneyLost")).to_have_text(re.compile(r"^\$0\.00\d+$"))
        expect(page.locator(".bill")).to_contain_text("the plugins' tools and messages came to")
        assert not re.search(r"\d{3}(\.\d)?%", page.locator("main").inner_text())


def test_a_restart_shows_a_banner_and_then_the_page_and_its_bookmark_work(page, host):
    converse(host, "live", "Before.")
    with serving("panel", "--no-open") as url:
        page.goto(f"{url}#session=live")
        expect(page.locator(".message")).to_have_count(2)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    tab(page, "Findings").click()  # This load fails too.
    converse(host, "live", "After.")
    with serving("panel", "--no-open") as later:
        assert later != url
        assert urlsplit(later).port == urlsplit(url).port
        expect(page.locator(".finding").first).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
        page.reload()
        expect(page.locator(".figures")).to_contain_text("in 2 steps")
        page.goto(url.partition("?")[0])
        expect(page.locator("p")).to_contain_text(["no valid token", "没有有效的令牌"])


def test_a_page_of_the_gateway_outlives_its_restart(page, dsh_home):
    with ScriptedProvider(["First answer.", "Second answer."]) as model:
        command = ("serve", "--upstream", model.url, "--port")
        with serving(*command, "0") as url:
            post(url, "Before.")
            page.goto(f"{url}#sessions")
            expect(page.locator(".session-row")).to_have_count(1)
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        with serving(*command, str(urlsplit(url).port)):
            post(url, "After.")
            expect(page.locator(".session-row")).to_contain_text(["After.", "Before."])
            expect(page.get_by_role("alert")).to_have_count(0)


def test_a_recording_saved_with_two_settings_is_one_row_and_counts_once(page, url, host, tmp_path):
    host.settings.save("global", "core", PRICES)
    recording = transcript(tmp_path / "chat.json", "Say hello.", MARCH_2025)
    save_replay(recording, "--set", "thinking-guard.letmeRewrite=true")
    save_replay(recording)
    page.goto(url)
    expect(figure(page, "repairs")).to_have_text("1")
    page.get_by_role("link", name="Sessions").click()
    page.get_by_text("2 branches").click()
    expect(page.locator(".session-row")).to_have_count(1)
    expect(page.locator(".branch").last).to_contain_text("not in the totals")
    listing = subprocess.check_output([*COMMAND, "sessions"], text=True).splitlines()
    assert ["(-$" in line for line in listing] == [False, False, True]


def test_markup_in_a_sessions_facts_in_a_search_and_in_the_address_is_text(page, url, host):
    markup = "<img src=x onerror=alert(1)>&q=#"
    host.session(markup, cwd=f"/{markup}").describe(agent=markup, name=markup)
    converse(host, markup, markup)
    page.goto(url)
    page.get_by_role("link", name=markup).click()
    page.get_by_role("searchbox").fill(markup)
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value(markup)
    page.locator(".session-row").click()
    expect(page.locator(".session-head code")).to_have_text(markup)
    tab(page, "Search").click()
    page.get_by_role("searchbox").fill(markup)
    expect(page.locator(".hit mark")).to_have_text(markup.split())
    assert page.locator("img").count() == 0


def test_a_withdrawn_message_keeps_its_place_and_loses_its_text(page, url, host):
    converse(host, "live", "My hunter2.")
    page.goto(f"{url}#session=live")
    expect(page.locator("h1")).to_have_text("My hunter2.")
    run = Run(host, host.session("live"))
    run.conversation.drop(list(run.history.surface), withdrawn=True)
    converse(host, "live", "Go on.", reply="Yes.")
    expect(page.locator("h1")).to_have_text("Go on.")
    expect(page.locator(".message", has_text="withdrawn")).to_have_count(2)
    expect(page.locator("main")).not_to_contain_text(re.compile("hunter2|Weighing"))


def test_a_store_of_the_first_release_shows_with_its_old_lines(page, dsh_home):
    home = plugins_home()
    home.mkdir(parents=True, exist_ok=True)
    shutil.copy(FIRST_STORE, home / "store.sqlite3")
    with serving("panel", "--no-open", "--port", "0") as url, Host() as host:
        page.goto(f"{url}#session=test&branch=test&tab=timeline&order=oldest")
        lines = [
            activity.text[:20] for activity in host.activities("test") if not activity.is_request
        ]
        expect(page.locator(".report .what")).to_contain_text(lines)
        tab(page, "Search").click()
        page.get_by_role("searchbox").fill("SHOP-7001")
        # Firefox types key by key, so the hits for a part of the query may still show.
        page.locator(".hit[href*=SHOP-7001]", has_text="Result").click()
        expect(page.locator("li[aria-current] pre")).to_contain_text("a quiet line")


def test_a_compactions_verdict_has_one_name(page, url):
    page.goto(f"{url}#session={save_replay('--example')['session']}&tab=compactions")
    expect(page.locator(".compaction .kind")).to_have_text(re.compile("^Admitted"))
    expect(page.locator(".compaction .toolbar")).not_to_contain_text("Repaired")
    expect(page.locator(".reasons li").first).to_have_text(re.compile(r"^[A-Z]\w* .*\.$"))


def test_restored_calls_are_counted_as_calls(page, url, host):
    def written(*paths):
        calls = ({"name": "read", "arguments": {"path": path}} for path in paths)
        return "\n".join(f"<tool_call>{json.dumps(one)}</tool_call>" for one in calls)

    run = Run(host, host.session("calls"))
    run.add(Message.of("user", "Read them."))
    for paths in ("ab", "c", "d"):
        step = run.step(Route("acme", "one"), [ToolSchema("read")])
        for chunk in reply_chunks(written(*paths)):
            step.feed(chunk)
        step.finish()
        for waiting in list(run.calls):
            run.add_result(waiting, "text")
    run.end()
    page.goto(f"{url}#session=calls&tab=timeline")
    expect(figure(page, "repairs")).to_have_text("4")
    expect(page.locator(".chip", has_text="Repair")).to_have_text("Repair4")


def test_what_was_recorded_in_english_is_read_in_chinese(page, url):
    page.goto(f"{url}#session={save_replay('--example')['session']}")
    page.get_by_role("button", name="中文").click()
    for name, lines in (
        ("时间线", '.report:has([data-kind="repair"], [data-kind="compaction"]) .what'),
        ("时间线", '.report:has([data-kind="archive"]) .what, .kind, .chip'),
        ("压缩", ".compaction p, .reasons li, .kind"),
        ("结论", ".finding h2"),
        ("搜索", ".tab-body .empty"),
        ("工具", ".tab-body .what"),
    ):
        tab(page, name).click()
        settle(page)
        texts = page.locator(lines).all_inner_texts()
        assert texts
        assert [text for text in texts if not re.search("[一-鿿]", text)] == []
