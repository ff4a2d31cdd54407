"""`aitest report` reads the JSON of pytest-aitest 0.5.7."""

import copy

import pytest

from support.reports.project import rows

CALL = {
    "name": "get_balance",
    "arguments": {"account": "savings"},
    "result": "3000",
    "error": None,
    "duration_ms": 12.5,
    "image_content": None,
    "image_media_type": None,
}
TOOLS = [
    {"name": name, "description": "Banks.", "input_schema": {"type": "object"}, "server_name": "b"}
    for name in ("get_balance", "transfer")
]
RESULT = {
    "turns": [
        {"role": "user", "content": "How much is saved?", "tool_calls": []},
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "assistant", "content": "You have 3000.", "tool_calls": []},
    ],
    "success": True,
    "error": None,
    "duration_ms": 900.0,
    "token_usage": {"prompt": 300, "completion": 150},
    "cost_usd": 0.0052,
    "session_context_count": 0,
    "assertions": [],
    "available_tools": TOOLS,
    "skill_info": {
        "name": "thrift",
        "description": "Saves.",
        "instruction_content": "Spend less.",
        "reference_names": [],
    },
    "effective_system_prompt": "You are a banker.",
    "clarification_stats": {"count": 1, "turn_indices": [2], "examples": ["Which account?"]},
}
TEST = {
    "name": "tests/test_bank.py::test_balance",
    "outcome": "passed",
    "duration_ms": 1000.0,
    "error": None,
    "docstring": "Reads a balance.",
    "agent_name": "banker",
    "model": "gpt-5-mini",
    "system_prompt_name": "brief",
    "skill_name": "thrift",
    "iteration": None,
    "assertions": [{"type": "semantic", "passed": True, "message": "is polite", "details": None}],
    "agent_result": RESULT,
}


def legacy(*tests, **fields):
    return {
        "schema_version": "3.0",
        "name": "bank suite",
        "timestamp": "2026-02-07T10:30:15.123456",
        "duration_ms": 4500.0,
        "tests": list(tests or [TEST]),
        "passed": 1,
        "failed": 0,
        "skipped": 0,
    } | fields


def places(value, path=()):
    """The path to every key, however deep."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        if isinstance(key, str):
            yield (*path, key)
        if isinstance(item, dict | list) and key not in ("arguments", "input_schema"):
            yield from places(item, (*path, key))


def test_what_the_old_report_says_is_kept(project):
    report = project.merged(legacy())

    assert (report["name"], report["duration_ms"]) == ("bank suite", 4500)
    assert report["timestamp"].startswith("2026-02-07T")
    assert report["summary"]["total_tokens"] == 450
    assert report["summary"]["total_cost_usd"] == pytest.approx(0.0052)
    test = rows(report)["test_balance"]
    assert (test["outcome"], test["docstring"]) == ("passed", "Reads a balance.")
    assert [check["message"] for check in test["assertions"]] == ["is polite"]
    result = test["agent_result"]
    assert (result["agent_name"], result["model"]) == ("banker", "gpt-5-mini")
    assert result["final_response"] == "You have 3000."
    (made,) = result["turns"][1]["tool_calls"]
    assert (made["name"], made["arguments"]) == ("get_balance", {"account": "savings"})
    assert (made["result"], made["duration_ms"]) == ("3000", 12.5)


@pytest.mark.parametrize("how", ["absent", "null"])
def test_any_field_of_a_test_may_be_missing(project, how):
    tests = []
    for index, (*parents, key) in enumerate(places(TEST)):
        tests.append(copy.deepcopy(TEST) | {"name": f"test_bank.py::test_{index}"})
        holder = tests[-1]
        for parent in parents:
            holder = holder[parent]
        if how == "null":
            holder[key] = None
        else:
            del holder[key]

    assert len(project.merged(legacy(*tests))["tests"]) == len(tests)


@pytest.mark.parametrize("key", ["name", "timestamp", "duration_ms", "passed", "insights"])
def test_a_field_of_the_suite_may_be_null(project, key):
    assert project.merged(legacy(**{key: None}))["summary"]["passed"] == 1


@pytest.mark.parametrize(
    "timestamp", ["2026-02-07T10:30:15+00:00", "2026-02-07T10:30:15Z", "2026-02-07 10:30:15"]
)
def test_a_timestamp_is_read_with_or_without_its_zone(project, timestamp):
    assert project.merged(legacy(timestamp=timestamp))["timestamp"].startswith("2026-02-07T")


def test_a_cost_of_zero_for_tokens_that_were_used_is_unknown(project):
    report = project.merged(legacy(TEST | {"agent_result": RESULT | {"cost_usd": 0.0}}))

    assert report["summary"]["total_cost_usd"] is None


def test_token_counts_may_have_a_point(project):
    result = RESULT | {"token_usage": {"prompt": 300.0, "completion": 150.0}}

    assert project.merged(legacy(TEST | {"agent_result": result}))["summary"]["total_tokens"] == 450


def test_iterations_become_the_trials_of_one_test(project):
    outcomes = enumerate(["passed", "failed", "passed"], 1)
    tests = [TEST | {"iteration": number, "outcome": outcome} for number, outcome in outcomes]

    (test,) = project.merged(legacy(*tests))["tests"]

    assert [trial["outcome"] for trial in test["trials"]] == ["passed", "failed", "passed"]


def test_nan_as_python_writes_it_breaks_nothing(project):
    result = RESULT | {"cost_usd": float("nan"), "duration_ms": float("inf")}

    report = project.merged(legacy(TEST | {"agent_result": result}))

    assert report["summary"]["passed"] == 1
    assert report["summary"]["total_cost_usd"] is None


def test_the_old_summary_is_shown(project):
    project.save("old.json", legacy(insights={"markdown_summary": "Ship the banker"}))

    project.aitest("report", "old.json", "--md", "out.md")

    assert "Ship the banker" in project.text("out.md")


def test_an_old_report_can_be_compared_with_another(project):
    tests = [TEST | {"name": f"test_bank.py::test_{index}"} for index in range(12)]
    project.save("old.json", legacy(*tests))
    project.save("new.json", legacy(*[test | {"outcome": "failed"} for test in tests]))

    assert "regressed" in project.aitest("compare", "old.json", "new.json", status=1).stdout


def test_another_schema_version_is_refused_by_name(project):
    project.save("old.json", legacy(schema_version="2.0"))

    error = project.aitest("report", "old.json", status=2).stderr

    assert "old.json" in error
    assert "2.0" in error
