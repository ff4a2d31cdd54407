"""How soon the HTML report of a large suite can be used."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from tests.support.browser import chromium

from .harness import AITEST, REPORT_FLAGS, REPORTS, BenchError, Harness, Job
from .suites.work import Work, final_answer
from .table import Line, duration, memory


def page(harness: Harness) -> Iterator[Line]:
    program = chromium.find()
    if program is None:
        raise BenchError(chromium.MISSING)
    runs = harness.size(10_000)
    harness.run(Job(AITEST, Work(tests=runs), flags=REPORT_FLAGS))
    report = harness.folder / REPORTS["html"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=chromium.QUIET) as browser,
    ):
        visits = [_visit(browser, report, runs) for _ in range(harness.size(5))]
        version = browser.version
    shown, usable = map(statistics.median, zip(*visits, strict=True))
    yield Line(
        f"The report of {runs:,} runs",
        "usable in Chromium within 3 s",
        f"**{duration(usable)}**: first screen in {duration(shown)}, "
        f"{memory(report.stat().st_size / 2**20)}, Chromium {version}",
        usable <= 3,
    )


def _visit(browser: Browser, report: Path, runs: int) -> tuple[float, float]:
    """The seconds until the verdict is shown, and until a click has opened a test's run."""
    with browser.new_context(offline=True) as context:
        tab = context.new_page()
        start = time.perf_counter()
        tab.goto(report.as_uri())
        tab.locator("h1", has_text=f"All {runs:,} tests passed").wait_for()
        shown = time.perf_counter() - start
        tab.locator(".opener").first.click()
        tab.get_by_text(final_answer(0)).first.wait_for()
        return shown, time.perf_counter() - start
