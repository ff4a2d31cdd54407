"""A command's surroundings, its limits, and what it leaves running."""

from datetime import timedelta
from pathlib import Path

import pytest

from pytest_aitest import Agent, CLIServer, ConfigError, Script, call
from support import eventually, is_running


def running(command, **options):
    return [CLIServer("dev", tools={"it": command}, **options)]


def test_a_command_runs_in_the_current_directory(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert make(call("it"), servers=running("pwd -P")).value["stdout"] == f"{Path.cwd()}\n"


@pytest.mark.parametrize("keyword", ["cwd", "working_dir"])
def test_the_working_directory_may_name_a_variable(make, tmp_path, monkeypatch, keyword):
    monkeypatch.setenv("WORKSPACE", str(tmp_path))

    made = make(call("it"), servers=running("pwd -P", shell="bash", **{keyword: "${WORKSPACE}"}))

    assert made.value["stdout"] == f"{tmp_path.resolve()}\n"


def test_env_is_laid_over_the_environment_less_provider_keys(make, monkeypatch):
    monkeypatch.setenv("KEPT", "kept")
    monkeypatch.setenv("REPLACED", "old")
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-children")
    command = 'echo "$KEPT $REPLACED $NUMBER [$OPENAI_API_KEY]"'

    made = make(call("it"), servers=running(command, env={"REPLACED": "${KEPT}!", "NUMBER": 7}))

    assert made.value["stdout"] == "kept kept! 7 []\n"


def test_a_variable_in_a_command_stays_one_argument(make, argv, monkeypatch):
    monkeypatch.setenv("DATA", "My Documents")

    made = make(call("it"), servers=running("argv ${DATA}/a ${OWN}", env={"OWN": "x y"}))

    assert argv(made) == ["My Documents/a", "x y"]


@pytest.mark.parametrize(
    "servers",
    [
        running("true", cwd="${NEVER_SET}"),
        running("true", env={"A": "${NEVER_SET}"}),
        running("echo ${NEVER_SET}/cache"),
    ],
    ids=["cwd", "env", "command"],
)
def test_an_unset_variable_is_named(offer, servers):
    with pytest.raises(ConfigError, match="NEVER_SET is not set"):
        offer(servers=servers)


def test_a_command_that_reads_its_input_gets_none(make):
    assert make(call("it"), servers=running("cat")).value == {
        "exit_code": 0,
        "stdout": "",
        "stderr": "",
    }


@pytest.mark.parametrize(
    ("server", "agent"),
    [
        ({"timeout": 0.1}, {}),
        ({"timeout": "100ms"}, {"tool_timeout": 600}),
        ({}, {"tool_timeout": timedelta(seconds=0.1)}),
        ({}, {"settings": {"tool_timeout": "0.1s"}}),
    ],
)
def test_the_shorter_of_the_two_time_limits_ends_a_command(make, server, agent):
    made = make(call("it"), servers=running("sleep 600", **server), **agent)

    assert (made.error_code, made.executed) == ("timeout", True)
    assert "timed out after 100 ms" in made.error


def test_a_timeout_keeps_the_output_so_far_and_ends_the_grandchildren(make, program):
    program("stubborn", "trap '' TERM; sleep 600 & echo $!; wait")

    # On a busy machine a short limit may pass before the program has printed anything.
    tries = (make(call("it"), servers=running("stubborn", timeout=limit)) for limit in (0.3, 3, 30))
    made = next(made for made in tries if made.value["stdout"])

    assert (made.error_code, made.value["exit_code"]) == ("timeout", None)
    assert eventually(lambda: not is_running(int(made.value["stdout"])))


def test_a_background_child_that_holds_the_pipe_does_not_hold_the_call(make):
    made = make(call("it"), servers=running("sleep 600 & echo $!"))

    assert made.error is None
    assert is_running(int(made.value["stdout"]))


def test_what_a_command_left_running_ends_with_the_test(suite):
    suite.write(
        """
        from pathlib import Path

        def test_starts(aitest_run):
            server = CLIServer("dev", tools={"start": "sleep 600 & echo $! > pid"})
            assert aitest_run(Agent(Script([call("start"), "ok"]), servers=[server]), "Go")

        def test_gone():
            from support import eventually, is_running
            assert eventually(lambda: not is_running(int(Path("pid").read_text())))
        """
    )

    suite.run("-o", f"pythonpath={Path(__file__).parents[1]}").assert_outcomes(passed=2)


def test_the_runs_timeout_ends_a_command_too(aitest_run, aitest_workspace):
    servers = running("echo $$ > pid; exec sleep 600", cwd=aitest_workspace)
    pid = aitest_workspace / "pid"

    for limit in (300, 3000, 20_000):
        result = aitest_run(Agent(Script([call("it")]), servers=servers), "Go", timeout_ms=limit)
        if pid.exists() and pid.read_text():
            break

    assert result.stop_reason == "timeout"
    assert result.tool_was_called("it")
    assert eventually(lambda: not is_running(int(pid.read_text())))


def test_long_output_is_cut_with_a_mark_and_the_command_still_finishes(make):
    made = make(call("it"), servers=running("yes | head -c 1000000; yes | head -c 40000 >&2"))

    assert made.value["exit_code"] == 0
    assert made.value["stdout"] == "y\n" * 16384 + "\n[cut: 967,232 more bytes]"
    assert made.value["stderr"] == "y\n" * 16384 + "\n[cut: 7,232 more bytes]"


def test_output_that_is_not_utf8_is_kept_as_far_as_it_can_be(make):
    made = make(call("it"), servers=running(r"printf 'caf\351!'"))

    assert made.value["stdout"] == "caf\ufffd!"


def test_a_command_killed_by_a_signal_has_minus_its_number(make):
    made = make(call("it"), servers=running("kill -9 $$"))

    assert (made.value["exit_code"], made.error_code) == (-9, "tool_error")


def test_a_file_that_cannot_be_run_fails_the_call_with_the_fix(make, aitest_workspace):
    (aitest_workspace / "build").write_text("#!/bin/sh\n")

    made = make(call("it"), servers=running("./build", cwd=aitest_workspace))

    assert (made.error_code, made.executed) == ("tool_error", False)
    assert "chmod" in made.error
