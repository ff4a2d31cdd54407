import os

import pytest

from pytest_aitest import Agent, Script


@pytest.fixture
def program(tmp_path, monkeypatch):
    """`program(name, source)` puts a shell script on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def install(name, source):
        path = folder / name
        path.write_text(f"#!/bin/sh\n{source}\n")
        path.chmod(0o755)
        return path

    return install


@pytest.fixture
def argv(program):
    """Installs the program `argv`, and returns a reader of the arguments that a call gave it."""
    program("argv", r"""for word; do printf '%s\037' "$word"; done""")

    def read(made):
        assert made.error is None
        return made.value["stdout"].split("\x1f")[:-1]

    return read


@pytest.fixture
def make(aitest_run):
    """`make(call, **agent_fields)` has an agent make one call, and returns the `ToolCall`."""

    def run(step, **fields):
        result = aitest_run(Agent(Script([step, "done"]), **fields), "Go")
        assert result.success
        (made,) = result.all_tool_calls
        return made

    return run


@pytest.fixture
def offer(aitest_run):
    """`offer(**agent_fields)` returns the tools that the model is shown, by name."""

    def run(**fields):
        script = Script(["done"])
        aitest_run(Agent(script, **fields), "Go")
        return {tool.name: tool for tool in script.requests[0].tools}

    return run
