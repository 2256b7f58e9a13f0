"""Reports are driven in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000  # Cluster tests may run at the same time.
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("Chromium is not on PATH (on Debian: apt-get install chromium)")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_report(browser):
    """Any console error, dialog or request for another file fails the test."""
    context, problems = browser.new_context(offline=True, has_touch=True), []

    def open_page(folder, width=1280):
        page, address = context.new_page(), (folder / "report.html").as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url != address and problems.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert problems == []
