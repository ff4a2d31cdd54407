"""The plugin beside others, on the newest pytest and on the oldest."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from html import unescape
from pathlib import Path

import pytest

from support import eventually
from support.processes import working_in

COUNTERPARTS = Path(__file__).parents[2] / ".counterparts"

TOOLS = """
    def called_in_the_test() -> str:
        return "one"

    async def awaited_in_the_test() -> str:
        return "two"

    def never_called() -> str:
        return "three"
"""
WHOLE_SUITE = """
    import tools
    from support.stress.plans import UNRULY

    def agent():
        steps = [call("echo"), call("called_in_the_test"), call("awaited_in_the_test")]
        functions = [tools.called_in_the_test, tools.awaited_in_the_test, tools.never_called]
        return Agent(Script([steps, "done"]), tools=functions, mcp_servers=[MCPServer(UNRULY)])

    @pytest.fixture
    def anyio_backend():
        return "asyncio"

    def test_blocking(aitest_run):
        assert aitest_run(agent(), "Go").no_errors()

    @pytest.mark.aitest(trials=2)
    class TestTrials:
        def test_it(self, aitest_run):
            assert not hasattr(self, "used")
            self.used = aitest_run(agent(), "Go")

    @pytest.mark.aitest(trials=2)
    @MARKER
    async def test_awaiting(aitest_run):
        assert (await aitest_run(agent(), "Go")).no_errors()

    @pytest.mark.session("chat")
    def test_opens(aitest_run):
        aitest_run(agent(), "First")

    @pytest.mark.session("chat")
    def test_goes_on(aitest_run):
        assert aitest_run(agent(), "Second").messages[0].content == "First"

    def test_fails(aitest_run):
        assert aitest_run(agent(), "Say <b>it</b>").tool_was_called("never_called")
"""
OUTCOMES = dict.fromkeys(
    ["test_blocking", "TestTrials::test_it", "test_awaiting", "test_opens", "test_goes_on"],
    "passed",
) | {"test_fails": "failed"}


@pytest.fixture
def use(suite, monkeypatch):
    """`use(name)` puts the packages of requirements/NAME.txt before those of this environment."""

    def put_first(name):
        found = list(COUNTERPARTS.glob(f"{name}/lib/python*/site-packages"))
        assert found, f"{COUNTERPARTS / name} is missing. scripts/test installs it."
        monkeypatch.setenv("PYTHONPATH", str(found[0]), prepend=os.pathsep)

    return put_first


def write_whole_suite(suite, marker="pytest.mark.aitest"):
    suite.write(TOOLS, "tools.py", prelude=False)
    suite.write(WHOLE_SUITE.replace("MARKER", marker))


def outcomes(suite):
    return {name: row["outcome"] for name, row in suite.rows().items()}


# tests/plugin/test_async.py has these on the newest pytest.
@pytest.mark.parametrize(
    ("args", "marker"),
    [
        ([], "pytest.mark.aitest"),
        (["-p", "asyncio"], "pytest.mark.asyncio"),
        (["-p", "asyncio", "--asyncio-mode=auto"], "pytest.mark.aitest"),
        (["-p", "anyio"], "pytest.mark.anyio"),
        (["-n2", "-p", "timeout", "--timeout=600"], "pytest.mark.aitest"),
    ],
    ids=["alone", "asyncio strict", "asyncio auto", "anyio", "xdist and timeout"],
)
def test_the_oldest_pytest_runs_and_reports_a_whole_suite(suite, use, args, marker):
    use("pytest8")
    write_whole_suite(suite, marker)

    ran = suite.run(*args, "--aitest-json=report.json")

    ran.stdout.fnmatch_lines(["*pytest-8.0.*", "*- aitest -*", "*user*Say <b>it</b>"])
    ran.assert_outcomes(passed=5, failed=1, warnings=0)
    assert outcomes(suite) == OUTCOMES


@pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["serial", "xdist"])
def test_coverage_sees_the_tools_and_pytest_html_shows_the_transcript(suite, use, workers):
    use("plugins")
    write_whole_suite(suite)
    coverage = ["-p", "pytest_cov", "--cov=tools", "--cov-report=json"]
    html = [
        "-p",
        "metadata",
        "-p",
        "pytest_html.plugin",
        "-p",
        "html_fixtures",
        "--html=pytest.html",
    ]

    ran = suite.run(*workers, *coverage, *html, "--aitest-json=report.json")

    ran.assert_outcomes(passed=5, failed=1, warnings=0)
    assert outcomes(suite) == OUTCOMES
    assert suite.report("coverage.json")["files"]["tools.py"]["missing_lines"] == [8]
    shown = pytest_html_rows(suite.path / "pytest.html")
    assert {name: row["result"].lower() for name, row in shown.items()} == OUTCOMES
    assert re.search("user +Say &lt;b&gt;it", shown["test_fails"]["log"])


def pytest_html_rows(path):
    data = json.loads(unescape(re.search('data-jsonblob="([^"]*)"', path.read_text())[1]))
    return {name.partition("::")[2]: row for name, (row,) in data["tests"].items()}


def test_a_pass_rate_does_not_excuse_too_little_coverage(suite, use):
    use("plugins")
    write_whole_suite(suite)
    options = ["-p", "pytest_cov", "--cov=tools", "--aitest-min-pass-rate=50"]

    assert suite.run(*options, "--cov-fail-under=50").ret == pytest.ExitCode.OK
    assert suite.run(*options, "--cov-fail-under=100").ret == pytest.ExitCode.TESTS_FAILED


# tests/plugin/test_interruption.py has the other method, which raises in the test.
def test_a_timeout_that_ends_the_process_leaves_a_journal_and_no_server(suite):
    (suite.path / "servers").mkdir()
    suite.write(
        """
        from support.stress.plans import UNRULY

        @pytest.fixture(scope="module")
        def server():
            return MCPServer([*UNRULY, "stubborn", "parent"], cwd="servers")

        def test_finishes(aitest_run, server):
            assert aitest_run(Agent(Script([call("echo"), "done"]), mcp_servers=[server]), "Go")

        @pytest.mark.timeout(1, method="thread")
        def test_stuck(aitest_run, server):
            aitest_run(Agent(Script([call("block")]), mcp_servers=[server]), "Go")
        """
    )

    ran = suite.run("-p", "timeout")

    assert ran.ret == 1
    ran.stdout.fnmatch_lines(["*+ Timeout +*", "*in test_stuck"])
    eventually(lambda: not working_in(suite.path / "servers"))
    (journal,) = suite.path.glob(".aitest/journal-*")
    assert json.loads(journal.read_text())["name"] == "test_it.py::test_finishes"


SOCKET_WORKER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen("127.0.0.1:0", socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.exec_from_one_connection(listener)
"""


