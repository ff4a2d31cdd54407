"""Suites that are drafted for published servers cover them, replay, and catch their faults."""

import json
import sys
from pathlib import Path

import pytest

from support.drafting import HERE, Model, published
from support.vendors import LightChat

SEEDED_FAULT = [sys.executable, "-S", Path(__file__).parent / "programs/seeded_fault.py"]
# Runs each test under each fault of the tool that it is about.
CONFTEST = """
import json, pathlib, pytest

FAULTS = json.loads(pathlib.Path("faults.json").read_text())

def pytest_generate_tests(metafunc):
    metafunc.parametrize("fault", FAULTS.get(metafunc.function.__name__, []), indirect=True)

@pytest.fixture(autouse=True)
def fault(request, monkeypatch):
    monkeypatch.setenv("SEEDED_FAULT", request.param)
"""


def make_repository(project):
    def git(*words):
        author = ["-c", "user.name=Marisol", "-c", "user.email=m@example.com"]
        assert project.run("git", "-C", "files", *author, *words).returncode == 0

    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Begin")
    git("branch", "spring")
    (project.path / "files/notes/budget.txt").write_text("Ceiling: 51000 crowns\n")
    git("add", ".")
    (project.path / "files/notes/plan.txt").write_text("Owner: Joachim\n")
    (project.path / "files/scratch.md").write_text("Think it over.\n")


def faults_of(tool):
    takes_an_item = set(tool["input_schema"].get("required", [])) - {
        "repo_path",
        "message",
        "branch_type",
        "target",
        "revision",
    }
    kinds = ["returns_nothing" if tool["annotations"]["readOnlyHint"] else "does_not_write"]
    return [f"{tool['name']} {kind}" for kind in kinds + ["wrong_item"] * bool(takes_an_item)]


@pytest.mark.parametrize("name", ["filesystem", "memory", "git"])
def test_a_drafted_suite(project, serve, node_bin, mcp1_bin, name):
    # It starts the server about a hundred times.
    project.timeout *= 3
    for path, content in published.FILES.items():
        (project.path / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (project.path / "files" / path).write_text(content)
    if name == "git":
        make_repository(project)
    tasks, command = {
        "filesystem": (published.FILESYSTEM, [node_bin / "mcp-server-filesystem", HERE]),
        "memory": (published.MEMORY, [node_bin / "mcp-server-memory"]),
        "git": (published.GIT, [mcp1_bin / "mcp-server-git"]),
    }[name]
    server = ["--env", f"MEMORY_FILE_PATH={HERE}/memory.jsonl", "--", *SEEDED_FAULT, *command]
    model = project.use(serve(LightChat(respond=Model(tasks))))
    options = ["--out", "tests", "--files", "files", "--allow-writes", "--count", len(tasks)]

    drafted = json.loads(project.aitest("draft", *options, "--json", *server).stdout)

    tools = json.loads(project.aitest("tools", "--json", *server).stdout)
    assert (len(drafted["tests"]), drafted["pass_rate"]) == (len(tasks), 1)
    assert len(drafted["not_covered"]) <= 0.1 * len(tools)
    for ruff in ["check", "--select=E4,E7,E9,F,B,UP,PT"], ["format", "--diff"]:
        ran = project.run(sys.executable, "-m", "ruff", *ruff, "--isolated", "tests")
        assert ran.returncode == 0, ran.stdout

    asked = len(model.requests)
    replayed = project.run("pytest", "tests", "--aitest-mode=replay", "--aitest-strict")
    assert f"{len(tasks)} passed" in replayed.stdout.splitlines()[-1], replayed.stdout
    assert len(model.requests) == asked

    of_tool = {tool["name"]: faults_of(tool) for tool in tools}
    about = {test["name"]: test["reference_calls"] for test in drafted["tests"]}
    project.save(
        "faults.json", {name: of_tool[calls[-1]["name"]] for name, calls in about.items() if calls}
    )
    (project.path / "conftest.py").write_text(CONFTEST)
    project.run("pytest", "tests", "--aitest-json=report.json")
    failed = [test for test in project.load()["tests"] if test["outcome"] == "failed"]
    caught = {test["params"]["fault"] for test in failed if "blame" not in test}
    seeded = {fault for faults in of_tool.values() for fault in faults}
    print(f"{name}: caught {len(caught)} of {len(seeded)}; missed {sorted(seeded - caught)}")
    assert len(caught) >= 0.8 * len(seeded)
