"""However pytest ends, no server outlives it."""

import os
import signal

import pytest

from support import PATIENCE, eventually, is_running

STUCK_SUITE = """
    from servers import *

    @pytest.fixture(scope="session")
    def shared():
        return tracked()

    def test_finishes(aitest_run, shared):
        assert store(aitest_run, shared, "a") == "a"

    def get_stuck(request):
        Path("stuck").touch()
        return call("slow", ms=600_000, message="never")

    def stuck_agent():
        script = Script([call("list_keys"), get_stuck])
        return Agent(script, mcp_servers=[tracked()], tool_timeout=900)
"""
BLOCKING = """
    def test_stuck(aitest_run):
        aitest_run(stuck_agent(), "Wait", timeout_ms=900_000)
"""
AWAITING = """
    async def test_stuck(aitest_run):
        await aitest_run(stuck_agent(), "Wait", timeout_ms=900_000)
"""
both_forms = pytest.mark.parametrize("test", [BLOCKING, AWAITING], ids=["blocking", "awaiting"])


def signal_when_stuck(suite, number, *args):
    with suite.start(*args) as process:
        try:
            eventually((suite.path / "stuck").exists)
            os.killpg(process.pid, number)
            process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    return process.returncode


@both_forms
def test_ctrl_c_ends_the_servers_and_reports_what_had_finished(suite, started, test):
    suite.write(STUCK_SUITE + test)

    status = signal_when_stuck(suite, signal.SIGINT, "--aitest-json=report.json")

    assert status == pytest.ExitCode.INTERRUPTED
    assert [is_running(pid) for pid in started()] == [False, False]
    finished, stuck = suite.rows()["test_finishes"], suite.rows()["test_stuck"]
    assert (finished["outcome"], stuck["outcome"]) == ("passed", "interrupted")
    assert "list_keys" in stuck["agent_result"]["tools_called"]


def test_ctrl_c_ends_the_servers_of_xdist_workers(suite, started):
    suite.write(STUCK_SUITE + BLOCKING)

    signal_when_stuck(suite, signal.SIGINT, "-n2")

    assert started()
    eventually(lambda: not any(map(is_running, started())))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_a_killed_pytest_leaves_no_server(suite, started, number):
    suite.write(STUCK_SUITE + BLOCKING)

    assert signal_when_stuck(suite, number) == -number

    assert len(started()) == 2
    eventually(lambda: not any(map(is_running, started())))


@both_forms
def test_pytest_timeout_ends_a_stuck_run_and_the_session_goes_on(suite, started, test):
    next_test = """
    def test_next(aitest_run):
        assert store(aitest_run, tracked(), "b") == "b"
    """
    suite.write(STUCK_SUITE + "\n    @pytest.mark.timeout(3)" + test + next_test)

    ran = suite.run("-p", "timeout")

    ran.assert_outcomes(passed=2, failed=1)
    ran.stdout.fnmatch_lines(["*Timeout*"])
    assert not any(map(is_running, started()))
