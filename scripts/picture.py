"""Takes a picture of the examples' report, with one test opened: `picture.py REPORT PICTURE`."""

import sys
from pathlib import Path

from playwright.sync_api import sync_playwright
from tests.support.browser import chromium

OPENED = "test_retrying_after_a_lost_reply_pays_twice"


def main(report: str, picture: str) -> None:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium.find(), args=chromium.QUIET) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 1420}, offline=True)
        page.goto(Path(report).resolve().as_uri())
        page.get_by_role("button", name=OPENED).click()
        page.locator(".diagram").wait_for()
        page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        page.mouse.move(0, 0)
        page.screenshot(path=picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
