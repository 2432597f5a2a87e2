"""What DSH's page shows of the plugins is what applies. The tests share one DSH, which is slow."""

import os
import re
import signal
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dsh_core import Reasoning
from dsh_core.model.events import Activity
from dsh_core.runtime.host import Host
from dsh_core.testing import call
from dsh_core.testing.dsh import StockDsh
from dsh_core.testing.provider import Answer, ScriptedProvider

pytestmark = pytest.mark.timeout(400)
RULES = 5
"""How many are on by default."""
MEND_PICKER = {"id": "mend-picker", "name": str(Path(__file__).with_name("mend_picker.mjs"))}
# It tells the test which process to end.
WITNESS = """
import os, pathlib
from dsh_core import hookimpl

pathlib.Path(os.environ["DSH_HOME"], "python.pid").write_text(str(os.getpid()))

@hookimpl
def agent_pre_step():
    pass
"""
QUICK_RETRIES = {"mode": "normal", "maxRetries": 2, "backoff": {"initialDelayMs": 10}}
UNREPAIRED = "Python stopped, so the reply in step {} was not repaired"


def as_text(*names):
    markup = '<tool_call>\n{"name": "read", "arguments": {"file_path": "%s"}}\n</tool_call>'
    return "\n".join(markup % name for name in names)


class Web(StockDsh):
    """Serves the web profile, with a second provider, `acme`."""

    def __init__(self, root, model, script):
        acme = {
            "api": "anthropic-messages",
            "baseURL": model.url,
            "apiKeyEnv": "DEEPSEEK_API_KEY",
            "models": [{"id": "acme-one", "contextWindow": 200_000, "maxTokens": 4000}],
        }
        patches = [
            {"insert": [MEND_PICKER]},
            {"id": "llm-pi-ai", "config": {"providers": {"acme": acme}}},
            {"id": "llm-deepseek", "config": {"retryPolicy": QUICK_RETRIES}},
        ]
        super().__init__(root, model, plugins={"witness": WITNESS}, patches=patches, timeout=3000)
        self.script, self.serving, self.is_new = script, ExitStack(), True
        self.link = self.home / "bridge" / "link.json"
        self.working_link = self.link.read_text()
        for name in "abcd":
            (self.cwd / name).write_text(name)

    def start(self):
        self.serving.close()
        self.url = self.serving.enter_context(self.web())

    def kill_python(self, for_good=False):
        if for_good:
            self.link.write_text('{"format": 1, "python": "/no/such/python"}')
        os.kill(int((self.dsh_home / "python.pid").read_text()), signal.SIGKILL)

    def mend_python(self):
        self.link.write_text(self.working_link)

    def saved(self):
        with Host({}, home=self.home) as host:
            return host.store.overrides.read(host.store.overrides.scopes())


@pytest.fixture(scope="module")
def dsh(tmp_path_factory):
    script = deque()

    def reply(request):
        answer = script.popleft() if script else "Done."
        return answer() if callable(answer) else answer

    with pytest.MonkeyPatch.context() as patch, ScriptedProvider(reply) as model:
        for name in [name for name in os.environ if name.startswith("DSH_")]:
            patch.delenv(name)
        dsh = Web(tmp_path_factory.mktemp("web"), model, script)
        with dsh.serving:
            dsh.start()
            yield dsh


@pytest.fixture
def host(dsh):
    with Host(home=dsh.home) as host:
        yield host


@pytest.fixture(autouse=True)
def new_session(page, dsh, host):
    page.goto(dsh.url)
    if dsh.is_new:
        dsh.is_new = False
        for name in ("Continue", "Choose workspace", "Edit path"):
            page.get_by_role("button", name=name).click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(str(dsh.cwd))
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Open", exact=True).click()
    begin_session(page)
    yield
    dsh.script.clear()
    dsh.mend_python()
    dsh.configure({})
    for scope in host.store.overrides.scopes():
        host.store.overrides.remove(scope)


