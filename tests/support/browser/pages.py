"""Ways to find things on the report's page."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

PHONE = {"width": 390, "height": 700}


def render(source, target, *args, env=None):
    command = [Path(sys.executable).with_name("aitest"), "report", source, "--html", target, *args]
    done = subprocess.run(command, capture_output=True, text=True, env=env, cwd=target.parent)
    assert target.exists(), done.stderr
    return target


def address_of(test):
    return f"#/test?{urlencode({'name': test})}"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def tile(page, label):
    return page.locator(".tile").filter(has=page.get_by_text(label, exact=True))


def rows(section):
    return section.locator("tbody > tr")


def cells(section):
    """The text of a section's table, row by row."""
    rows(section).first.wait_for()
    return [
        [" ".join(text.split()) for text in row.locator("td").all_inner_texts()]
        for row in rows(section).all()
    ]


def go(page, view):
    link = page.get_by_role("navigation").get_by_role("link", name=view)
    link.click()
    page.locator("nav a[aria-current]", has_text=view).wait_for()


def views(page):
    return [
        text.split()[0].rstrip("0123456789,") for text in page.locator("nav a").all_inner_texts()
    ]


def open_everything(page):
    """Opens every row and fold, and those that they bring."""
    page.evaluate(
        """async () => {
            const closed = "details:not([open]) > summary, .opener[aria-expanded=false], pre .link";
            for (let found; (found = document.querySelectorAll(closed)).length; ) {
                found.forEach((each) => each.click());
                await new Promise((done) => setTimeout(done, 50));
            }
        }"""
    )
