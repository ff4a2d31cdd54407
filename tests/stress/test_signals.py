"""Ctrl-C at each stage of a run, and a kill. The servers here ignore every polite request."""

import json
import os
import signal

import pytest

from support import PATIENCE, eventually
from support.processes import working_in
from support.reports.project import PROGRAM
from support.vendors import Hang

SUITE = """
    import time
    from pathlib import Path
    from support.stress.plans import UNRULY

    FOR_EVER = {"timeout_ms": 900_000}
    LIVE = Provider("openai/gpt-5-mini")
    BLOCK = Script([call("echo"), call("block")])

    def agent(model, *habits, scope=None, **fields):
        command = [*UNRULY, "stubborn", "parent", *habits]
        server = MCPServer(command, cwd="servers", scope=scope, wait=Wait.ready(900_000))
        return Agent(model, mcp_servers=[server], tool_timeout=900, **fields)

    def nap() -> None:
        Path("servers/napping").touch()
        time.sleep(900)

    def test_finishes(aitest_run):
        assert aitest_run(Agent(Script(["finished"])), "Go")

    def test_stuck(aitest_run, llm_assert):
        STATEMENT

    def test_never_starts(aitest_run):
        pass
"""
COMMAND = 'CLIServer("c", tools={"wait": "sh -c \'touch waiting; sleep 900\'"}, cwd="servers")'

# What the test does, and the files that show it to be stuck. With none, the model shows it.
STAGES = {
    "model request": ('aitest_run(agent(LIVE), "Go", **FOR_EVER)', None, 1),
    "judge": ('llm_assert(aitest_run(agent(Script(["Hi"])), "Go").final_response, "Hi")', None, 1),
    "server start": ('aitest_run(agent(BLOCK, "mute"), "Go")', "starting", 1),
    "server call": ('aitest_run(agent(BLOCK, scope="run"), "Go", **FOR_EVER)', "blocked-*", 1),
    "command": (
        f'aitest_run(agent(Script([call("wait")]), cli_servers=[{COMMAND}]), "Go")',
        "waiting",
        1,
    ),
    "function": ('aitest_run(agent(Script([call("nap")]), tools=[nap]), "Go")', "napping", 1),
    "trials": (
        'aitest_run.trials(agent(BLOCK), "Go", n=20, concurrency=8, **FOR_EVER)',
        "blocked-*",
        8,
    ),
}


def signal_when(process, condition, number):
    """Signals the whole group, as a terminal does, and returns the output."""
    try:
        eventually(condition)
        os.killpg(process.pid, number)
        return process.communicate(timeout=PATIENCE)[0].decode()
    finally:
        process.kill()


@pytest.fixture
def stop(suite, model):
    """`stop(stage, number)` signals pytest's group at that stage, and returns status and output."""
    servers = suite.path / "servers"
    servers.mkdir()
    model.queue(Hang())

    def run(stage, number, *args):
        statement, pattern, count = STAGES[stage]
        suite.write(SUITE.replace("STATEMENT", statement))

        def is_stuck():
            signs = list(servers.glob(pattern)) if pattern else model.requests
            return len(signs) == count and working_in(servers)

        with suite.start(*args) as process:
            output = signal_when(process, is_stuck, number)
        eventually(lambda: not working_in(servers))
        return process.returncode, output

    return run


def outcomes(suite):
    return {name: row["outcome"] for name, row in suite.rows().items()}


@pytest.mark.parametrize("stage", STAGES)
def test_ctrl_c_leaves_no_server_and_reports_what_ran(suite, stop, stage):
    status, output = stop(stage, signal.SIGINT, "--aitest-json=report.json")

    assert status == pytest.ExitCode.INTERRUPTED, output
    assert "1 passed" in output
    assert outcomes(suite) == {"test_finishes": "passed", "test_stuck": "interrupted"}
    assert len(suite.rows()["test_stuck"]["runs"]) == STAGES[stage][2]
    assert list((suite.path / "tmp").glob("aitest-??????")) == []


def test_ctrl_c_while_a_server_is_given_time_to_leave_keeps_the_tests_runs(suite):
    (suite.path / "servers").mkdir()
    suite.write(SUITE.replace("STATEMENT", 'aitest_run(agent(Script(["paid for"])), "Go")'))

    with suite.start("--aitest-json=report.json") as process:
        signal_when(process, (suite.path / "servers/lingering").exists, signal.SIGINT)

    assert [run["final_response"] for run in suite.rows()["test_stuck"]["runs"]] == ["paid for"]
    eventually(lambda: not working_in(suite.path / "servers"))


def test_ctrl_c_under_xdist_reports_the_finished_tests(suite, stop):
    status, output = stop("server call", signal.SIGINT, "-n1", "--aitest-json=report.json")

    assert status == pytest.ExitCode.INTERRUPTED, output
    assert outcomes(suite)["test_finishes"] == "passed"


def test_ctrl_c_during_the_summary_costs_no_report(suite, model):
    model.queue(Hang())
    suite.write('def test_it(aitest_run): assert aitest_run(Agent(Script(["done"])), "Go")')

    with suite.start("--aitest-summary", "--aitest-json=report.json") as process:
        output = signal_when(process, lambda: model.requests, signal.SIGINT)

    assert outcomes(suite) == {"test_it": "passed"}
    assert "Traceback" not in output


def test_after_a_kill_the_journal_gives_every_report(suite, stop):
    status, _ = stop("trials", signal.SIGKILL)

    targets = ["--json=report.json", "--md=report.md", "--html=report.html"]
    rendered = suite.pytester.run(PROGRAM, "report", *targets)

    assert (status, rendered.ret) == (-signal.SIGKILL, 0)
    assert outcomes(suite) == {"test_finishes": "passed"}
    assert "1 passed" in (suite.path / "report.md").read_text()
    assert json.dumps("test_it.py::test_finishes") in (suite.path / "report.html").read_text()
