"""One headless Chromium for each file of browser tests."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


# Not for the whole session: while Playwright runs, it holds this thread's event loop.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        if os.environ.get("CI") == "true":
            pytest.fail("needs chromium on PATH")
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens tabs of one browser profile. None may have an error, or call another site."""
    context = browser.new_context()
    faults = []

    def visit(address, view="", width=1200):
        def check_request(request):
            if not request.url.startswith(address):
                faults.append(request)

        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "net::" in message.text or faults.append(message))
        page.on("request", check_request)
        page.goto(f"{address}#{view}")
        return page

    yield visit
    context.close()
    assert faults == []
