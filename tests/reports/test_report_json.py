"""The JSON report: its keys, its totals, and that nothing is lost by reading it back."""

import base64
import json
from xml.etree import ElementTree

import pytest

from support.reports.project import rows

from .samples.pictures import PICTURE


def test_the_summary_adds_up_the_tests(shop):
    report = shop.load()
    summary = report["summary"]

    counts = {key: summary[key] for key in ("total", "passed", "failed", "errors", "skipped")}
    assert counts == {"total": 8, "passed": 5, "failed": 1, "errors": 1, "skipped": 1}
    # Three live requests of 1,000 tokens in and 100 out, at $0.25 and $2 a million.
    assert summary["total_tokens"] == 3300
    assert summary["total_cost_usd"] == pytest.approx(3 * 0.00045)
    assert summary["token_stats"]["max"] == 2200
    assert summary["cost_stats"]["max"] == pytest.approx(2 * 0.00045)
    assert report["format_version"] == 1
    assert {"name", "timestamp", "duration_ms"} <= set(report)


def test_an_error_is_no_part_of_the_pass_rate(shop):
    assert shop.load()["summary"]["pass_rate"] == pytest.approx(100 * 5 / 6)


def test_a_test_has_all_its_runs_and_the_last_as_its_result(shop):
    test = rows(shop.load())["test_orders_twice"]

    assert [run["turns"][0]["content"] for run in test["runs"]] == ["Order many", "Order two"]
    result = test["agent_result"]
    assert result["turns"] == test["runs"][1]["turns"]
    assert (result["final_response"], result["tools_called"]) == ("Done.", ["order"])
    assert {"success", "duration_ms", "token_usage", "cost_usd"} <= set(result)
    assert result["source"] == "script"


def test_a_test_whose_server_never_started_has_its_row(shop):
    test = rows(shop.load())["test_server_never_starts"]

    assert test["outcome"] == "error"
    assert "the till is locked" in test["error"]


@pytest.mark.parametrize("sample", ["shop", "rates", "hostile", "pictures", "toolbox"])
def test_the_json_is_complete(finished, project, sample):
    first = finished(sample)

    project.aitest("report", first.path / "report.json", "--json", "report.json", "--md", "out.md")

    assert project.load() == first.load()
    assert project.text("out.md") == first.text("report.md")


def test_an_image_is_stored_once(finished):
    project = finished("pictures")
    encoded = base64.b64encode(PICTURE).decode()

    assert project.text("report.json").count(encoded) == 1
    assert list(project.load()["images"].values()) == [encoded]


def test_junit_has_each_agent_tests_figures(shop):
    case = ElementTree.parse(shop.path / "junit.xml").find(".//testcase[@name='test_live[long]']")

    found = {item.get("name"): item.get("value") for item in case.iter("property")}

    assert float(found.pop("aitest.cost_usd")) == pytest.approx(0.0009)
    assert found.pop("aitest.model").endswith("gpt-5-mini")
    assert found.items() >= {
        ("aitest.agent.name", "clerk"),
        ("aitest.tokens.input", "2000"),
        ("aitest.tokens.output", "200"),
        ("aitest.tokens.total", "2200"),
        ("aitest.turns", "3"),
        ("aitest.tools.called", "missing"),
        ("aitest.success", "true"),
    }


def test_no_file_holds_the_key(shop):
    files = [shop.journal(), *shop.path.glob("report.*"), shop.path / "junit.xml"]

    assert [file for file in files if shop.env["OPENAI_API_KEY"] in file.read_text()] == []


def test_with_no_input_the_last_journal_is_read_from_any_folder_below(shop, project):
    (project.path / ".aitest").mkdir()
    (project.path / ".aitest" / shop.journal().name).write_bytes(shop.journal().read_bytes())
    project.path /= "below"
    project.path.mkdir()

    project.aitest("report", "--json", "report.json")

    assert project.load()["tests"] == shop.load()["tests"]


def test_the_journal_keeps_itself_out_of_git(shop):
    assert shop.text(".aitest/.gitignore") == "*\n"


def test_a_journal_cut_short_gives_its_whole_lines(shop, project):
    lines = shop.journal().read_bytes().splitlines(keepends=True)
    (project.path / "cut.jsonl").write_bytes(b"".join(lines[:3]) + lines[3][:100])

    ran = project.aitest("report", "cut.jsonl", "--json", "report.json")

    assert [test["name"] for test in project.load()["tests"]] == [
        json.loads(line)["name"] for line in lines[:3]
    ]
    assert "cut short" in ran.stderr


def test_a_killed_run_keeps_the_tests_that_ended(project):
    project.pytest("killed")

    project.aitest("report", "--json", "report.json")

    assert list(rows(project.load())) == ["test_ends"]
