"""The figures and marks of a report that has one of everything, as a reader takes them."""

import json

import pytest
from playwright.sync_api import expect

from support.browser.pages import (
    PHONE,
    address_of,
    cells,
    go,
    open_everything,
    region,
    render,
    rows,
    views,
)

# The least contrast of each text that is shown, against all the backgrounds behind it.
CONTRASTS = """() => {
    const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const luminance = (...colours) => {
        for (const colour of colours) {
            pen.fillStyle = colour;
            pen.fillRect(0, 0, 1, 1);
        }
        const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => linear(v / 255));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (each) =>
        each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
    const least = {};
    for (const each of document.querySelectorAll("body *")) {
        const hasText = [...each.childNodes].some((node) => node.data?.trim());
        if (!hasText || !each.checkVisibility()) continue;
        const style = getComputedStyle(each);
        const ink = each instanceof SVGElement ? style.fill : style.color;
        const [a, b] = [luminance(...behind(each)), luminance(...behind(each), ink)];
        const kind = `${each.tagName}.${each.getAttribute("class")}`;
        least[kind] = Math.min(least[kind] ?? 21, Math.max(a / b, b / a));
    }
    return least;
}"""


def test_a_confirmed_call_counts_once(everything, visit):
    page = visit(everything, "#/tools")

    calls = {row[0].split()[0]: row[2] for row in cells(region(page, "Tools"))}
    # One that was confirmed, one of a sub-agent, and one in a session.
    assert calls["order"] == "3"


def test_the_matrix_tells_a_missed_rate_from_a_met_one(everything, visit):
    matrix = region(visit(everything, "#/agents"), "Tests by agent")

    def look(rate):
        return matrix.get_by_text(rate, exact=True).evaluate(
            "(cell) => [getComputedStyle(cell).color, getComputedStyle(cell, '::before').content]"
        )

    colour_of = "(cell) => getComputedStyle(cell).color"
    assert look("9/10") == [matrix.get_by_text("✓").first.evaluate(colour_of), '"✓ "']
    assert look("6/10") == [matrix.get_by_text("✕").first.evaluate(colour_of), '"✕ "']


def test_a_failure_says_what_its_count_of_trials_counts(everything, visit):
    failures = region(visit(everything), "Failures").get_by_role("listitem")

    expect(failures.filter(has_text="test_pays[smol]")).to_contain_text("6 of 10 trials passed")


def test_the_leaderboard_says_when_agents_ran_different_tests(everything, sample, visit):
    board = region(visit(everything), "Leaderboard")

    expect(board).to_contain_text("The agents ran different tests")
    expect(rows(board).filter(has_text="hosted")).to_contain_text("Ran 1 of 19 tests")
    expect(region(visit(sample("fleet")), "Leaderboard")).not_to_contain_text("different tests")


def test_a_numbered_agent_says_how_it_differs(everything, visit):
    said = "smol (2) differs from smol in temperature (0.7, against 0.0)."

    expect(region(visit(everything), "Leaderboard")).to_contain_text(said)
    page = visit(everything, address_of("mixed.py::test_scans_when_warm"))
    expect(page.locator("main")).to_contain_text(said)


def test_a_tool_that_fails_is_to_mend_and_leads_to_where_it_failed(everything, visit):
    page = visit(everything, "#/tools")
    advice = region(page, "Tools to mend")

    expect(advice).to_contain_text("scan failed 2 of its 4 real calls.")
    advice.get_by_role("link", name="scan").click()

    expect(rows(region(page, "Tests"))).to_contain_text(
        ["test_scans[torn]", "test_scans_when_warm"]
    )
    expect(rows(region(page, "Tests"))).to_have_count(2)


def test_a_broken_schema_leads_to_the_tests_that_broke_it(everything, visit):
    page = visit(everything)
    expect(region(page, "Tools to mend")).to_contain_text("pay got arguments that break its schema")

    region(page, "Tools to mend").get_by_role("link", name="pay").click()

    expect(rows(region(page, "Tests"))).to_have_count(2)
    expect(rows(region(page, "Tests"))).to_contain_text(["test_pays[smol]", "test_pays[large]"])


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 720}], ids=["phone", "wide"])
def test_the_wrong_argument_is_in_sight(everything, visit, viewport):
    page = visit(everything, address_of("mixed.py::test_pays[smol]"), viewport=viewport)
    wrong = 'amount="two hundred")'

    heading = page.locator(".call summary code")
    expect(heading).to_contain_text(wrong)
    assert heading.evaluate("(code) => code.scrollWidth <= code.clientWidth + 1")
    expect(page.locator(".diagram .message text").nth(1)).to_contain_text(wrong)
    page.wait_for_function(
        """() => [...document.querySelectorAll(".diagram tspan")]
            .map((line) => line.getBoundingClientRect())
            .every((box) => box.left >= 0 && box.right <= innerWidth)"""
    )
    page.get_by_text("Mermaid source").click()
    expect(page.locator(".mermaid")).to_contain_text(wrong)


def test_a_wrong_value_deep_in_an_argument_is_in_sight(sample, visit):
    page = visit(sample("nested"), address_of("nested.py::test_files_many"))

    expect(page.locator(".call summary code")).to_contain_text('"kind":4242')
    expect(page.locator(".diagram")).to_contain_text("4242")


def test_a_tools_link_opens_the_trial_and_the_run_that_called_it(sample, visit):
    page = visit(sample("nested"), "#/tests?tool=close")

    rows(page).first.click()

    expect(page.locator(".trial[aria-pressed=true]")).to_have_text("2 ✓")
    expect(page.locator(".run[open] > summary")).to_contain_text("Run 4")


def test_a_table_that_is_too_wide_says_so(everything, visit):
    page = visit(everything, "#/agents", viewport=PHONE)
    sign = region(page, "Tests by agent").get_by_text("Scroll sideways")

    expect(sign).to_be_visible()
    for view in views(page):
        go(page, view)
        open_everything(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
        page.wait_for_function(
            """() => [...document.querySelectorAll(".scroll")].every((frame) =>
                frame.previousSibling.hidden === frame.scrollWidth <= frame.clientWidth + 1)"""
        )
    page.set_viewport_size({"width": 1280, "height": 720})
    go(page, "Agents")
    expect(sign).to_be_hidden()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_mark_and_text_has_enough_contrast(everything, visit, scheme):
    page = visit(everything, color_scheme=scheme)
    seen = {}

    for view in views(page):
        go(page, view)
        open_everything(page)
        seen |= page.evaluate(CONTRASTS)
        assert {kind: ratio for kind, ratio in seen.items() if ratio < 4.5} == {}, view
    assert {"SPAN.mark passed", "SPAN.mark failed", "SPAN.mark error"} <= seen.keys()


def test_a_suite_that_regressed_in_no_single_test_says_why(sample, visit, tmp_path):
    current = sample("fleet", "-k", "medium-terse or small-careful").with_suffix(".json")
    earlier = json.loads(current.read_text())
    for test in earlier["tests"]:
        for sampled in [test, *test["trials"]]:
            sampled["outcome"] = "passed"
    baseline = tmp_path / "old.json"
    baseline.write_text(json.dumps(earlier))

    page = visit(render(current, tmp_path / "new.html", "--baseline", baseline))

    compared = region(page, "Against the baseline")
    suite, *tests = (row[0] for row in cells(compared))
    assert (suite, set(tests)) == ("regressed", {"inconclusive"})
    expect(compared).to_contain_text("No single test has enough trials to show it, but together")
