"""Servers that crash, hang and flood cost no record, and leave nothing behind."""

import subprocess
from pathlib import Path

import pytest

from support import PATIENCE
from support.reports.project import PROGRAM
from support.stress.plans import UNRULY, plans

SAMPLE = Path(__file__).parent / "samples/chaos.py"


@pytest.fixture(scope="module", autouse=True)
def listing():
    """Started before the first test, so that its half a minute passes beside that one."""
    command = [PROGRAM, "tools", "--", *UNRULY, "secretive"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        yield process
        process.kill()


def test_a_thousand_runs_leak_nothing_and_are_all_reported(suite):
    suite.write(SAMPLE.read_text(), prelude=False)

    suite.run("--aitest-json=report.json", "-W", "error").assert_outcomes(passed=4)

    assert list((suite.path / "tmp").iterdir()) == []
    runs = suite.rows()["test_runs"]["runs"]
    runs.sort(key=lambda run: int(run["agent_name"].split()[1]))
    for plan, run in zip(plans(), runs, strict=True):
        assert run["agent_name"] == plan.name
        if not plan.starts:
            assert "did not start" in run["error"]
        elif plan.ended_by in ("run", "cancel"):
            assert run["stop_reason"] == ("timeout" if plan.ended_by == "run" else "cancelled")
        else:
            assert run["final_response"] == plan.name
            assert set(run["tools_called"]) == set(plan.tools)


def test_a_tool_list_that_never_comes_is_given_up(listing):
    _, complaint = listing.communicate(timeout=2 * PATIENCE)

    assert listing.returncode == 2
    assert "did not list its tools within 30 s" in complaint
