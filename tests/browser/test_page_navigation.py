"""Searching a report that has one of everything, and getting about in it."""

import re

import pytest
from playwright.sync_api import expect

from support.browser.pages import address_of, go, region, rows

SHORT = {"width": 1280, "height": 400}


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")
    return rows(region(page, "Tests"))


@pytest.mark.parametrize(
    ("words", "count", "first"),
    [
        ("quantity", 4, "test_orders"),
        ("500", 1, "test_waits_for_confirmation"),
        ("punctilious", 10, "test_pays[smol]"),
        ("amount=777", 2, "test_pays[smol]"),
        ('order(item="rice",', 1, "test_delegates"),
        ("twelve", 1, "test_counts"),
        ("in_stock", 5, "test_counts"),
        ("model", 1, "test_meets_an_outage"),
    ],
    ids=["argument", "number", "system prompt", "call", "sub-agent", "verdict", "result", "error"],
)
def test_search_finds_what_the_page_shows_and_marks_it(everything, visit, words, count, first):
    page = visit(everything)

    found = search(page, words)

    expect(found).to_have_count(count)
    expect(found.first).to_contain_text(first)
    found.first.click()
    expect(page.locator(".opened mark").first).to_be_visible()
    expect(page.locator(".opened mark").first).to_have_text(words)


@pytest.mark.parametrize("word", ["live", "timeline", "call_1", "tool_call"])
def test_search_does_not_find_the_pages_own_bookkeeping(everything, visit, word):
    page = visit(everything)

    search(page, word)

    expect(page.locator("main")).to_contain_text("No test matches")


def test_a_hit_opens_the_trial_that_has_it(everything, visit):
    page = visit(everything)

    search(page, "amount=777").first.click()

    expect(page.locator(".trial[aria-pressed=true]")).to_have_text("9 ✓")
    page.get_by_role("link", name="Open", exact=True).click()
    expect(page.locator("h1")).to_have_text("mixed.py::test_pays[smol]")
    expect(page.locator(".trial[aria-pressed=true]")).to_have_text("9 ✓")
    expect(page.locator("mark").first).to_be_in_viewport()


def test_a_copied_link_shows_the_chosen_trial(everything, visit):
    page = visit(everything, address_of("mixed.py::test_pays[smol]"))
    page.evaluate("navigator.clipboard.writeText = async (text) => { window.copied = text; }; 0")

    page.get_by_role("button", name="Trial 7").click()
    page.get_by_role("button", name="Copy link").click()

    copied = page.evaluate("copied")
    other = visit(everything, copied[copied.index("#") :])
    expect(other.locator(".trial[aria-pressed=true]")).to_have_text("7 ✓")


def test_the_address_of_a_list_holds_its_order_its_open_row_and_its_trial(everything, visit):
    page = visit(everything, "#/tests")
    page.get_by_role("button", name="Calls").click()
    page.get_by_role("button", name="test_pays[large]").click()
    page.get_by_role("button", name="Trial 3").click()

    page.reload()

    expect(page.locator("th[aria-sort=descending]")).to_have_text("Calls")
    expect(page.locator(".opened")).to_contain_text("large")
    expect(page.locator(".trial[aria-pressed=true]")).to_have_text("3 ✓")


def test_back_returns_to_the_order_the_open_rows_and_the_place(everything, visit):
    page = visit(everything, "#/tests", viewport=SHORT)
    page.get_by_role("button", name="Calls").click()
    for name in ["test_counts", "test_orders"]:
        page.get_by_role("button", name=name).click()
    link = page.get_by_role("link", name="Open", exact=True).last
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    expect(page.locator("h1")).to_have_text("solo.py::test_orders")

    page.go_back()

    expect(page.locator(".opened")).to_have_count(2)
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Calls")
    assert page.evaluate("scrollY") == place > 0


def test_back_returns_to_the_order_of_any_table(everything, visit):
    page = visit(everything, "#/tools")
    page.get_by_role("button", name="Errors").click()
    go(page, "Overview")

    page.go_back()

    expect(page.locator("th[aria-sort=descending]")).to_have_text("Errors")


def test_next_and_previous_follow_the_filter_and_its_order(everything, visit):
    page = visit(everything, "#/tests?status=failed")
    page.get_by_role("button", name="Calls").click()
    rows(page).first.click()
    page.get_by_role("link", name="Open", exact=True).click()

    expect(page.locator("h1")).to_have_text("mixed.py::test_pays[smol]")
    expect(page.get_by_role("link", name="Previous")).to_have_count(0)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("h1")).to_have_text("solo.py::test_orders")
    expect(page.get_by_role("link", name="Next")).to_have_count(0)


def test_next_goes_from_one_failure_to_the_next(everything, visit):
    page = visit(everything)
    links = region(page, "Failures").get_by_role("listitem").get_by_role("link")
    second = links.nth(1).inner_text()

    links.first.click()
    page.get_by_role("link", name="Next").click()

    expect(page.locator("h1")).to_have_text(second)


def test_a_whole_number_is_a_better_hit_than_a_part_of_one(everything, visit):
    page = visit(everything)

    # Every trial has an invoice 2044.
    search(page, "20").first.click()

    expect(page.locator(".trial[aria-pressed=true]")).to_have_text("10 ✓")


def test_back_restores_the_search_box(everything, visit):
    page = visit(everything)
    page.get_by_role("searchbox").fill("torn")
    expect(page).to_have_url(re.compile("q=torn"))

    page.go_back()

    expect(page.get_by_role("searchbox")).to_have_value("")


def test_next_and_previous_stay_in_the_session(everything, visit):
    page = visit(everything, "#/sessions")
    rows(page).first.click()
    page.get_by_role("link", name="Open", exact=True).click()

    expect(page.locator("h1")).to_contain_text("test_first_look")
    expect(page.get_by_role("link", name="Previous")).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator("h1")).to_contain_text("test_then_order")
    expect(page.get_by_role("link", name="Next")).to_have_count(0)


def test_j_moves_through_the_tools(everything, visit):
    page = visit(everything, "#/tools")
    names = []

    for _ in range(20):
        page.keyboard.press("j")
        names.append(page.evaluate("document.activeElement.textContent"))

    assert names[0] == region(page, "Tools to mend").get_by_role("link").first.inner_text()
    assert {"pay", "photograph", "discard"} <= set(names)
