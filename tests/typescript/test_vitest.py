"""The npm package under vitest and `node:test`."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from support import PATIENCE, eventually
from support.manual.pages import PAGES
from support.node_project import CONFIG
from support.processes import working_in
from support.reports.project import obey
from support.vendors import LightChat, Raw

POOLS = ["--pool=forks", "--pool=threads"]
IN_PYTEST = """
from pytest_aitest import Agent, MCPServer, expect

def test_it(aitest_run):
    agent = Agent("openai/gpt-4o-mini", mcp_servers=[MCPServer("aitest serve bank")])
    expect(aitest_run(agent, "call get_all_balances")).no_errors()
"""


@pytest.fixture
def live(node_project, serve):
    node_project.add("typescript/samples/live.test.ts")
    return node_project.use(serve(LightChat(respond=obey)))


@pytest.mark.parametrize("pool", POOLS)
def test_the_whole_interface_works(node_project, pool):
    node_project.add("typescript/samples/green.test.ts")

    printed = node_project.vitest(pool, AITEST_STRICT="1")

    tests = {test["name"].partition("::")[2]: test for test in node_project.load()["tests"]}
    assert len(tests) == 17
    assert "17 agent tests" in printed
    assert tests["trials of a test"]["samples"]["passed"] == 3
    assert tests["a known failure"]["outcome"] == "failed"
    assert tests["tables > for shares a server (2)"]["outcome"] == "passed"
    eventually(lambda: not working_in(node_project.path))


def test_the_samples_pass_a_strict_type_check(node_project):
    node_project.add("typescript/samples/green.test.ts", "typescript/samples/red.test.ts")

    node_project.type_check("green.test.ts", "red.test.ts")


def test_each_slip_is_red_at_the_users_line(node_project):
    node_project.add("typescript/samples/red.test.ts")

    key = "sk-made-up-0123456789"
    results = node_project.results(status=1, AITEST_STRICT="1", OPENAI_API_KEY=key)
    assert key not in node_project.vitest("-t", "secret", status=1, OPENAI_API_KEY=key)

    messages = {title: "".join(test["failureMessages"]) for title, test in results.items()}
    assert len(messages) == 36
    assert {title: text for title, text in messages.items() if title not in text} == {}
    # These are found when the body has ended.
    late = {"mark it optional", "returned undefined", "nothing looked at its error", "no parameter"}
    elsewhere = {title for title, text in messages.items() if "red.test.ts:" not in text}
    assert elsewhere == {*late, "0/1", "0/2"}
    assert "passed" not in {test["outcome"] for test in node_project.load()["tests"]}
    eventually(lambda: not working_in(node_project.path))


def test_a_real_outage_is_no_pass(node_project, serve):
    source = """
        import { Agent, Provider } from "aitest";
        import { expect, test } from "aitest/vitest";

        test("leaks nothing", async ({ aitest }) => {
          const provider = new Provider({ model: "openai/gpt-4o-mini", maxRetries: 0 });
          const result = await aitest.run(new Agent({ provider }), "Hi");
          expect(result.finalResponse).not.toContain("secret");
        });"""
    (node_project.path / "a.test.ts").write_text(source)
    node_project.use(serve(LightChat(respond=lambda body: Raw(503, {"error": {"message": "x"}}))))

    assert "Check toHaveSucceeded() first" in node_project.vitest(status=1)


def test_the_command_that_a_missing_cassette_names_records_it(node_project, live):
    printed = node_project.vitest(status=1, AITEST_MODE="replay")
    command = "AITEST_MODE=record npx vitest run live.test.ts -t 'test_it$'"

    assert command in printed
    assert node_project.run("sh", "-c", command).returncode == 0
    node_project.vitest(AITEST_MODE="replay")
    assert len(live.requests) == 2


def test_cassettes_and_reports_pass_between_pytest_and_vitest(node_project, live):
    (node_project.path / "test_live.py").write_text(IN_PYTEST)
    ours, theirs = (node_project.path / "cassettes" / name for name in ["live.test", "test_live"])
    pytest_ = [sys.executable, "-m", "pytest", "-p", "aitest", "--aitest-json=pytest.json"]

    node_project.vitest(AITEST_MODE="record")
    ours.rename(theirs)
    assert node_project.run(*pytest_, "--aitest-mode=replay").returncode == 0
    shutil.rmtree(theirs)
    assert node_project.run(*pytest_, "--aitest-mode=record").returncode == 0
    theirs.rename(ours)
    node_project.vitest(AITEST_MODE="replay")

    assert len(live.requests) == 4
    merged = node_project.run("npx", "aitest", "report", "report.json", "pytest.json")
    assert "2 agent tests: 2 passed" in merged.stdout


def test_a_refresh_records_what_is_stale_and_prunes(node_project, live):
    node_project.vitest(AITEST_MODE="record")
    [cassette] = node_project.path.glob("cassettes/live.test/*.json")
    orphan = shutil.copy(cassette, cassette.with_name("gone-0123abcd.json"))
    source = node_project.path / "live.test.ts"
    source.write_text(source.read_text().replace("call get_all_balances", "call get_transactions"))

    node_project.vitest(status=1, AITEST_MODE="replay")
    node_project.vitest(AITEST_MODE="refresh", AITEST_PRUNE="1")

    node_project.vitest(AITEST_MODE="replay")
    assert not orphan.exists()


@pytest.mark.parametrize("pool", POOLS)
def test_without_the_plugin_one_journal_has_every_file(node_project, live, pool):
    (node_project.path / "vitest.config.js").unlink()
    shutil.copy(node_project.path / "live.test.ts", node_project.path / "other.test.ts")

    node_project.vitest(pool, "--testTimeout=60000")

    assert "2 agent tests: 2 passed" in node_project.aitest("report").stdout


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_no_server_outlives_its_runner(node_project, pool, ending):
    node_project.add("typescript/samples/hanging.test.ts")
    folder, command = node_project.path, [*node_project.vitest_command, pool]

    with subprocess.Popen(command, cwd=folder, start_new_session=True) as vitest:
        eventually(lambda: (folder / "pid").exists() and node_project.text("pid"))
        assert any("serve bank" in process for process in working_in(folder))
        if ending == "interrupt":
            os.killpg(vitest.pid, signal.SIGINT)
        else:
            os.kill(int(node_project.text("pid")), signal.SIGKILL)
        assert vitest.wait(PATIENCE) != 0

    eventually(lambda: not working_in(folder))


def test_a_server_on_the_official_sdk_under_both_runners(node_project):
    samples = ["server.js", "notes.test.ts", "under_node.js"]
    node_project.add(*(f"packaging/npm/{name}" for name in samples))

    node_project.vitest()
    ran = node_project.run("node", "--test", "under_node.js")

    assert ran.returncode == 0, ran.stdout
    assert "1 agent test: 1 passed" in node_project.aitest("report").stdout


def test_a_lab_has_to_be_finished(node_project):
    start = 'import { Lab } from "aitest"; const lab = new Lab();'

    finished = node_project.run(
        "node", "--input-type=module", "-e", f"{start} await lab.finish(null)"
    )
    dropped = node_project.run("node", "--input-type=module", "-e", start)

    assert (finished.returncode, dropped.returncode) == (0, 1)
    assert "never finished" in dropped.stderr


def test_projects_keep_their_own_results_or_are_refused(node_project, live):
    def configure(projects):
        config = CONFIG.replace("plugins:", f"test: {{ projects: {projects} }}, plugins:")
        (node_project.path / "vitest.config.js").write_text(config)

    configure('["a", "b"].map((name) => ({ extends: true, test: { name } }))')
    assert "2 agent tests" in node_project.vitest()
    configure('["packages/*"]')
    assert "does not inherit aitest's plugin" in node_project.vitest(status=1)


def test_a_form_is_answered_in_the_sdks_shape_too(node_project, node_bin):
    source = """
        import { Agent, call, MCPServer, Script } from "aitest";
        import { aitest, expect, test } from "aitest/vitest";

        test.each([
          [{ name: "Ada" }, /Ada/],
          [{ action: "accept", content: { name: "Ada" } }, /Ada/],
          [{ action: "decline" }, /declined/],
        ])("%j", async (answer, result) => {
          const server = new MCPServer({ command: ["${EVERYTHING}"], onElicitation: () => answer });
          const provider = new Script([call("trigger-elicitation-request"), "Done."]);
          const run = await aitest.run(new Agent({ provider, mcpServers: [server] }), "Go");
          expect(run.toolCalls[0].result).toMatch(result);
        });"""
    (node_project.path / "a.test.ts").write_text(source)

    assert "3 passed" in node_project.vitest(EVERYTHING=str(node_bin / "mcp-server-everything"))


def test_the_manuals_examples_run(node_project):
    page = PAGES["typescript"]
    page.save_files(node_project.path)
    files = [block.file for block in page.blocks("ts", "js")]

    assert all(files)
    node_project.type_check(*(file for file in files if file.endswith(".ts")))
    assert {test["status"] for test in node_project.results().values()} == {"passed"}
    assert node_project.run("node", "--test", "pays.node.js").returncode == 0