def begin_session(page):
    expect(capsule(page)).to_be_visible()
    if page.get_by_role("treeitem", selected=True).inner_text().strip() != "New Session":
        page.get_by_role("button", name="New session").first.click()
    expect(page.get_by_role("treeitem", selected=True)).to_have_text("New Session")
    expect(page.locator("[data-turn-tail]")).to_have_count(0)
    expect(capsule(page)).to_have_text(re.compile(r"Rules\d"))


def send(page, text):
    composer = page.locator("[contenteditable=true]")
    composer.fill(text)
    composer.press("Enter")


def turn(page, dsh, text, *replies):
    """Returns what stands under the turn."""
    tails = page.locator("[data-turn-tail]")
    count = tails.count()
    dsh.script.extend(replies)
    send(page, text)
    expect(tails).to_have_count(count + 1)
    return tails.nth(count)


def capsule(page):
    return page.locator(".dsh-plugins-capsule")


def field(place, name):
    return place.locator(f'[data-name="{name}"]')


def popover(page):
    return page.locator(".dsh-plugins-popover")


def pick_model(page, name):
    page.get_by_role("button", name="Select model").click()
    page.get_by_role("menuitem", name="Model").click()
    page.get_by_role("menuitemradio", name=name).first.click()


def speak_chinese(page):
    """As DSH does when its language is changed."""
    page.evaluate("document.documentElement.lang = 'zh-CN'")


def test_a_turn_that_lost_python_says_so_and_no_other_does(page, dsh, host):
    def kill_and_answer():
        dsh.kill_python()
        return Answer([as_text("a")], wait=0.5)

    turn(page, dsh, "An idle session.", "Idle.")
    idle = host.store.sessions.recent()[0][0].header.id
    begin_session(page)
    earlier = turn(page, dsh, "First.", "Fine.")
    touched = turn(page, dsh, "Read.", *[as_text("a")] * 5, kill_and_answer)
    expect(touched).to_contain_text(f"Plugins · {UNREPAIRED.format(6)}")
    expect(touched).to_contain_text("5 calls restored")
    expect(earlier).not_to_contain_text("Plugins")
    page.get_by_role("tab", name="Plugins").click()
    expect(page.locator('[data-view="session"]')).to_contain_text(UNREPAIRED.format(6))

    page.get_by_role("treeitem", name="Scripted session").nth(1).click()
    expect(page.get_by_text("Idle.", exact=True)).to_be_visible()
    again = turn(page, dsh, "Again.", as_text("a"), "Done.")
    expect(again).to_contain_text("Plugins · 1 call restored")
    assert [a.text for a in host.activities(idle) if a.kind == "warning"] == []


