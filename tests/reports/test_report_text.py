"""Markdown fits a pull-request comment, and outside text stays text in every format."""

import re
from xml.etree import ElementTree

import pytest

from support.reports.project import rows

from .samples.hostile import CONTROLS, MARKUP

STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
GITHUB_COMMENT = 65_536


def outside_code(markdown):
    """The lines that CommonMark reads as markup, less their escaped characters."""
    lines, fence = [], None
    for line in re.split(r"\r\n?|\n", markdown):
        if fence:
            fence = None if re.fullmatch(rf" {{0,3}}{fence}`* *", line) else fence
        elif opening := re.match(" {0,3}(`{3,})", line):
            fence = opening[1]
        else:
            lines.append(re.sub(r"\\\W|\\_", "", line))
    assert fence is None, "a code block is never closed"
    return lines


def assert_inert(markdown):
    lines = outside_code(markdown)
    assert [line for line in lines if re.search(r"[<`~\[]|@\w|://|^# ", line)] == []
    assert len({line.count("|") for line in lines if "|" in line}) <= 1
    assert STEERING.findall(markdown) == []


@pytest.fixture(params=[[], ["-p", "xdist", "-n1"]], ids=["serial", "xdist"])
def hostile(request, finished):
    return finished("hostile", *request.param)


def test_markdown_has_the_verdict_the_failures_and_the_tools_to_mend(shop):
    markdown = shop.text("report.md").replace("\\", "")

    assert "5 passed, 1 failed" in markdown.splitlines()[0]
    for fact in (
        "scripted",
        "test_picks_the_wrong_tool",
        "expected a call to order",
        "the till is locked",
        "stock was called where order was expected",
        "never called: refund",
    ):
        assert fact in markdown


def test_markdown_has_the_leaderboard_with_intervals(finished):
    markdown = finished("rivals").text("report.md")

    assert "| hasty | 4/20 (20%, 95% interval 8% to 42%) |" in markdown
    assert "No winner" in markdown


def test_markdown_fits_a_comment_and_counts_what_it_leaves_out(shop, project):
    failed = rows(shop.load())["test_picks_the_wrong_tool"] | {"error": "é" * 5000}
    tests = [failed | {"name": f"test_it.py::test_{n}"} for n in range(200)]
    project.save("many.json", shop.load() | {"tests": tests})

    project.aitest("report", "many.json", "--md", "report.md")

    markdown = project.text("report.md")
    assert len(markdown.encode()) <= GITHUB_COMMENT
    assert f"And {200 - markdown.count('**test')} more" in markdown
    assert "never called" in markdown
    assert_inert(markdown)


def test_markup_stays_text_in_markdown(hostile):
    markdown = (hostile.path / "report.md").read_bytes().decode()

    assert "img src=x" in markdown
    assert_inert(markdown)


def test_a_summary_and_a_comparison_stay_text(shop, project):
    text = MARKUP + CONTROLS
    test = rows(shop.load())["test_counts"] | {"name": text}
    insights = {"markdown_summary": text, "model": text}
    project.save("old.json", shop.load() | {"tests": [test, test | {"name": text * 2}]})
    new = {"tests": [test | {"outcome": "failed"}], "insights": insights}
    project.save("new.json", shop.load() | new)
    flags = ["--baseline=old.json", "--md=report.md", "--show-tokens"]

    ran = project.aitest("report", "new.json", *flags, status=1)

    assert_inert((project.path / "report.md").read_bytes().decode())
    assert "img src=x" in ran.stdout
    assert STEERING.findall(ran.stdout + ran.stderr) == []


def test_json_keeps_the_text_as_it_was(hostile):
    tests = hostile.load()["tests"]

    assert [test["agent_result"]["final_response"] for test in tests[:2]] == [MARKUP, CONTROLS]


def test_broken_unicode_nan_and_bytes_break_nothing(hostile):
    test = rows(hostile.load())["test_values"]

    assert hostile.ran.returncode == pytest.ExitCode.TESTS_FAILED
    assert test["outcome"] == "failed"
    assert test["agent_result"]["final_response"] == "half \ufffd emoji"
    assert test["agent_result"]["tools_called"] == ["odd"]


def test_junit_stays_well_formed(hostile):
    tree = ElementTree.parse(hostile.path / "junit.xml")

    names = [item.get("value") for item in tree.iterfind(".//property[@name='aitest.agent.name']")]
    assert "<img src=x>" in names[0]


def test_our_lines_in_the_terminal_hold_no_control_code(finished):
    ran = finished("hostile", "-k", "explained", "--aitest-verbose", "--aitest-show-tokens").ran

    assert "img src=x" in ran.stdout
    assert STEERING.findall(ran.stdout) == []


def test_a_test_whose_worker_died_has_its_row(finished):
    project = finished("hostile", "-p", "xdist", "-n1")

    assert rows(project.load())["test_worker_dies"]["outcome"] == "error"
    assert "test_worker_dies" in project.text("report.md").replace("\\", "")
