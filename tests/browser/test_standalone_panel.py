"""`dsh-plugins panel`, `serve` and `replay --html` in Chromium, with the real plugins."""

import json
import os
import subprocess
import sys
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from dsh_core import Route
from dsh_core.engine import Run
from dsh_core.model.messages import Message
from dsh_core.runtime.host import Host
from dsh_core.testing.provider import ScriptedProvider
from dsh_core.testing.streams import reply_chunks

ATTACK = "</script><script>alert(1)</script><img src=x onerror=alert(2)>"
LEAK = f"<think>Weighing it.</think>Done. {ATTACK}"
COMMAND = [sys.executable, "-m", "dsh_core"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    env = {name: value for name, value in os.environ.items() if not name.startswith("DSH_")}
    env |= {"DSH_HOME": str(home), "DSH_PLUGINS_HOME": str(home)}
    saving = ["replay", "--example", "--save", "--json"]
    example = json.loads(subprocess.check_output([*COMMAND, *saving], env=env))["session"]
    arguments = [*COMMAND, "panel", "--no-open"]
    with subprocess.Popen(arguments, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), home, example
        finally:
            process.terminate()


@pytest.fixture
def url(served):
    return served[0]


@pytest.fixture
def host(served, dsh_home):
    """An agent in another process than the panel's."""
    with Host(home=served[1]) as host:
        yield host
        for scope in host.store.overrides.scopes():
            host.store.overrides.remove(scope)


def reply_in(host, id_):
    run = Run(host, host.session(id_))
    run.add(Message.of("user", f"{id_} {ATTACK}"))
    step = run.step(Route("acme", "one"))
    for chunk in reply_chunks(LEAK):
        step.feed(chunk)
    step.finish()
    return step.reply.text


def field(page, name):
    return page.locator(f'[data-name="{name}"]')


def test_a_rule_switched_for_one_session_changes_only_its_replies(page, url, host):
    mended = f"Done. {ATTACK}"
    assert reply_in(host, "first") == reply_in(host, "second") == mended
    page.goto(f"{url}#sessions")
    page.get_by_role("searchbox").fill("FIRST")
    expect(page.locator(".session-row")).to_have_count(1)
    page.locator(".session-row").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"first {ATTACK}")
    expect(page.locator(".side").last).to_contain_text(ATTACK)
    expect(page.locator("del")).to_contain_text("<think>Weighing it.</think>")
    assert page.locator("main img, main script").count() == 0

    page.get_by_role("tab", name="Settings").click()
    rule = field(page, "thinking-guard.wrapThinking")
    rule.get_by_role("button", name="Off").click()
    expect(rule.locator(".origin")).to_have_text("this session")
    assert (reply_in(host, "first"), reply_in(host, "second")) == (LEAK, mended)

    rule.get_by_role("button", name="Reset").click()
    expect(rule.locator(".origin")).to_have_text("default")
    assert reply_in(host, "first") == mended
    expect(page.locator(".figures")).to_contain_text("in 3 steps")
    expect(page.locator(".bill")).to_contain_text("with them, and")


def test_a_session_is_saved_as_a_file_without_the_token(page, url, host):
    if page.context.browser.browser_type.name == "firefox":
        pytest.skip("Playwright is not told of this download by Firefox")
    reply_in(host, "saved")
    page.goto(f"{url}#session=saved")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as HTML").click()
    saved = download.value.path().read_text("utf-8")
    assert "Weighing it." in saved
    assert url.partition("=")[2] not in saved


def test_settings_by_keyboard(page, url, host):
    page.goto(f"{url}#settings")
    parent = field(page, "thinking-guard.letmeRewrite").get_by_role("switch")
    child = field(page, "thinking-guard.fillerStrip").get_by_role("switch")
    expect(child).to_be_disabled()
    parent.press("Space")
    expect(child).to_be_enabled()
    expect(parent).to_be_focused()

    number = field(page, "longtask-guard.keepRecentMessages")
    page.get_by_role("region", name="longtask-guard").get_by_text("More settings").press("Enter")
    number.get_by_role("textbox").fill("many")
    page.keyboard.press("Enter")
    expect(number.get_by_role("alert")).to_contain_text("cannot be 'many'")
    number.get_by_role("textbox").fill("7")
    parent.click(delay=200)  # The save on leaving the box must not swallow the click.
    expect(child).to_be_disabled()
    assert host.resolve().values["longtask-guard"].keep_recent_messages == 7


