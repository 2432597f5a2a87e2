"""The panel inside stock DSH's web profile, in Chromium. DSH starts once, as it is slow to."""

import os
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dsh_core.runtime.host import Host
from dsh_core.testing.dsh import MODEL, StockDsh
from dsh_core.testing.provider import ScriptedProvider

ATTACK = "<script>alert(1)</script>"
LEAK = f"<think>Weighing it.</think>Done. {ATTACK}"
RULES = 5
"""How many are on by default."""
MEND_PICKER = {"id": "mend-picker", "name": str(Path(__file__).with_name("mend_picker.mjs"))}
# A third party's plugin, with no interface code. It also tells the test which process to end.
THIRD_PARTY = """
import os, pathlib
from dsh_core import PluginSpec, Settings, hookimpl

class Options(Settings):
    greeting: str = "hello"

@hookimpl
def plugin_spec():
    pathlib.Path(os.environ["DSH_HOME"], "python.pid").write_text(str(os.getpid()))
    return PluginSpec(settings=Options)
"""


@pytest.fixture
def dsh(tmp_path, dsh_home):
    options = {"plugins": {"third": THIRD_PARTY}, "patches": [{"insert": [MEND_PICKER]}]}
    with ScriptedProvider(lambda _: LEAK) as model, StockDsh(tmp_path, model, **options) as dsh:
        dsh.timeout = 400
        yield dsh


@pytest.mark.timeout(400)
def test_the_panel_in_dsh(page, dsh):
    with dsh.web() as url, Host(home=dsh.home) as host:
        base = url.partition("/?")[0]
        check_refusals(page, base, {}, 401)
        sign_in(page, url, dsh.cwd)
        check_refusals(page, base, {"Origin": "http://evil.example"}, 403)
        check_a_rule_for_one_session(page, host, base)
        check_the_sessions_tab(page)
        check_the_command(page)
        check_the_settings_pages(page, host)
        check_python_going_down(page, dsh)
        check_a_fault_in_our_script(page)


def check_refusals(page, base, headers, status):
    for method, path in [
        ("GET", "/dsh-plugins/panel.js"),
        ("GET", "/dsh-plugins/api/sessions"),
        ("PUT", "/dsh-plugins/api/settings"),
    ]:
        assert page.request.fetch(base + path, method=method, headers=headers).status == status


def sign_in(page, url, workspace):
    page.goto(url)
    for name in ("Continue", "Choose workspace", "Edit path"):
        page.get_by_role("button", name=name).click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(str(workspace))
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Open", exact=True).click()


def send(page, text):
    composer = page.get_by_role("textbox", name="/ commands")
    composer.fill(text)
    composer.press("Enter")


def capsule(page):
    return page.locator(".dsh-plugins-capsule")


def check_a_rule_for_one_session(page, host, base):
    expect(capsule(page)).to_have_text(f"Rules{RULES}")
    capsule(page).click()
    page.locator('[data-name="thinking-guard.wrapThinking"]').get_by_text("Off").last.click()
    expect(capsule(page)).to_have_text(f"Rules{RULES - 1}")
    page.keyboard.press("Escape")
    send(page, "First.")
    expect(page.get_by_text(LEAK, exact=True)).to_be_visible()
    expect(page.locator("[data-turn-tail]")).to_have_count(1)
    expect(page.locator(".dsh-plugins-line")).to_have_count(0)

    [(first, _)] = host.store.sessions.recent()
    state = f"{base}/dsh-thinking-guard/state?sessionId={first.header.id}"
    assert page.request.get(state).json()["rules"]["wrapThinking"] is False
    assert page.request.get(state, headers={"Origin": "http://evil.example"}).status == 403
    assert page.evaluate("u => fetch(u, {credentials: 'omit'}).then(r => r.status)", state) == 401

    page.get_by_role("button", name="New session").first.click()
    expect(capsule(page)).to_have_text(f"Rules{RULES}")
    send(page, "Second.")
    expect(page.get_by_text(f"Done. {ATTACK}", exact=True)).to_be_visible()
    expect(page.locator(".dsh-plugins-line")).to_contain_text("moved to reasoning")


def check_the_sessions_tab(page):
    page.get_by_role("tab", name="Plugins").click()
    expect(page.locator(".side").last).to_contain_text(ATTACK)
    page.get_by_role("tab", name="Chat").click()


def check_the_command(page):
    send(page, "/dsh-plugins letmeRewrite=true")
    expect(page.get_by_text("thinking-guard.letmeRewrite = true")).to_be_visible()
    expect(capsule(page)).to_have_text(f"Rules{RULES + 1}")


def check_the_settings_pages(page, host):
    page.get_by_role("button", name="Account menu").click()
    page.get_by_role("menuitem", name="Settings").click()
    page.get_by_role("button", name="Session plugins").click()
    greeting = page.locator('[data-name="third.greeting"]')
    greeting.get_by_role("textbox").clear()
    greeting.get_by_role("textbox").press_sequentially("a/b @\n")
    routes = page.locator('[data-name="reasoning-summary.models"]')
    assert routes.get_by_role("checkbox").count() > 1  # Only one of them has been used.
    routes.get_by_label(MODEL, exact=True).click()
    expect(routes.locator(".origin")).to_have_text("saved for everyone")
    assert host.store.overrides.read(["global"])["global"]["third"] == {"greeting": "a/b @"}
    [route] = host.resolve().values["reasoning-summary"].models
    assert route.matches(host.store.sessions.routes()[0])

    page.get_by_role("button", name="Models", exact=True).click()
    pass_back = page.locator('[data-view="provider"] .field')
    pass_back.get_by_role("button", name="Off").click()
    expect(pass_back.locator(".origin")).to_have_text(f"provider {route.provider}")
    page.get_by_role("button", name="Close").click()


def check_python_going_down(page, dsh):
    (dsh.home / "bridge" / "link.json").write_text("{}")
    os.kill(int((dsh.dsh_home / "python.pid").read_text()), signal.SIGTERM)
    page.reload()
    expect(capsule(page).get_by_role("img", name="not running")).to_be_visible()
    capsule(page).click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("doctor")
    page.keyboard.press("Escape")
    send(page, "Third.")
    expect(page.get_by_text(LEAK, exact=True)).to_be_visible()


def check_a_fault_in_our_script(page):
    page.add_init_script("""
        const { replaceSync } = CSSStyleSheet.prototype
        CSSStyleSheet.prototype.replaceSync = function (text) {
            if (text.includes('dsh-plugins')) throw new Error('planted fault')
            return replaceSync.call(this, text)
        }""")
    with page.expect_console_message(lambda message: "planted fault" in message.text):
        page.reload()
    expect(page.get_by_text("Third.", exact=True)).to_be_visible()
    expect(capsule(page)).to_have_count(0)
