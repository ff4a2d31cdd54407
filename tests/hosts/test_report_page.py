"""The report shows, in a browser, what each host did to a server."""

from playwright.sync_api import expect

from support.browser.fixtures import browser as browser
from support.browser.fixtures import visit as visit
from support.mcp_servers.harness import StdioPuppet


def test_the_tools_view_lists_changes_by_host(suite, tmp_path, visit):
    both = {
        "content": [{"type": "text", "text": "On <b>time</b>"}],
        "structuredContent": {"late": 0},
    }
    puppet = StdioPuppet(tmp_path / "puppet", tools=["track"], results={"track": both})
    suite.write(f"""
        @pytest.mark.parametrize("host", ["claude-code", "gemini-cli"])
        def test_it(aitest_run, host):
            server = MCPServer({puppet.command!r}, name="post")
            agent = Agent(Script([call("track"), "Done."]), mcp_servers=[server], host=host)
            expect(aitest_run(agent, "Go")).no_errors()
        """)
    suite.run("--aitest-html=report.html").assert_outcomes(passed=2)

    rows = visit(suite.path / "report.html", "#/tools").get_by_role("row")

    expect(rows.filter(has_text="claude-code")).to_contain_text("dropped the text of a result")
    expect(rows.filter(has_text="gemini-cli")).to_contain_text("dropped the structured content")
    page = visit(suite.path / "report.html", "#/test?name=test_it.py::test_it[claude-code]")
    page.locator("summary", has_text="track()").first.click()
    expect(page.locator("body")).to_contain_text("As the host showed it")
