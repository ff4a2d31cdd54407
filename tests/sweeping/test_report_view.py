"""A sweep's report, in a browser."""

from playwright.sync_api import expect

from support.browser.fixtures import browser as browser
from support.browser.fixtures import visit as visit
from support.sweeping import add_tellers, judge
from support.vendors import LightChat


def test_a_cell_of_the_table_leads_to_its_case(project, serve, visit):
    add_tellers(project.path)
    project.use(serve(LightChat(respond=judge)))
    tests = ["pytest", "-k", "sound or claimed"]
    project.aitest("sweep", "--faults=error,inject", "--", *tests, status=1)

    page = visit(project.path / ".aitest/sweep/report.html")

    row = page.get_by_role("row").filter(has=page.get_by_role("link", name="recovered"))
    expect(row).to_contain_text("withdraw")
    expect(row).to_contain_text("1 of 2")
    row.get_by_role("link", name="claimed success").click()
    expect(page.locator("body")).to_contain_text("So the <b>calls</b> show.")
    page.get_by_text("The rest of the message").click()
    expect(page.locator("body")).to_contain_text("def test_bears_error_at_withdraw")
