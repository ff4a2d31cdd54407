"""Starting a server: its command, its environment, the greeting and the waits."""

import os
import shlex
import sys
import time
from datetime import timedelta

import pytest

from pytest_aitest import Agent, ConfigError, MCPServer, Script, ServerStartError, Wait, call
from support.mcp_servers.harness import HANDSHAKE_REVISIONS, names

from .programs.puppet import MODERN


@pytest.mark.parametrize("revision", HANDSHAKE_REVISIONS)
def test_each_handshake_revision_is_spoken(play, any_puppet, revision):
    assert play.one(any_puppet(revision=revision).server(), call("echo", text="hi")).result == "hi"


def test_an_old_server_on_stdio_never_sees_the_new_probe(play, puppet):
    fake = puppet(revision="2024-11-05")

    play(fake.server())

    methods = [message["method"] for message in fake.logged("message")]
    assert methods == ["initialize", "notifications/initialized", "tools/list"]


@pytest.mark.parametrize("code", [-32601, -32602, -32022, -32600])
def test_a_server_that_refuses_the_handshake_is_started_again_on_2026_07_28(play, puppet, code):
    refusal = [code, "no handshake here", {"supported": [MODERN], "requested": "2025-11-25"}]
    fake = puppet(revision=MODERN, refuses={"initialize": refusal})

    assert play.one(fake.server(), call("echo", text="hi")).result == "hi"
    assert len(fake.logged("pid")) == 2


def test_an_unknown_revision_is_named(play, puppet):
    with pytest.raises(ServerStartError, match="1999-01-01") as raised:
        play(puppet(revision="1999-01-01").server())

    assert "ProtocolVersion(" not in str(raised.value)


def test_a_server_that_refuses_both_greetings_is_quoted(play, puppet):
    with pytest.raises(ServerStartError, match="licence has lapsed"):
        play(puppet(refuses={"initialize": [-32603, "licence has lapsed"]}).server())


@pytest.mark.parametrize("banner", ["shop 1.4\nready\n", "shop 1.4 ", '{"msg": "shop 1.4"}\n'])
def test_a_banner_on_stdout_is_skipped_and_noted_once(play, puppet, banner):
    server = puppet(stdout=banner).server()

    first, second = play(server, call("echo")), play(server, call("echo"))

    assert first.no_errors()
    assert ["shop 1.4" in note for note in first.notes] == [True]
    assert second.notes == []


def test_a_flood_on_stderr_blocks_nothing_and_its_tail_is_quoted(play, puppet):
    server = puppet(stderr="starting\n" * 50_000).server()

    result = play(server, call("shout", lines=200_000), call("exit", status=1, last_words="bye"))

    shout, end = result.all_tool_calls
    assert shout.error is None
    assert end.error.endswith("bye")
    assert len(end.error) < 2_000


def test_a_program_that_is_no_server_has_its_output_quoted(play):
    server = MCPServer([sys.executable, "-c", "print('usage: shop [options]')"])

    with pytest.raises(ServerStartError, match=r"(?s)status 0.*usage: shop"):
        play(server)


def test_a_file_that_cannot_be_executed_is_named(play, tmp_path):
    (tmp_path / "shop.py").touch()

    with pytest.raises(ServerStartError, match=r"shop\.py.*not executable"):
        play(MCPServer([tmp_path / "shop.py"]))


def test_a_string_command_is_split_without_a_shell(play, puppet):
    line = shlex.join(puppet().command) + """ 'a b' "c d" #e *.py $HOME ; |"""

    about = play.one(MCPServer(line, args=["f g"]), call("about")).value

    assert about["args"] == ["a b", "c d", "#e", "*.py", "$HOME", ";", "|", "f g"]


def test_a_variable_with_spaces_stays_one_argument(play, puppet, monkeypatch):
    monkeypatch.setenv("SHOP_DIR", "my shop")
    line = shlex.join(puppet().command) + " ${SHOP_DIR} ${SHOP_UNSET:-fallback} $${SHOP_DIR}"

    about = play.one(MCPServer(line), call("about")).value

    assert about["args"] == ["my shop", "fallback", "${SHOP_DIR}"]


def test_env_is_laid_over_ours_less_the_providers_keys(play, puppet, monkeypatch):
    keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY"]
    for name in [*keys, "SHOP_KEPT", "SHOP_REPLACED"]:
        monkeypatch.setenv(name, "outer-value")
    server = puppet().server(env={"SHOP_REPLACED": "inner", "SHOP_PORT": 80})
    expected = dict.fromkeys(keys) | {
        "PATH": os.environ["PATH"],
        "SHOP_KEPT": "outer-value",
        "SHOP_REPLACED": "inner",
        "SHOP_PORT": "80",
    }

    assert play.one(server, call("about", variables=[*expected])).value["env"] == expected


def test_a_providers_key_is_passed_when_named(play, monkeypatch, puppet):
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-the-test")
    guard = ["sh", "-c", '[ "$OPENAI_API_KEY" = key-for-the-test ] && exec "$@"', "sh"]
    server = MCPServer([*guard, *puppet().command], env={"OPENAI_API_KEY": "${OPENAI_API_KEY}"})

    assert play.one(server, call("echo")).result == "echo"


def test_a_server_starts_in_the_current_directory_or_in_cwd(play, puppet, tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path)

    folders = [play.one(puppet().server(cwd=cwd), call("about")).value for cwd in (None, "inner")]

    assert [about["cwd"] for about in folders] == [str(tmp_path), str(tmp_path / "inner")]


