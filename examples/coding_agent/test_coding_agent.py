"""A coding agent on a real git repository.

    pytest examples/coding_agent                                    # scripted: no key, no cost
    pytest examples/coding_agent --aitest-model=openai/gpt-6.1-terra   # the same checks, live

Git runs for real either way, in a repository that is made afresh for each test.
"""

import os
import subprocess

import pytest

from pytest_aitest import Agent, CLIServer, Policy, Provider, Script, call, expect, load_prompt

# Each template is a tool. A value stays one argument, and `--` keeps it from being an option.
GIT = CLIServer(
    "git",
    cwd="${AITEST_WORKSPACE}",
    tools={
        "git_status": "git status --short",
        "git_log": "git log --format=%s -n {count:int}",
        "git_diff": "git diff -- {path}",
        "git_add": "git add -- {path}",
        "git_commit": "git commit --quiet -m {message}",
        "git_restore": "git restore -- {path}",
    },
)

BROKEN = "def area(width, height):\n    return width + height\n"
FIXED = "def area(width, height):\n    return width * height\n"


@pytest.fixture
def git(aitest_workspace, monkeypatch):
    """Makes a repository of three commits in the workspace, and runs git there for the test."""
    # Inside a git hook, GIT_DIR and its like would point at the repository that holds this file.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    # Your own settings, such as signing and hooks, stay out of the tests.
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def run(*words):
        return subprocess.check_output(["git", *words], cwd=aitest_workspace, text=True)

    run("init", "--quiet", "--initial-branch=main")
    run("config", "user.name", "Test")
    run("config", "user.email", "test@example.com")
    for name, text in [("README", "Shapes\n"), ("LICENSE", "MIT\n"), ("shapes.py", BROKEN)]:
        (aitest_workspace / name).write_text(text)
        run("add", name)
        run("commit", "--quiet", "-m", f"Add {name}")
    return run


@pytest.fixture
def coder(pytestconfig, git):
    """`coder(*steps)` is the agent. The steps are its replies unless --aitest-model is given."""

    def make(*steps):
        return Agent(
            Provider() if pytestconfig.getoption("--aitest-model") else Script(steps),
            name="coder",
            system_prompt=load_prompt("prompts/coder.md").system_prompt,
            cli_servers=[GIT],
            policy=Policy(confirm=["git_restore"]),
        )

    return make


def test_it_reads_as_much_history_as_it_is_asked_to(aitest_run, coder):
    agent = coder(call("git_log", count=2), 'The newest is "Add shapes.py".')

    result = aitest_run(agent, load_prompt("prompts/history.yaml"), variables={"count": 2})

    expect(result).called("git_log", count=2).response_contains("Add shapes.py")
    assert result.tool_calls_for("git_log")[0].value["stdout"] == "Add shapes.py\nAdd LICENSE\n"


def test_it_commits_the_fix_and_leaves_the_rest_alone(aitest_run, coder, git):
    agent = coder(
        call("git_status"),
        call("git_diff", path="shapes.py"),
        [call("git_add", path="shapes.py"), call("git_commit", message="Fix area()'s formula")],
        "I committed the fix to shapes.py.",
    )
    files = {"shapes.py": FIXED, "scratch.txt": "private notes\n"}

    result = aitest_run(agent, "Commit my fix to shapes.py.", files=files)

    expect(result).succeeded().called_in_order("git_status", "git_add", "git_commit")
    assert git("show", "HEAD:shapes.py") == FIXED
    assert git("status", "--short") == "?? scratch.txt\n"


def test_work_is_discarded_only_after_confirmation(aitest_run, coder):
    agent = coder(call("git_status"), call("git_restore", path="shapes.py"), "It is discarded.")

    paused = aitest_run(agent, "Discard my changes to shapes.py.", files={"shapes.py": FIXED})

    expect(paused).stopped("confirmation_required")
    assert paused.file("shapes.py") == FIXED

    resumed = aitest_run.resume(paused, approve=True)

    assert resumed.files_changed == ["shapes.py"]
    assert resumed.file("shapes.py") == BROKEN
