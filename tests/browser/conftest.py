import os
import shutil

import pytest

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 60_000
IN_FIREFOX = os.environ.get("BROWSER_UNDER_TEST") == "firefox"


# Not for the whole run: while Playwright lives, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    names = ("firefox", "firefox-esr") if IN_FIREFOX else ("chromium", "chromium-browser")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no {names[0]} on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        if IN_FIREFOX:  # The system's own, over WebDriver BiDi.
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=executable)
        else:
            yield playwright.chromium.launch(executable_path=executable, args=OFFLINE)


@pytest.fixture
def page(browser):
    """The test fails if a script throws, or if a dialog opens, as an injected `alert` would."""
    context = browser.new_context(locale="en-US", reduced_motion=None if IN_FIREFOX else "reduce")
    context.set_default_timeout(PATIENCE_MS)
    page, surprises = context.new_page(), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
    yield page
    context.close()
    # Firefox reports it when a refusal's policy keeps it from asking for an icon, as it should.
    assert [one for one in surprises if "/favicon.ico" not in str(one)] == []
