"""The key-value store as a command-line program."""

import json
import shlex
import subprocess
import sys

import pytest

from pytest_aitest import Agent, CLIServer, Script, call

TWIN = [sys.executable, "-m", "pytest_aitest.testing.cli_server"]


def twin(*words, typed=""):
    return subprocess.run([*TWIN, *words], input=typed, capture_output=True, text=True, timeout=120)


def test_each_tool_answers_as_the_mcp_server_does(aitest_run, kv):
    session = [
        ("set colour dark red", call("set", key="colour", value="dark red"), None),
        ("set count 5", call("set", key="count", value="5"), None),
        ("get colour", call("get", key="colour"), "dark red"),
        ("list_keys", call("list_keys"), '["colour","count"]'),
        ("search ^cou", call("search", pattern="^cou"), '["count"]'),
        ("calculate 2 + 3*4", call("calculate", expression="2 + 3*4"), "14"),
        ("compare 10 9", call("compare", a="10", b="9"), "greater"),
        ("transform colour length", call("transform", key="colour", operation="length"), "8"),
        ("slow 1 awake", call("slow", ms=1, message="awake"), "awake"),
        ("fail on purpose", call("fail", message="on purpose"), "error: on purpose"),
        ("delete colour", call("delete", key="colour"), None),
        ("get colour", call("get", key="colour"), "error: key 'colour' not found"),
    ]
    lines, calls, known = zip(*session, strict=True)

    answers = twin(typed="\n".join(lines)).stdout.splitlines()
    result = aitest_run(Agent(Script([list(calls), "done"]), servers=[kv]), "Go")

    assert answers == [f"error: {c.error}" if c.error else c.result for c in result.all_tool_calls]
    assert answers == [want or got for want, got in zip(known, answers, strict=True)]


def test_a_mistake_does_not_end_the_session_and_quit_does():
    ran = twin(typed="gett a\n\nget\nget 'open\nslow soon\ncalculate 1+1\r\nquit\ncalculate 3+4\n")

    unknown, missing, unclosed, mistyped, last = ran.stdout.splitlines()
    assert 'Did you mean "get"' in unknown
    assert "usage: get KEY" in missing
    assert "quote is not closed" in unclosed
    assert "usage: slow MS" in mistyped
    assert (last, ran.returncode) == ("2", 0)


def test_a_state_file_carries_values_from_command_to_command(aitest_run):
    command = f"{shlex.join(TWIN)} --state kv.json"
    server = CLIServer("kv", command, cwd="${AITEST_WORKSPACE}", discover_help=True)
    calls = [call("kv_execute", args=args) for args in ("set t '-5 °C'", "get t", "get other")]

    result = aitest_run(Agent(Script([calls, "done"]), servers=[server]), "Go")

    _, found, missing = (made.value for made in result.all_tool_calls)
    assert found == {"exit_code": 0, "stdout": "-5 °C\n", "stderr": ""}
    assert missing == {"exit_code": 1, "stdout": "", "stderr": "error: key 'other' not found\n"}
    assert json.loads(result.file("kv.json")) == {"t": "-5 °C"}
    assert "transform KEY OPERATION" in result.available_tools[0].description


@pytest.mark.parametrize("content", ['{"a": ', "[1]"])
def test_a_damaged_state_file_is_named_and_left_alone(tmp_path, content):
    state = tmp_path / "kv.json"
    state.write_text(content)

    ran = twin("--state", state, "set", "a", "1")

    assert ran.returncode != 0
    assert str(state) in ran.stderr
    assert state.read_text() == content
