"""The Settings page of `dsh-plugins panel` in Chromium, while other processes change settings."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from dsh_core.runtime.host import Host

COMMAND = [sys.executable, "-m", "dsh_core"]
KEPT = "longtask-guard.keepRecentMessages"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    env = {name: value for name, value in os.environ.items() if not name.startswith("DSH_")}
    env |= {"DSH_HOME": str(home), "DSH_PLUGINS_HOME": str(home)}
    arguments = [*COMMAND, "panel", "--no-open", "--port", "0"]
    with subprocess.Popen(arguments, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), home
        finally:
            process.terminate()


@pytest.fixture(autouse=True)
def host(page, served, dsh_home):
    """Another process, with the page open."""
    url, home = served
    page.goto(f"{url}#settings")
    page.get_by_role("region", name="longtask-guard").get_by_text("More settings").click()
    with Host(home=home) as host:
        yield host
        for scope in host.store.overrides.scopes():
            host.store.overrides.remove(scope)


def field(page, name):
    return page.locator(f'[data-name="{name}"]')


def enter(page, name, text):
    field(page, name).get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")


def config_set(host, *assignments):
    host.settings.save_all("global", host.settings.parse(assignments))


def value(host, dotted, **scope):
    namespace, name = host.settings.locate(dotted)
    return getattr(host.resolve(**scope).values[namespace], name)


def status(page):
    return page.locator(".settings .status")


def keep_stale(page):
    """The page hears of no change elsewhere, as in the seconds between two of its looks."""
    page.route("**/api/badge*", lambda route: None)


def test_a_refusal_stays_until_it_is_corrected_or_dismissed(page, host):
    number = field(page, KEPT)
    switch = field(page, "thinking-guard.letmeRewrite").get_by_role("switch")
    number.get_by_role("textbox").fill("4o")
    switch.click()
    expect(switch).to_be_checked()
    expect(number.get_by_role("alert")).to_contain_text("cannot be '4o'; expected a whole number")
    expect(number.get_by_role("textbox")).to_have_value("4o")
    expect(status(page)).to_have_text("Not saved: 1")
    number.get_by_role("button", name="Dismiss").click()
    expect(number.get_by_role("textbox")).to_have_value("20")

    enter(page, KEPT, "-1")
    expect(number.get_by_role("alert")).to_be_visible()
    enter(page, KEPT, "200,000")
    expect(status(page)).to_have_text("Saved")
    expect(number.get_by_role("textbox")).to_have_value("200000")
    assert value(host, KEPT) == 200_000


def test_text_that_is_not_json_is_a_refusal_too(page):
    facts = field(page, "core.models")
    facts.get_by_role("textbox").fill("[{")
    field(page, "thinking-guard.letmeRewrite").get_by_role("switch").click()
    expect(field(page, "thinking-guard.letmeRewrite").get_by_role("switch")).to_be_checked()
    expect(facts.get_by_role("alert")).to_contain_text("not valid JSON")
    expect(facts.get_by_role("textbox")).to_have_value("[{")


def test_a_tick_on_a_stale_page_keeps_the_entries_added_elsewhere(page, host):
    keep_stale(page)
    models = "reasoning-summary.models"
    config_set(host, f"{models}=[{{provider: p, model: one}}, {{provider: p, model: two}}]")
    routes = field(page, models)
    routes.get_by_placeholder("provider").fill("p")
    routes.get_by_placeholder("model").fill("three")
    page.keyboard.press("Enter")
    expect(routes.get_by_role("checkbox", checked=True)).to_have_count(3)
    config_set(host, f"{models}=[{{provider: p, model: one}}, {{provider: p, model: four}}]")
    routes.get_by_label("p/one").click()
    expect(routes.get_by_role("checkbox")).to_have_count(1)
    assert [route.model for route in value(host, models)] == ["four"]


def test_a_value_changed_elsewhere_appears_and_is_not_overwritten_by_a_draft(page, host):
    box = field(page, KEPT).get_by_role("textbox")
    box.fill("7")
    config_set(host, f"{KEPT}=30", "thinking-guard.letmeRewrite=true")
    expect(field(page, "thinking-guard.letmeRewrite").get_by_role("switch")).to_be_checked()
    expect(box).to_have_value("7")
    page.keyboard.press("Enter")
    expect(field(page, KEPT).get_by_role("alert")).to_contain_text("changed elsewhere, to 30")
    assert value(host, KEPT) == 30
    page.keyboard.press("Enter")
    expect(status(page)).to_have_text("Saved")
    assert value(host, KEPT) == 7


def test_two_quick_changes_to_one_value_are_both_the_users_own(page, host):
    segments = field(page, "thinking-guard.wrapThinking").locator(".segments")
    segments.evaluate("group => { group.firstChild.click(); group.lastChild.click() }")
    expect(segments.get_by_role("button", name="On")).to_have_attribute("aria-pressed", "true")
    expect(status(page)).to_have_text("Saved")
    assert value(host, "thinking-guard.wrapThinking") is True


def test_a_provider_can_be_typed_and_a_reload_keeps_it(page, host):
    page.get_by_label("Applies to").select_option(label="Another provider…")
    page.keyboard.type("llm.example.com\n")
    expect(page.get_by_label("Applies to")).to_have_value("llm.example.com")
    page.reload()
    expect(page.get_by_label("Applies to")).to_have_value("llm.example.com")
    field(page, "thinking-guard.dsmlSplit").get_by_role("switch").click()
    expect(status(page)).to_have_text("Saved")
    assert value(host, "thinking-guard.dsmlSplit") is True
    assert value(host, "thinking-guard.dsmlSplit", provider="llm.example.com") is False


def test_reset_all_can_be_undone(page, host):
    config_set(host, f"{KEPT}=30", "reasoning-summary.models=[{provider: p, model: m}]")
    saved = host.store.overrides.read(["global"])
    page.get_by_role("button", name="Reset all").click()
    expect(field(page, KEPT).get_by_role("textbox")).to_have_value("20")
    assert host.store.overrides.scopes() == []
    page.get_by_role("button", name="Undo the reset").click()
    expect(field(page, KEPT).get_by_role("textbox")).to_have_value("30")
    assert host.store.overrides.read(["global"]) == saved


def test_a_folder_needs_a_name_and_an_emptied_box_unsets_it(page, host):
    name = "longtask-guard.archiveDir"
    enter(page, name, "   ")
    expect(field(page, name).get_by_role("alert")).to_contain_text("expected a folder's name")
    for typed, origin in (("my dir", "saved for everyone"), ("", "default")):
        enter(page, name, typed)
        expect(field(page, name).locator(".origin")).to_have_text(origin)
    assert value(host, name) is None


def test_in_chinese_refusals_are_chinese_and_full_width_digits_are_read(page, host):
    page.get_by_role("button", name="中文").first.click()
    page.get_by_role("region", name="longtask-guard").get_by_text("更多设置").click()
    enter(page, KEPT, "－１")
    expect(field(page, KEPT).get_by_role("alert")).to_contain_text(
        "不能是 '－１'；应为：不小于 0 的数"
    )
    enter(page, KEPT, "４０")
    expect(status(page)).to_have_text("已保存")
    assert value(host, KEPT) == 40


def test_the_form_tells_of_a_server_that_is_gone_and_recovers(page):
    page.route("**/api/**", lambda route: route.abort())
    expect(page.locator(".settings > .problem")).to_be_visible()
    page.unroute("**/api/**")
    expect(page.locator(".settings > .problem")).to_have_count(0)
