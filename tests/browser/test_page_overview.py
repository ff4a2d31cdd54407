"""The first screen, and finding a test from it."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.browser.pages import (
    address_of,
    cells,
    go,
    open_everything,
    region,
    render,
    rows,
    tile,
    views,
)
from support.vendors import LightChat

LAPTOP = {"width": 1280, "height": 720}
PHONE = {"width": 375, "height": 700}
# What JavaScript prints for a value that the page forgot to handle.
LEAKS = re.compile(r"undefined|\[object|\bnull\b|\bfalse\b")
ONE_PASS = ("solo", "-k", "test_counts")


def test_the_first_screen_has_the_verdict_the_totals_and_the_failures(sample, visit):
    page = visit(sample("fleet"), viewport=LAPTOP)

    expect(page.locator("h1")).to_have_text("4 of 18 tests failed")
    expect(tile(page, "Pass rate")).to_contain_text(re.compile("78%.*14 passed.*4 failed"))
    expect(tile(page, "Tokens")).to_contain_text("139,680")
    expect(tile(page, "Tokens")).to_contain_text("7,760 per testfrom 7,060 to 8,460")
    expect(tile(page, "Spent")).to_contain_text("$0.32$0.018 per testfrom $0.0016 to $0.047")
    failures = region(page, "Failures").get_by_role("listitem")
    expect(failures).to_have_count(4)
    expect(failures.first).to_contain_text("transfer was never called")
    expect(failures.last).to_be_in_viewport(ratio=1)


def test_one_agent_gets_its_tests_and_no_comparison(sample, visit):
    page = visit(sample(*ONE_PASS))

    expect(page.locator("h1")).to_have_text("1 test passed")
    expect(rows(region(page, "Tests"))).to_have_count(1)
    assert views(page) == ["Overview", "Tests", "Tools"]


def test_a_missed_threshold_is_in_the_verdict(sample, visit):
    page = visit(sample(*ONE_PASS, "--aitest-min-tool-coverage=90"))

    expect(page.locator("h1")).to_have_text("1 test passed, but the suite did not")
    expect(page.locator(".alert")).to_contain_text("The tool coverage is 50%")


def test_a_report_of_no_tests_does_not_say_that_they_passed(sample, visit):
    page = visit(sample("solo", "-k", "test_not_today"))

    expect(page.locator("h1")).to_have_text("No agent test ran")


def test_a_server_that_never_started_has_its_row_outside_the_pass_rate(sample, visit):
    page = visit(sample("solo"))

    expect(page.locator("h1")).to_have_text("1 of 10 tests failed, and 1 had no verdict")
    expect(tile(page, "Pass rate")).to_contain_text("89%")
    region(page, "Failures").get_by_role("link", name="test_server_never_starts").click()
    expect(page.locator(".alert").first).to_contain_text("no database")


def test_a_test_whose_worker_died_has_its_row(suite, visit):
    suite.write("def test_dies(aitest_run): os._exit(1)")
    suite.run("-n1", "--aitest-html=report.html")

    page = visit(suite.path / "report.html")

    expect(page.locator("h1")).to_have_text("1 of 1 test had no verdict")
    region(page, "Failures").get_by_role("link", name="test_dies").click()
    expect(page.locator(".alert")).to_contain_text("worker")


def test_an_unknown_cost_is_not_shown_as_zero(sample, visit):
    expect(tile(visit(sample("solo")), "Spent").locator(".value")).to_have_text("unknown")


def test_replayed_tests_are_labelled_and_cost_nothing_now(sample, visit, tmp_path):
    args = ("solo", "-k", "rate_limit", f"--aitest-cassettes={tmp_path}")
    sample(*args, "--aitest-mode=record")
    page = visit(sample(*args, "--aitest-mode=replay"))

    expect(page.locator(".verdict .badge")).to_have_text("1 replayed")
    expect(tile(page, "Spent").locator(".value")).to_have_text("$0")


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("RESTOCK then", "test_then_order"),
        ("looks before", "test_counts"),
        ("scanner", "test_survives_a_fault"),
    ],
    ids=["name", "docstring", "tool result"],
)
def test_search_finds_a_test_from_any_view(sample, visit, words, found):
    page = visit(sample("solo"))

    page.keyboard.press("/")
    page.keyboard.type(words)

    expect(page.get_by_role("status")).to_have_text("1 of 11 tests")
    expect(rows(region(page, "Tests"))).to_contain_text([found])
    expect(page.get_by_role("searchbox")).to_have_value(words)


def test_filters_combine_and_survive_a_reload(sample, visit):
    page = visit(sample("fleet"), "#/tests")

    page.get_by_role("button", name="Failed").click()
    page.get_by_label("Agent", exact=True).select_option(label="small + terse")
    page.reload()

    expect(rows(region(page, "Tests"))).to_contain_text(
        ["test_moves_money[small-terse]", "test_withdraws[small-terse]"]
    )
    expect(page.get_by_role("status")).to_have_text("2 of 18 tests")


def test_a_column_sorts_both_ways(sample, visit):
    page = visit(sample("fleet"), "#/tests")
    heading = page.get_by_role("button", name="Cost")

    heading.click()
    expect(rows(page).first).to_contain_text("large-careful")
    heading.click()
    expect(rows(page).first).to_contain_text("small-terse")


def test_the_keyboard_reaches_a_failure_and_its_neighbour(sample, visit):
    page = visit(sample("solo"))

    for key in ["j", "j", "k", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("solo.py::test_orders")
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("solo.py::test_server_never_starts")
    page.keyboard.press("2")
    expect(page.get_by_role("status")).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".opened")).to_contain_text("How much tea is left?")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(sample, visit, scheme):
    page = visit(sample("solo"), color_scheme=scheme)

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    assert is_dark() == (scheme == "dark")
    page.get_by_role("button", name="Dark theme").click()
    assert is_dark() != (scheme == "dark")


@pytest.mark.parametrize("name", ["solo", "fleet", "markup"])
def test_every_view_opens_in_full_and_fits_a_phone(sample, visit, name):
    page = visit(sample(name), viewport=PHONE)

    for view in views(page):
        go(page, view)
        open_everything(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
        assert LEAKS.findall(page.inner_text("main")) == [], view


def test_a_session_lists_its_tests_in_order(sample, visit):
    page = visit(sample("solo"))

    go(page, "Sessions")

    session = region(page, "solo.py::restock")
    expect(rows(session)).to_contain_text(["test_first_look", "test_then_order"])


def test_a_link_to_a_test_that_is_not_there_says_so(sample, visit):
    page = visit(sample("solo"), address_of("solo.py::test_gone"))

    expect(page.locator("main")).to_contain_text("This report has no test solo.py::test_gone")


def test_a_regression_against_the_baseline_is_shown(sample, visit, tmp_path):
    current = sample("solo").with_suffix(".json")
    earlier = json.loads(current.read_text())
    next(test for test in earlier["tests"] if test["outcome"] == "failed")["outcome"] = "passed"
    baseline = tmp_path / "old.json"
    baseline.write_text(json.dumps(earlier))

    page = visit(render(current, tmp_path / "new.html", "--baseline", baseline))

    suite, test = cells(region(page, "Against the baseline"))
    assert suite[0] == "regressed"
    assert test[:3] == ["regressed", "solo.py::test_orders", "1/1 → 0/1"]


def test_the_ai_summary_comes_last_and_brings_no_markup(sample, visit, serve, tmp_path):
    host = serve(LightChat("**Fit** for purpose.\n\n<img src=x>\n\n![a](x.png) [b](x.html)"))
    env = {"OPENAI_BASE_URL": host.base_url, "OPENAI_API_KEY": "sample-key"}
    source = sample("solo").with_suffix(".json")

    page = visit(render(source, tmp_path / "r.html", "--summary-model", "openai/writer", env=env))

    summary = page.locator("main > :last-child")
    expect(summary.locator("strong")).to_have_text("Fit")
    expect(summary).to_contain_text("<img src=x>")
    expect(summary.locator("img, a")).to_have_count(0)


def test_an_old_report_with_little_in_it_is_drawn(visit, tmp_path):
    turns = [{"role": "assistant", "tool_calls": [{"name": "look"}]}]
    tests = [
        {"name": "bare", "outcome": "failed"},
        {"name": "thin", "outcome": "passed", "agent_result": {"turns": turns}, "assertions": [{}]},
    ]
    source = tmp_path / "old.json"
    source.write_text(json.dumps({"schema_version": "3.0", "tests": tests}))

    page = visit(render(source, tmp_path / "old.html"))
    open_everything(page)

    expect(page.locator("h1")).to_have_text("1 of 2 tests failed")
    expect(page.locator(".call")).to_contain_text("look()")
    assert LEAKS.findall(page.inner_text("main")) == []


def test_ten_thousand_runs_are_drawn_a_page_at_a_time(sample, visit, tmp_path):
    report = json.loads(sample("solo").with_suffix(".json").read_text())
    failed = next(test for test in report["tests"] if test["outcome"] == "failed")
    runs = [{"record": {**run["record"], "tools": []}} for run in failed["runs"]]
    lean = {"outcome": "failed", "error": failed["error"], "runs": runs}
    report["tests"] = [{**lean, "name": f"many.py::test[{n}]"} for n in range(10_000)]
    source = tmp_path / "many.json"
    source.write_text(json.dumps(report))

    page = visit(render(source, tmp_path / "many.html"))

    expect(page.locator("h1")).to_have_text("10,000 of 10,000 tests failed")
    assert page.locator("main *").count() < 2_000
    go(page, "Tests")
    expect(rows(page)).to_have_count(100)
    page.get_by_role("button", name="Show 100 more of 9,900").click()
    expect(rows(page)).to_have_count(200)
    page.get_by_role("searchbox").fill("[9999]")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(page.locator(".opened")).to_contain_text("We have enough.")
