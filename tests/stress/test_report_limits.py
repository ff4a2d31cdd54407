"""What the reports leave out, by the rows of docs/reference/limits.md, and that they say so."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser.fixtures import browser as browser
from support.browser.fixtures import visit as visit
from support.browser.pages import address_of, region
from support.reports.project import Project, rows
from support.vendors import LightChat

MIB = 2**20


@pytest.fixture(scope="module")
def crowd(tmp_path_factory, clean_environment):
    """A project in which samples/crowd.py has run."""
    with LightChat("A summary.") as model:
        project = Project(tmp_path_factory.mktemp("crowd"), model)
        shutil.copy(Path(__file__).parent / "samples/crowd.py", project.path / "test_it.py")
        reports = [f"--aitest-{kind}=report.{kind}" for kind in ("html", "md", "json")]
        ran = project.run(
            sys.executable, "-m", "pytest", "-p", "aitest", "--aitest-summary", *reports
        )
    assert "31 failed, 4 passed" in ran.stdout
    project.summary_request = model.requests[0].body["messages"][-1]["content"]
    return project


def test_the_rows_and_failures_of_markdown(crowd):
    markdown = crowd.text("report.md")

    assert markdown.count("\n| ") == 1 + 20
    assert "\n\nAnd 14 more.\n" in markdown
    assert "é" * 1900 in markdown
    assert "é" * 2001 not in markdown


def test_the_results_that_the_summarys_model_is_given(crowd):
    results, mark, _ = crowd.summary_request.rpartition("\n[cut: ")

    assert mark
    assert len(results[results.index("35 agent tests") :]) == 32_000


def test_the_texts_diagrams_and_plot_of_the_page(crowd, visit):
    page = visit(crowd.path / "report.html", "#/agents")

    expect(region(page, "Pass rate against tokens").locator("circle")).to_have_count(30)
    page.evaluate("to => location.hash = to", address_of("test_it.py::test_many_calls"))
    expect(page.get_by_text("The first 200 of 202 messages")).to_be_visible()
    expect(page.locator(".diagram .message")).to_have_count(200)
    assert "x" * 20_000 + r"\\n[cut: 1 more characters]" in crowd.text("report.html")
    assert "x" * 20_001 not in crowd.text("report.html")
    assert "x" * 20_001 in crowd.text("report.json")


def page_data(folder, report):
    """What the page that is made of this report has to show."""
    project = Project(folder)
    project.aitest("report", project.save("report.json", report), "--html=report.html")
    page = project.text("report.html")
    return json.JSONDecoder().raw_decode(page, page.index('{"name":'))[0]


def test_the_images_of_the_page(crowd, tmp_path):
    report = crowd.load()
    large = "A" * 24 * MIB
    images = {key: large if data == "AQ==" else data for key, data in report["images"].items()}

    data = page_data(tmp_path, report | {"tests": [rows(report)["test_images"]], "images": images})

    assert len(images) == 2
    assert [len(url.partition(",")[2]) for url in data["images"].values()] == [len(large)]


def test_the_details_of_the_page_go_to_failed_tests_first(crowd, tmp_path):
    report = crowd.load()
    bulky = rows(report)["test_bulky_text"]
    runs = [{"record": run["record"]} for run in bulky["runs"]]
    tests = [bulky | {"name": f"t.py::{n}", "runs": runs, "agent_result": None} for n in range(215)]
    tests[-1]["outcome"] = "failed"

    data = page_data(tmp_path, report | {"tests": tests})

    sizes = [len(test["detail"] or "") for test in data["tests"]]
    assert sizes[-1] > 0
    assert sizes[-2] == 0
    assert 0 <= sum(sizes) - 48 * MIB < max(sizes)
