"""The leaderboard and the Tools view, as the JSON report's `analysis` has them."""

import pytest

from support.reports.project import rows


@pytest.fixture
def rivals(finished, project):
    """The analysis of the named agents alone."""
    whole = finished("rivals").load()

    def analysis(*names):
        tests = [test for test in whole["tests"] if test["params"]["agent"] in names]
        return project.merged(whole | {"tests": tests})["analysis"]

    return analysis


def by_name(tools):
    return {tool["name"]: tool for tool in tools}


def test_agents_are_ranked_with_the_cost_of_a_pass(rivals):
    agents = rivals("hasty", "close", "careful")["agents"]

    assert [(agent["name"], agent["passed"]) for agent in agents] == [
        ("careful", 20),
        ("close", 18),
        ("hasty", 4),
    ]
    assert agents[2]["cost_per_pass"] == pytest.approx(20 * 0.00045 / 4)
    assert agents[2]["tokens_per_pass"] == 20 * 1100 / 4


def test_a_winner_is_named_only_if_the_data_separate_it_from_every_other(rivals):
    assert rivals("careful", "hasty")["winner"] == 0

    analysis = rivals("careful", "close", "hasty")

    assert analysis["winner"] is None
    assert "do not separate careful from close" in analysis["winner_note"]


def test_a_script_comes_last_and_does_not_withhold_the_winner(finished):
    analysis = finished("namesakes").load()["analysis"]

    assert [agent["passed"] for agent in analysis["agents"]] == [10, 0, 20]
    assert analysis["winner"] == 0


def test_agents_that_share_a_name_are_named_by_their_parameter(finished):
    project = finished("namesakes")

    names = [agent["name"] for agent in project.load()["analysis"]["agents"]]
    assert names == ["clerk [v1]", "clerk [v2]", "puppet"]
    assert "clerk [v1]: passed 10/10" in project.ran.stdout


def test_a_namesake_without_that_parameter_keeps_the_plain_name(finished, project):
    report = finished("namesakes").load()
    for run in report["tests"][-1]["runs"]:
        run["record"]["agent"]["name"] = "clerk"

    agents = project.merged(report)["analysis"]["agents"]

    assert [agent["name"] for agent in agents] == ["clerk [v1]", "clerk [v2]", "clerk"]


@pytest.mark.parametrize(
    ("change", "how"),
    [
        ({}, 'its system prompt ("…v2.", against "…v1.")'),
        ({"options": {"temperature": "0.7"}}, "temperature (0.7, against the default) and its"),
    ],
)
def test_the_terminal_says_how_a_numbered_agent_differs(finished, project, change, how):
    report = finished("namesakes").load()
    for test in report["tests"]:
        test["params"] = {}
    for run in report["tests"][1]["runs"]:
        run["record"]["agent"] |= change

    said = project.aitest("report", project.save("report.json", report)).stdout

    assert f"clerk (2) differs from clerk in {how}" in said
    assert "The agents ran different tests" in said


def test_the_terminal_leaves_out_agents_with_no_sample(finished):
    project = finished("namesakes", "--aitest-dry-run")

    assert len(project.load()["analysis"]["agents"]) > 1
    assert "passed 0/0" not in project.ran.stdout
    assert "winner" not in project.ran.stdout.lower()


def test_the_matrix_has_a_row_for_each_case_and_a_cell_for_each_agent(rivals):
    analysis = rivals("careful", "hasty")

    assert analysis["dimensions"] == ["prompt"]
    passes = {
        case["name"].partition("::")[2]: [cell["passed"] for cell in case["cells"].values()]
        for case in analysis["cases"]
    }
    assert passes == {"test_trip[Ghent]": [10, 2], "test_trip[Lyon]": [10, 2]}


def test_an_outage_is_counted_outside_the_pass_rate(graded, project):
    report = project.merged(graded(a="looks", b="outage"))

    assert (report["summary"]["pass_rate"], report["summary"]["outages"]) == (100, 1)
    (agent,) = report["analysis"]["agents"]
    assert (agent["passed"], agent["failed"], agent["errors"]) == (1, 0, 1)


def test_each_tool_has_its_calls_errors_and_schema_violations(shop):
    tools = by_name(shop.load()["analysis"]["tools"])

    figures = {
        name: (tool["calls"], tool["errors"], tool["schema_violations"])
        for name, tool in tools.items()
    }
    assert figures == {"stock": (3, 1, 0), "order": (2, 1, 1), "refund": (0, 0, 0)}
    assert tools["order"]["tokens"] > tools["refund"]["tokens"] > 0


def test_a_tool_with_no_description_is_a_finding(shop):
    tools = by_name(shop.load()["analysis"]["tools"])

    lacking = [name for name, tool in tools.items() if "must guess" in str(tool["findings"])]
    assert lacking == ["refund"]


def test_invented_tools_are_listed_and_cover_nothing(shop):
    analysis = shop.load()["analysis"]

    assert analysis["unknown_tools"] == {"missing": 1, "restock": 1}
    assert analysis["tool_coverage"] == pytest.approx(2 / 3)


def test_the_tool_called_in_place_of_the_expected_one_is_named(shop):
    expected = [{"expected": "order", "called": "stock", "count": 1}]

    assert shop.load()["analysis"]["confusions"] == expected


def test_a_predicate_that_fails_names_a_confusion_and_one_that_is_negated_does_not(finished):
    report = finished("toolbox").load()

    assert rows(report)["test_negated"]["outcome"] == "failed"
    assert report["analysis"]["confusions"] == [{"expected": "write", "called": "read", "count": 1}]


def test_injected_failures_and_denials_are_not_the_tools_errors(finished):
    tools = by_name(finished("toolbox").load()["analysis"]["tools"])

    assert (tools["flaky"]["errors"], tools["flaky"]["injected"]) == (0, 1)
    assert (tools["wipe"]["calls"], tools["wipe"]["errors"]) == (1, 0)


def test_a_subagents_tools_are_counted(finished):
    assert by_name(finished("toolbox").load()["analysis"]["tools"])["dig"]["calls"] == 1


@pytest.mark.parametrize(("least", "status"), [("66", 0), ("70%", 1)])
def test_tool_coverage_below_the_minimum_fails_a_green_run(project, least, status):
    chosen = "test_counts or test_orders_twice"

    ran = project.pytest("shop", "-k", chosen, f"--aitest-min-tool-coverage={least}")

    assert ran.returncode == status, ran.stdout
    assert ("never called: refund" in ran.stdout) == bool(status)


@pytest.mark.parametrize("least", ["0.8", "101", "-1", "nan", "most"])
def test_a_coverage_that_is_no_percentage_is_refused(shop, project, least):
    ran = project.aitest("report", shop.journal(), f"--min-tool-coverage={least}", status=2)

    assert "percentage" in ran.stderr


@pytest.mark.parametrize(("least", "status"), [("50", 0), ("51", 1)])
def test_merged_shards_are_held_to_a_pass_rate(graded, project, least, status):
    project.save("a.json", graded(a="script-pass"))
    project.save("b.json", graded(b="script-fail"))

    ran = project.aitest("report", "a.json", "b.json", "--min-pass-rate", least, status=status)

    assert "1 of 2" in ran.stdout + ran.stderr
