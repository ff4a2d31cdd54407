"""Six agents against each other, and the tools that they used."""

import pytest
from playwright.sync_api import expect

from support.browser.pages import cells, region, rows


@pytest.fixture
def page(sample, visit):
    return visit(sample("fleet"), "#/agents")


def test_the_leaderboard_has_rates_intervals_and_the_cost_of_a_pass(page):
    board = cells(region(page, "Leaderboard"))

    assert [row[2] for row in board] == ["15/15", "14/15", "13/15", "11/15", "7/15", "3/15"]
    assert board[0][1:8] == ["large + careful", "15/15", "100%", "", "80–100%", "$0.0094", "1,692"]  # noqa: RUF001


def test_agents_that_the_data_cannot_separate_get_no_winner_and_no_medal(page):
    board = region(page, "Leaderboard")

    expect(board).to_contain_text("No winner")
    expect(board.locator(".medal, .badge")).to_have_count(0)


def test_a_clear_winner_is_named(sample, visit):
    page = visit(sample("fleet", "-k", "large-careful or small-terse"))

    ranks = [row[:2] for row in cells(region(page, "Leaderboard"))]
    assert ranks == [["🥇", "large + careful winner"], ["🥈", "small + terse"]]


def test_the_plot_puts_the_dearer_agent_to_the_right_and_the_better_one_higher(page):
    points = region(page, "Pass rate against cost").locator("circle")

    expect(points).to_have_count(6)
    best, worst = (
        points.filter(has_text=name).bounding_box() for name in ["large + careful", "small + terse"]
    )
    assert best["x"] > worst["x"]
    assert best["y"] < worst["y"]


def test_models_and_prompts_make_a_grid(page):
    grid = region(page, "By model and prompt")

    expect(grid.locator("th")).to_have_text(["model", "careful", "terse"])
    assert [[text.split()[0] for text in row] for row in cells(grid)] == [
        ["openai/large", "100%", "93%"],
        ["openai/medium", "87%", "73%"],
        ["openai/small", "47%", "20%"],
    ]


def test_a_cell_of_the_matrix_leads_to_its_test(page):
    matrix = region(page, "Tests by agent")

    assert cells(matrix)[0] == [
        "fleet.py::test_moves_money",
        *["5/5", "4/5", "4/5", "3/5", "1/5", "0/5"],
    ]
    matrix.get_by_text("1/5").click()
    expect(page.locator("h1")).to_have_text("fleet.py::test_moves_money[small-careful]")


def test_two_agents_runs_stand_side_by_side(page):
    page.get_by_label("Right agent").select_option(label="small + terse")
    region(page, "Side by side").get_by_role("button", name="test_moves_money").click()

    left, right = page.locator(".opened .call").all()
    expect(left).to_contain_text("transfer(")
    expect(right).to_contain_text("deposit(")
    assert left.bounding_box()["x"] + left.bounding_box()["width"] < right.bounding_box()["x"]


def test_the_tools_view_counts_calls_errors_and_schema_violations(sample, visit):
    page = visit(sample("fleet"), "#/tools")

    tools = {row[0].split()[0]: row for row in cells(region(page, "Tools"))}
    assert tools["withdraw"][2:5] == ["30", "11", "11"]
    assert int(tools["withdraw"][5]) > 0
    assert "never called" in tools["get_transactions"][0]


def test_a_confused_tool_leads_to_the_tests_that_called_it(sample, visit):
    page = visit(sample("fleet"))
    advice = region(page, "Tools to mend")

    expect(advice).to_contain_text("deposit was called 13 times where a check expected transfer")
    advice.get_by_role("link", name="deposit").click()
    expect(rows(region(page, "Tests"))).to_have_count(5)


def test_a_missing_description_is_a_finding(sample, visit):
    page = visit(sample("solo"), "#/tools")

    expect(rows(page).filter(has_text="discard")).to_contain_text("It has no description")