def test_while_python_is_down_the_page_says_so_and_then_recovers(page, dsh, host):
    repaired = turn(page, dsh, "Before the outage.", as_text("a"), "Fine.")
    expect(repaired).to_contain_text("1 call restored")
    dsh.kill_python(for_good=True)
    expect(capsule(page).get_by_role("img", name="not running")).to_be_visible()
    touched = turn(page, dsh, "Read.", call("read", file_path="a"), as_text("b"))
    line = "Python stopped, so the replies in steps 1 to 2 were not repaired"
    expect(touched).to_contain_text(line)
    expect(repaired).to_contain_text("1 call restored")

    dsh.start()
    page.goto(dsh.url)
    page.get_by_role("treeitem", name="Scripted session").first.click()
    expect(touched).to_contain_text(line)
    page.get_by_role("tab", name="Plugins").click()
    expect(page.get_by_role("alert")).to_contain_text("not running")
    dsh.mend_python()
    expect(page.locator('[data-view="session"]')).to_contain_text(line)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(capsule(page)).to_have_text(f"Rules{RULES}")
    page.get_by_role("tab", name="Chat").click()
    expect(repaired).to_contain_text("1 call restored")
    expect(touched.locator(".dsh-plugins-line")).to_have_text(f"Plugins · {line}")
    assert not list((dsh.home / "bridge" / "outages").iterdir())

    dsh.kill_python(for_good=True)  # This time the page has its scripts already.
    page.get_by_role("tab", name="Plugins").click()
    expect(page.get_by_role("alert").first).to_contain_text("not running")
    dsh.mend_python()
    expect(page.locator('[data-view="session"]')).to_contain_text(line)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_capsule_follows_the_composers_model(page, dsh, host):
    host.settings.save("provider:deepseek-official", "thinking-guard", {"dsmlSplit": False})
    switch = field(popover(page), "thinking-guard.dsmlSplit").get_by_role("switch")
    expect(capsule(page)).to_have_text(f"Rules{RULES - 1}")
    capsule(page).click()
    expect(switch).not_to_be_checked()
    page.keyboard.press("Escape")
    turn(page, dsh, "Read.", as_text("a"))
    expect(page.get_by_text("<tool_call>")).to_be_visible()

    pick_model(page, "acme-one")
    expect(capsule(page)).to_have_text(f"Rules{RULES}")
    capsule(page).click()
    expect(switch).to_be_checked()
    expect(popover(page)).to_contain_text("on acme/acme-one")
    page.keyboard.press("Escape")
    send(page, "/dsh-plugins dsmlSplit")
    expect(page.get_by_text("thinking-guard.dsmlSplit = true")).to_be_visible()
    expect(turn(page, dsh, "Again.", as_text("a"), "Read.")).to_contain_text("1 call restored")
    pick_model(page, "flash")
    expect(capsule(page)).to_have_text(f"Rules{RULES - 1}")


def test_a_branch_keeps_the_rule_and_the_lines_of_its_turns(page, dsh, host):
    first = turn(page, dsh, "Read.", as_text("a"), "Read it.")
    send(page, "/dsh-plugins dsmlSplit=off")
    expect(capsule(page)).to_have_text(f"Rules{RULES - 1}")
    second = turn(page, dsh, "More.", "No more.")
    second.get_by_role("button", name="Branch into").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("(1)")
    expect(first).to_contain_text("1 call restored")
    expect(capsule(page)).to_have_text(f"Rules{RULES - 1}")
    turn(page, dsh, "Again.", as_text("a"))
    expect(page.get_by_text("<tool_call>")).to_be_visible()
    page.get_by_role("tab", name="Plugins").click()
    expect(page.locator('[data-view="session"]')).to_contain_text("1 call restored")


def test_closing_the_dialog_saves_a_number_or_leaves_its_refusal(page, dsh):
    number = field(page, "longtask-guard.keepRecentMessages")

    def type_and_close(text):
        page.get_by_role("button", name="Account menu").click()
        page.get_by_role("menuitem", name="Settings").click()
        page.get_by_role("button", name="Session plugins").click()
        if text == "4o":
            page.get_by_role("region", name="longtask-guard").get_by_text("More settings").click()
        else:
            expect(number.get_by_role("textbox")).to_have_value("4o")
        number.get_by_role("textbox").fill(text)
        page.keyboard.press("Escape")
        expect(number).to_have_count(0)

    type_and_close("4o")
    expect(capsule(page).get_by_role("img", name="cannot be '4o'")).to_be_visible()
    capsule(page).click()
    expect(popover(page).get_by_role("alert")).to_contain_text("cannot be '4o'")
    page.keyboard.press("Escape")
    type_and_close("200,000")
    expect(capsule(page)).to_have_text(f"Rules{RULES}")
    assert dsh.saved() == {"global": {"longtask-guard": {"keep_recent_messages": 200_000}}}


def test_the_sessions_settings_follow_the_capsule(page, dsh):
    turn(page, dsh, "Hello.")
    page.get_by_role("tab", name="Plugins").click()
    tab = page.locator('[data-view="session"]')
    tab.get_by_role("tab", name="Settings").click()
    switch = field(tab, "thinking-guard.dsmlSplit").get_by_role("switch")
    expect(switch).to_be_checked()
    capsule(page).click()
    field(popover(page), "thinking-guard.dsmlSplit").get_by_role("switch").click()
    expect(switch).not_to_be_checked()