def test_routes_are_ticked_per_provider_and_unknown_ones_stand_apart(page, url, host):
    reply_in(host, "routes")
    gone = {"provider": "old", "model": "gone"}
    host.settings.save("global", "reasoning-summary", {"models": [gone]})
    page.goto(f"{url}#settings")
    page.get_by_label("Applies to").select_option("acme")
    expect(page.get_by_label("Applies to")).to_be_focused()
    routes = field(page, "reasoning-summary.models")
    expect(
        routes.get_by_role("group", name="not seen yet").get_by_label("old/gone")
    ).to_be_checked()
    routes.get_by_label("one", exact=True).click()
    routes.get_by_label("old/gone").click()
    expect(routes.get_by_label("old/gone")).to_have_count(0)
    expect(routes.locator(".origin")).to_have_text("provider acme")

    def ticked(**scope):
        return [route.model for route in host.resolve(**scope).values["reasoning-summary"].models]

    assert (ticked(provider="acme"), ticked()) == (["one"], ["gone"])


def test_the_example_sessions_views_fit_a_phone_in_both_languages(page, served):
    url, _, example = served
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{url}#session={example}")
    page.get_by_role("group", name="Context size").press("Home")
    expect(page.locator(".tip")).to_contain_text("Step 1With plugins")
    page.get_by_role("tab", name="Timeline").press("ArrowRight")
    expect(page.locator(".compaction pre")).to_contain_text("[sumidx]")
    page.keyboard.press("ArrowRight")
    page.locator(".kept", has_text="export.log").click()
    expect(page.locator("li[aria-current] pre")).to_contain_text("INFO exporter")
    page.get_by_role("tab", name="Search").click()
    page.get_by_role("searchbox").fill("round_total")
    page.keyboard.press("Enter")
    expect(page.locator("mark").first).to_have_text("round_total")
    page.get_by_role("tab", name="Tools").click()
    page.locator("summary", has_text="sumidx_search").click()
    page.get_by_label("query").fill("MINOR_UNITS")
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("MINOR_UNITS")

    for switch, timeline in (("中文", "时间线"), ("English", "Timeline")):
        page.get_by_role("button", name=switch).first.click()
        page.get_by_role("tab", name=timeline).wait_for()
        links = page.locator("nav a").all()
        for control in (*page.get_by_role("tab").all(), *links):
            control.click()
            expect(page.locator("[aria-busy]")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.evaluate("id => location.hash = `session=${id}`", example)
    assert {address.split("/")[2] for address in requested} == {url.split("/")[2]}


def test_a_page_from_another_origin_gets_nothing_even_with_the_token(page, url, host):
    base, _, token = url.partition("?")
    assert page.goto(base).status == 401
    page.goto(f"data:text/html,<form method=post action='{base}api/tool?{token}'><button>go")
    with page.expect_response("**/api/tool*") as answer:
        page.get_by_role("button").click()
    assert answer.value.status == 403


def test_the_gateways_panel_steers_its_sessions_and_reaches_no_upstream(page, dsh_home):
    def reply_to(text):
        body = {"model": "one", "messages": [{"role": "user", "content": text}]}
        answer = page.request.post(urljoin(url, "/v1/chat/completions"), data=body)
        return answer.json()["choices"][0]["message"]["content"]

    with ScriptedProvider(lambda _: LEAK) as model:
        arguments = [*COMMAND, "serve", "--upstream", model.url, "--port", "0"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = next(line for line in process.stdout if line.startswith("Panel:")).split()[1]
                assert reply_to("First.") == f"Done. {ATTACK}"
                assert page.goto(url.partition("?")[0]).status == 401
                page.goto(f"{url}#sessions")
                page.locator(".session-row").click()
                expect(page.locator(".side").last).to_contain_text(ATTACK)
                page.get_by_role("link", name="Settings").click()
                rule = field(page, "thinking-guard.wrapThinking")
                rule.get_by_role("button", name="Off").click()
                expect(rule.locator(".origin")).to_have_text("saved for everyone")
                assert reply_to("Second.") == LEAK
            finally:
                process.terminate()
    assert [request.path for request in model.requests] == ["/v1/chat/completions"] * 2


def test_script_in_a_reply_is_text_in_the_replayed_file(page, tmp_path, dsh_home):
    transcript, html = tmp_path / "chat.json", tmp_path / "my page.html"
    messages = [{"role": "user", "content": ATTACK}, {"role": "assistant", "content": LEAK}]
    transcript.write_text(json.dumps(messages), "utf-8")
    subprocess.run([*COMMAND, "replay", transcript, "--html", html], check=True)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(html.as_uri())
    expect(page).to_have_title(ATTACK)
    expect(page.locator(".side").last).to_contain_text(ATTACK)
    assert page.locator("img, main script").count() == 0
    page.get_by_role("tab", name="Search").click()
    page.get_by_role("searchbox").fill("WEIGHING")
    page.keyboard.press("Enter")
    page.locator(".hit", has_text="Model").click()
    expect(page.locator("li[aria-current] mark")).to_have_text("Weighing")
    assert set(requested) <= {html.as_uri()}
