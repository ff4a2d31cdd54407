"""The fixtures that start Chromium and open a report in it."""

import pytest
from playwright.sync_api import expect, sync_playwright

from support import PATIENCE

from . import chromium


# Playwright keeps an event loop running on this thread, which makes aitest_run return awaitables.
# So it lives for one module, and never meets the other folders' tests.
@pytest.fixture(scope="module")
def browser():
    program = chromium.find()
    if program is None:
        pytest.fail(chromium.MISSING, pytrace=False)
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=chromium.QUIET) as launched,
    ):
        yield launched


@pytest.fixture
def visit(browser):
    """`visit(path, address)` opens a report. Any other request or console error fails the test."""
    contexts, problems = [], []

    def open_report(path, address="", **options):
        context = browser.new_context(offline=True, **options)
        contexts.append(context)
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)

        def on_request(request):
            if not request.url.startswith((path.as_uri(), "data:")):
                problems.append(f"request for {request.url}")

        def on_console(message):
            if message.type in ("error", "warning"):
                problems.append(message.text)

        page.on("request", on_request)
        page.on("console", on_console)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.goto(path.as_uri() + address)
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert problems == []