def test_the_capsule_shows_what_does_nothing(page, dsh, host):
    capsule(page).click()
    summaries = popover(page).get_by_role("region", name="reasoning-summary")
    expect(summaries).to_contain_text("Does nothing yet: “Models” is empty.")
    summaries.get_by_label("acme-one").click()
    expect(summaries).to_contain_text("Does nothing here: deepseek-official/")
    summaries.get_by_role("group", name="deepseek-official").get_by_label("flash").first.click()
    expect(summaries).not_to_contain_text("Does nothing")

    popover(page).get_by_role("region", name="longtask-guard").get_by_text("More settings").click()
    length = field(page, "longtask-guard.summaryExcerptChars").get_by_role("textbox")
    expect(length).to_be_enabled()
    field(page, "longtask-guard.captureReasoning").get_by_role("switch").click()
    expect(length).to_be_disabled()


def test_reasoning_that_a_failed_turn_leaves_can_be_read_in_the_chat(page, dsh):
    thought = "The fault is in the rounding of totals. " * 3
    dropped = Answer([Reasoning(thought + "More.")], cut=40, stop_after=3, ending="drop")
    failed = turn(page, dsh, "Think.", *[dropped] * 3)
    expect(failed).to_contain_text("reasoning rescued")
    expect(failed.locator(".dsh-plugins-text")).to_contain_text(thought.strip())


def test_the_line_adds_up_calls_names_a_wrong_key_and_follows_the_language(page, dsh):
    dsh.configure({"longtask-guard": {"keepRecentMessages": "many"}})
    tail = turn(page, dsh, "Read.", as_text("a", "b"), as_text("c"), as_text("d"), "Done.")
    expect(tail).to_contain_text(
        "settings.yaml: longtask-guard.keepRecentMessages cannot be 'many'; "
        "expected a whole number · 4 calls restored"
    )
    speak_chinese(page)
    expect(tail).to_contain_text(
        "keepRecentMessages 不能是 'many'；应为：整数 · 还原了 4 个工具调用"
    )


def test_lines_that_were_stored_as_text_still_show(page, dsh, host):
    """The first release stored no phrases and no counts."""
    tail = turn(page, dsh, "Hello.")
    session = host.find_session(host.store.sessions.recent()[0][0].header.id)
    for text in ("2 calls restored", "1 call restored"):
        session.add_activity(Activity("thinking-guard", "repair", text, {}, 0, 0, turn=1, step=1))
    session.save()
    speak_chinese(page)
    expect(tail).to_contain_text("插件 · 2 calls restored · 1 call restored")


def test_the_command_answers_before_the_first_message_and_in_full(page, dsh):
    answer = page.locator(".dsh-plugins-text").last
    for typed, expected in [
        ("dsmlSplit=flase", "thinking-guard.dsmlSplit cannot be 'flase'; expected true or false"),
        ("thinking-guard letmeRewrite=true", "thinking-guard.letmeRewrite = true"),
        ("thinking-guard=false", "thinking-guard.enabled = false"),
        ("letmeRewrit=true", "did you mean thinking-guard.letmeRewrite?"),
        ("help", "/dsh-plugins reset [PLUGIN] [KEY]"),
        ('archiveDir="my dir"', 'longtask-guard.archiveDir = "my dir"'),
        ("reset all", f"Reset. Rules active in this session: {RULES}"),
    ]:
        send(page, f"/dsh-plugins {typed}")
        expect(answer).to_contain_text(expected)
    assert dsh.saved() == {}

    turn(page, dsh, "Hello.")
    speak_chinese(page)
    expect(capsule(page)).to_have_text(f"规则{RULES}")
    send(page, f"/dsh-plugins keepRecentMessages={'４o' * 30}")
    expect(answer).to_contain_text("应为：整数")
    assert answer.evaluate("box => box.scrollWidth <= box.clientWidth")
    send(page, "/dsh-plugins keepRecentMessages＝４０")
    expect(answer).to_have_text("longtask-guard.keepRecentMessages = 40  (本会话)")