def test_the_workspace_reaches_arguments_env_and_cwd(play, puppet, aitest_workspace):
    mark, folder = "${AITEST_WORKSPACE}", str(aitest_workspace)
    server = puppet().server(args=[f"{mark}/db"], env={"SHOP_HOME": mark}, cwd=mark)

    about = play.one(server, call("about", variables=["SHOP_HOME", "AITEST_WORKSPACE"])).value

    assert (about["args"], about["cwd"]) == ([f"{folder}/db"], folder)
    assert about["env"] == {"SHOP_HOME": folder, "AITEST_WORKSPACE": folder}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": []}, "needs a command"),
        ({"command": "shop 'open"}, "quot"),
        ({"transport": "sse"}, "needs a url"),
        ({"transport": "websocket"}, r"websocket.*streamable-http"),
        ({"transport": "http", "url": "localhost/mcp"}, "http://"),
        ({"headers": {"X-Shop": "1"}}, "use env"),
        ({"cwd": "no-such-folder"}, "no-such-folder"),
        ({"args": ["${SHOP_UNSET}"]}, "SHOP_UNSET"),
        ({"env": {"A": "${SHOP_UNSET}"}}, "SHOP_UNSET"),
        ({"args": ["${AITEST_WORKSPACE}"], "scope": "module"}, "outlives the test"),
        ({"scope": "forever"}, "forever"),
        ({"server_delay": "soon"}, r"server_delay.*soon"),
        ({"server_delay": -1}, "server_delay"),
        ({"wait": Wait.for_tools([])}, "names none"),
        ({"wait": 5}, r"(?i)wait"),
    ],
    ids=str,
)
def test_a_setting_that_cannot_work_is_refused_before_anything_starts(
    play, puppet, fields, message
):
    fake = puppet()

    with pytest.raises(ConfigError, match=message):
        play(MCPServer(**{"command": fake.command, **fields}))
    assert fake.logged("pid") == []


def test_a_server_starts_at_its_first_run_and_is_shared_by_identity(play, puppet):
    fake = puppet()
    server, twin = fake.server(), fake.server()
    assert fake.logged("pid") == []

    pids = [play.one(each, call("about")).value["pid"] for each in (server, twin, server)]

    assert pids[0] == pids[2] != pids[1]


def test_an_agents_servers_start_in_parallel(play, puppet, tmp_path):
    # Each is silent until the other has started, so one after the other would never end.
    first = puppet(tools=["a"], meets=str(tmp_path / "puppet2.log"))
    second = puppet(tools=["b"], meets=str(first.log))

    assert names(play([first.server("a"), second.server("b")]).available_tools) == ["a", "b"]


@pytest.mark.parametrize("pattern", ["open (v1)", r"port \d+$", "[main"])
def test_a_log_wait_takes_text_or_an_expression(play, puppet, pattern):
    server = puppet(stderr="[main] open (v1) on port 81\nmore\n").server(wait=Wait.for_log(pattern))

    assert play(server).success


def test_a_log_wait_holds_the_run_until_the_line_comes(play, puppet, tmp_path):
    late = '(sleep 0.5; touch "$0"; echo warmed up >&2) & exec "$@"'
    command = ["sh", "-c", late, tmp_path / "warm", *puppet().command]

    result = play(
        MCPServer(command, wait=Wait.for_log("warmed up")),
        lambda _: f"warm: {(tmp_path / 'warm').exists()}",
    )

    assert result.final_response == "warm: True"


def test_a_tools_wait_holds_the_run_until_they_are_listed(play, any_puppet):
    server = any_puppet(tools=["a"], late_tools=["b"]).server(wait=Wait.for_tools(["a", "b"]))

    assert names(play(server).available_tools) == ["a", "b"]


@pytest.mark.parametrize(
    "pause",
    [
        {"wait": Wait.for_seconds(0.4)},
        {"server_delay": "400ms"},
        {"server_delay": timedelta(seconds=0.4)},
    ],
    ids=str,
)
def test_a_fixed_pause_is_kept(play, puppet, pause):
    began = time.monotonic()

    play(puppet().server(**pause))

    # Only a lower bound, which no slow machine can break.
    assert time.monotonic() - began >= 0.4


def test_start_up_does_not_count_against_the_runs_timeout(aitest_run, puppet):
    agent = Agent(Script(["Done."]), mcp_servers=[puppet().server(server_delay=2)])

    assert aitest_run(agent, "Go", timeout_ms=1900).success


@pytest.mark.parametrize(
    ("behaviour", "wait", "message"),
    [
        ({"mute": True}, Wait.ready(2000), "greeting"),
        ({}, Wait.for_log("never said", 2000), "never said"),
        ({"tools": ["search"]}, Wait.for_tools(["serach"], 2000), r"serach.*search"),
    ],
    ids=["ready", "log", "tools"],
)
def test_a_wait_that_runs_out_says_what_for(play, puppet, behaviour, wait, message):
    with pytest.raises(ServerStartError, match=rf"(?s){message}.*within 2.*loading the index"):
        play(puppet(stderr="loading the index\n", **behaviour).server(wait=wait))


@pytest.mark.parametrize("wait", [Wait.for_log("up"), Wait.for_tools(["a"]), Wait.for_seconds(600)])
def test_a_wait_ends_when_the_server_does(play, wait):
    with pytest.raises(ServerStartError, match=r"(?s)status 4.*no disk"):
        play(MCPServer(["sh", "-c", "echo no disk >&2; exit 4"], wait=wait))


@pytest.mark.parametrize("command", ["SHOP=1 shop", "cd shop && shop"])
def test_a_command_written_for_a_shell_is_pointed_to_env_and_cwd(aitest_run, command):
    with pytest.raises(ServerStartError, match="folder with cwd, and its variables with env"):
        aitest_run(Agent(Script(["Hi"]), mcp_servers=[MCPServer(command)]), "Hi")