@contextmanager
def socket_worker(folder):
    """Gives the options that send every test to a worker in that folder."""
    command = [sys.executable, "-c", SOCKET_WORKER]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            port = int(process.stdout.readline())
            yield ["-p", "xdist", "--dist=load", f"--tx=socket=127.0.0.1:{port}//chdir=."]
        finally:
            process.kill()


def test_a_socket_worker_replays_in_its_own_folder_and_the_controller_reports(
    suite, model, tmp_path
):
    suite.write(
        """
        from pathlib import Path
        from support.stress.plans import UNRULY

        HERE = Path(__file__).parent

        def test_replayed(aitest_run):
            agent = Agent(Provider("openai/gpt-5-mini"), mcp_servers=[MCPServer(UNRULY)])
            assert aitest_run(agent, f"Tidy {HERE}").final_response == "Hello"

        @pytest.mark.aitest(trials=2)
        def test_names_its_folder(aitest_run):
            assert aitest_run(Agent(Script([str(HERE)])), "Where?")
        """
    )
    suite.run("--aitest-mode=record").assert_outcomes(passed=2)
    unused = "cassettes/test_it/test_gone-0123abcd.json"
    suite.write("{}", unused)
    far = shutil.copytree(suite.path, tmp_path / "far", ignore=shutil.ignore_patterns(".*", "__*"))

    with socket_worker(far) as options:
        ran = suite.run(*options, "--aitest-mode=replay", "--aitest-json=report.json")

    ran.assert_outcomes(passed=2)
    ran.stdout.fnmatch_lines(["1 unused cassette*", f"  {unused}"])
    replayed, named = suite.rows()["test_replayed"], suite.rows()["test_names_its_folder"]
    assert (replayed["agent_result"]["source"], len(model.requests)) == ("cassette", 1)
    assert [run["final_response"] for run in named["runs"]] == [str(far)] * 2
    assert not (far / ".aitest").exists()
    assert not (far / "report.json").exists()
