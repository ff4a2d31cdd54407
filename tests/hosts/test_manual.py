"""The guide to hosts runs, and names the versions that are tested."""

import json
from pathlib import Path

from support.manual.pages import PAGES

PINNED = json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"]


def test_its_python_blocks_pass_and_the_report_compares_by_host(suite):
    suite.write("".join(block.text for block in PAGES["hosts"].blocks("python")), prelude=False)

    suite.run("--aitest-strict", "--aitest-json=report.json").assert_outcomes(passed=6)

    analysis = suite.report()["analysis"]
    assert analysis["dimensions"] == ["host"]
    assert len(analysis["cases"]) == 2
    assert {tool["server"] for tool in analysis["tools"]} == {"bank"}


def test_it_names_the_pinned_versions():
    for package, version in PINNED.items():
        assert f"| `{package}` | {version} |" in PAGES["hosts"].text
