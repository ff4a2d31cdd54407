"""`CLIServer(command=...)`: one tool, whose arguments the model writes."""

import json
from pathlib import Path

import pytest

from pytest_aitest import CLIServer, ConfigError, ServerStartError, call

SHELLS = [None, "sh", "bash"]


@pytest.mark.parametrize(("prefix", "name"), [(None, "notes_execute"), ("n", "n_execute")])
def test_the_tool_is_named_after_the_prefix_or_the_server(offer, prefix, name):
    tools = offer(cli_servers=[CLIServer("notes", "echo", tool_prefix=prefix)])

    assert list(tools) == [name]
    assert tools[name].server_name == "notes"
    assert tools[name].input_schema["properties"]["args"]["type"] == "string"
    assert "echo" in tools[name].description


def test_the_result_is_json_with_the_exit_code_and_both_streams(make, program):
    program("speak", 'echo "out $1"; echo "err $2" >&2')

    made = make(call("s_execute", args="é 2"), cli_servers=[CLIServer("s", "speak")])

    assert json.loads(made.result) == {"exit_code": 0, "stdout": "out é\n", "stderr": "err 2\n"}
    assert made.value == json.loads(made.result)
    assert (made.error, made.error_code, made.executed, made.server) == (None, None, True, "s")


def test_a_failing_command_keeps_its_result_and_is_a_tool_error(make, program):
    program("fussy", "echo half; echo 'no such branch' >&2; exit 3")

    made = make(call("f_execute", args=""), cli_servers=[CLIServer("f", "fussy")])

    assert json.loads(made.result) == {
        "exit_code": 3,
        "stdout": "half\n",
        "stderr": "no such branch\n",
    }
    assert (made.error_code, made.executed) == ("tool_error", True)
    assert made.error == "exit code 3: no such branch"


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("", []),
        ("""commit -m "it's  done" '' a\\ b""", ["commit", "-m", "it's  done", "", "a b"]),
        ("a && b | c; d > e &", ["a", "&&", "b", "|", "c;", "d", ">", "e", "&"]),
        ("$HOME ${HOME} $(id) `id` ~ * !!", ["$HOME", "${HOME}", "$(id)", "`id`", "~", "*", "!!"]),
        (r"#12 \d+ C:\new", ["#12", r"\d+", r"C:\new"]),
        ("'two\nlines'\nnext {hole} 日本", ["two\nlines", "next", "{hole}", "日本"]),
    ],
    ids=["none", "quotes", "operators", "expansions", "hash and backslash", "lines"],
)
def test_what_the_model_writes_is_split_into_words_and_stays_data(make, argv, shell, args, words):
    server = CLIServer("a", "argv", shell=shell, cwd="${AITEST_WORKSPACE}")

    assert argv(make(call("a_execute", args=args), cli_servers=[server])) == words


@pytest.mark.parametrize("shell", SHELLS)
def test_the_commands_own_words_come_first(make, argv, shell):
    server = CLIServer("a", "argv --repo 'my repo'", shell=shell)

    made = make(call("a_execute", args="status"), cli_servers=[server])

    assert argv(made) == ["--repo", "my repo", "status"]


def test_args_may_be_left_out(make, argv):
    assert argv(make(call("a_execute"), cli_servers=[CLIServer("a", "argv own")])) == ["own"]


def test_the_users_command_may_use_the_shell_while_the_model_may_not(make, argv):
    server = CLIServer("a", 'WORD=mine && argv "$WORD"')

    assert argv(make(call("a_execute", args="$WORD"), cli_servers=[server])) == ["mine", "$WORD"]


def test_allow_shell_syntax_gives_the_model_pipes_and_chains(make):
    server = CLIServer("e", "echo", allow_shell_syntax=True)

    made = make(call("e_execute", args="abc | tr a-z A-Z && echo next"), cli_servers=[server])

    assert made.value["stdout"] == "ABC\nnext\n"


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_named_shell_is_the_one_that_runs(make, shell):
    server = CLIServer("e", 'echo "$0"', shell=shell)

    printed = make(call("e_execute"), cli_servers=[server]).value["stdout"]

    assert Path(printed.strip()).name == shell


def test_a_path_is_one_word_whatever_it_holds(make, program):
    path = program("my tool (v2)", "echo found")

    assert make(call("p_execute"), cli_servers=[CLIServer("p", path)]).value["stdout"] == "found\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"args": "say 'hello"}, "quote is not closed"),
        ({"args": "a\0b"}, "NUL"),
        ({"args": ["a", "b"]}, "string"),
        ({"arguments": "a"}, "arguments"),
    ],
)
def test_bad_arguments_are_refused_and_nothing_runs(make, aitest_workspace, arguments, cause):
    server = CLIServer("t", "touch ran", cwd=aitest_workspace)

    made = make(call("t_execute", arguments), cli_servers=[server])

    assert (made.error_code, made.executed) == ("invalid_arguments", False)
    assert cause in made.error
    assert list(aitest_workspace.iterdir()) == []


def test_help_is_not_asked_for_by_default(offer, program, tmp_path):
    program("shy", f"touch '{tmp_path}/ran'; echo usage")

    assert "usage" not in offer(cli_servers=[CLIServer("s", "shy")])["s_execute"].description
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("source", "options", "shown"),
    [
        ('echo "asked with $*"', {}, "asked with --help"),
        ('echo "asked with $*"', {"help_flag": "help all"}, "asked with help all"),
        ("echo 'usage: on stderr' >&2; exit 129", {}, "usage: on stderr"),
        ("echo usage", {"description": "Keeps notes."}, "Keeps notes.\n\nusage"),
        ("yes usage | head -c 9000", {}, "more characters]"),
    ],
    ids=["default flag", "other flag", "stderr and failure", "after a description", "cut"],
)
def test_discovered_help_ends_the_description(offer, program, source, options, shown):
    program("helpful", source)

    tools = offer(cli_servers=[CLIServer("h", "helpful", discover_help=True, **options)])

    assert tools["h_execute"].description.endswith(shown)


@pytest.mark.parametrize(
    ("source", "timeout", "cause"),
    [("true", 30, "printed nothing"), ("sleep 600", 0.2, "timed out")],
)
def test_help_that_does_not_come_says_what_to_set(offer, program, source, timeout, cause):
    program("mute", source)

    with pytest.raises(ServerStartError, match=f"{cause}.*help_flag"):
        offer(cli_servers=[CLIServer("m", "mute", discover_help=True, timeout=timeout)])


def test_a_description_is_used_as_it_is(offer):
    server = CLIServer("old", "echo", description="Use: list, get ID")

    assert offer(cli_servers=[server])["old_execute"].description == "Use: list, get ID"


def test_a_missing_program_is_found_before_the_model_is_asked(offer):
    with pytest.raises(ServerStartError, match=r"no-such-program.*PATH"):
        offer(cli_servers=[CLIServer("x", "no-such-program --flag")])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "needs a command, or tools"),
        ({"command": "echo 'open"}, "quote is not closed"),
        ({"command": "echo", "timeout": 0}, "timeout"),
        ({"command": "echo", "timeout": "soon"}, "soon"),
        ({"command": "echo", "shell": "fish"}, "fish.*bash"),
        ({"command": "echo", "cwd": "no-such-folder"}, "no-such-folder"),
    ],
)
def test_a_server_that_cannot_work_is_refused(offer, fields, message):
    with pytest.raises(ConfigError, match=message):
        offer(cli_servers=[CLIServer("x", **fields)])
