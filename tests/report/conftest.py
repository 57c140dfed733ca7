import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# Without these, Chromium itself calls home at every start.
FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update "
    "--disable-sync"
)


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {names[0]} on PATH")


@pytest.fixture
def graphviz():
    return program("dot")


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its thread can start no other event loop."""
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS.split())


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails on any message, error, dialog or request for something else."""
    faults, opened = [], set()
    page = browser.new_page(viewport={"width": 1400, "height": 860})
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda request: request.url in opened or faults.append(request.url))

    def check():
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.locator("img, b, script[src], [onerror]").count() == 0, "text became markup"

    def open_page(path):
        check()
        opened.add(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    check()
    page.close()
    assert faults == []
