"""Crashes, hangs and the end of a server's life."""

import asyncio
import signal

import pytest

from pytest_aitest import Agent, MCPServer, Script, ServerStartError, Wait, call
from support import eventually, is_running
from support.mcp_servers.harness import PROGRAMS

from .programs.puppet import MODERN

# As npx and uv do, this stays as the parent of the real server.
WRAPPER = ["sh", "-c", '"$@"; exit $?', "sh"]


def survivors(fake):
    pids = fake.logged("pid")
    assert pids, "the server never started"
    return [pid for pid in pids if is_running(pid)]


@pytest.mark.parametrize("child", [False, True], ids=["alone", "child holds the pipes"])
def test_a_crash_fails_its_call_with_status_and_stderr_and_is_not_repeated(play, puppet, child):
    fake = puppet(child=child)

    result = play(fake.server(), call("exit", status=3, last_words="disk on fire"), call("echo"))

    crashed, after = result.all_tool_calls
    assert result.success
    assert (crashed.error_code, crashed.executed) == ("server_exited", True)
    assert "status 3" in crashed.error
    assert "disk on fire" in crashed.error
    assert (after.error_code, after.executed) == ("server_exited", False)
    assert len(fake.received("tools/call")) == 1


async def test_a_crash_fails_every_call_that_is_under_way(aitest_run, puppet):
    fake = puppet()
    server = fake.server()

    async def crash(_):
        await asyncio.to_thread(eventually, lambda: len(fake.received("tools/call")) == 2)
        return call("exit", status=2)

    steps = [call("hang"), call("hang"), crash]
    agents = [Agent(Script([step, "Done."]), mcp_servers=[server]) for step in steps]
    results = await asyncio.gather(*(aitest_run(agent, "Go") for agent in agents))

    assert [result.all_tool_calls[0].error_code for result in results] == ["server_exited"] * 3
    assert len(fake.logged("pid")) == 1


def test_a_death_by_signal_names_the_signal(play, puppet):
    assert "signal 9" in play.one(puppet().server(), call("exit", signal=int(signal.SIGKILL))).error


def test_a_crash_leaves_the_other_servers_alone(play, puppet):
    servers = [puppet(tools=["exit"]).server("a"), puppet(tools=["echo"]).server("b")]

    result = play(servers, [call("exit", status=1), call("echo")])

    assert [made.error_code for made in result.all_tool_calls] == ["server_exited", None]


def test_a_crashed_server_is_replaced_for_the_next_run_and_its_children_go(play, puppet):
    fake = puppet(child=True)
    server = fake.server()
    play(server, call("exit", status=3))
    old = fake.logged("pid")

    result = play(server, call("echo"))

    assert result.no_errors()
    assert ["restarted" in note and "status 3" in note for note in result.notes] == [True]
    assert eventually(lambda: not any(map(is_running, old)))


def test_a_hung_tool_times_out_and_the_server_stays_in_use(play, any_puppet):
    server = any_puppet().server()

    hung = play.one(server, call("hang"), tool_timeout="200ms")

    assert hung.error_code == "timeout"
    assert "200 ms" in hung.error
    after = play(server, call("echo"))
    assert after.no_errors()
    assert after.notes == []


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
def test_a_call_that_timed_out_is_cancelled(play, puppet, revision):
    fake = puppet(revision=revision)

    play(fake.server(), call("hang"), settings={"tool_timeout": "200ms"})

    (notice,) = eventually(lambda: fake.received("notifications/cancelled"))
    assert notice["params"]["requestId"] == fake.received("tools/call")[0]["id"]


def test_a_call_is_cancelled_when_its_run_times_out(aitest_run, puppet):
    fake = puppet()
    agent = Agent(Script([call("hang")]), mcp_servers=[fake.server()])

    result = aitest_run(agent, "Go", timeout_ms=1000)

    assert result.stop_reason == "timeout"
    assert result.tool_was_called("hang")
    assert eventually(lambda: fake.received("notifications/cancelled"))


def test_a_tool_that_blocks_its_whole_server_does_not_stall_the_run(aitest_run, puppet):
    server = puppet(capabilities={"tools": {"listChanged": True}}).server()
    agent = Agent(Script([call("block"), "It hangs."]), mcp_servers=[server], tool_timeout=0.2)

    result = aitest_run(agent, "Go", timeout_ms=15_000)

    assert (result.stop_reason, result.all_tool_calls[0].error_code) == ("done", "timeout")


def test_a_server_may_leave_by_itself_once_its_input_ends(play, puppet):
    fake = puppet()

    play(fake.server(scope="run"))

    assert fake.logged("event") == ["end of input"]
    assert survivors(fake) == []


def test_a_stubborn_server_behind_a_wrapper_is_asked_then_told_then_killed(play, puppet):
    fake = puppet(stubborn=True, child=True)

    play(MCPServer([*WRAPPER, *fake.command], scope="run"))

    assert fake.logged("event") == ["end of input", "SIGTERM"]
    assert eventually(lambda: not survivors(fake))


def test_a_child_does_not_outlive_a_server_that_left_in_peace(play, puppet):
    fake = puppet(child=True)

    play(fake.server(scope="run"))

    assert eventually(lambda: not survivors(fake))


@pytest.mark.parametrize(
    ("behaviour", "wait"),
    [({"mute": True}, Wait.ready(2000)), ({"refuses": {"initialize": [-1, "no"]}}, Wait.ready())],
    ids=["silent", "refusing"],
)
def test_a_failed_start_leaves_no_process(play, puppet, behaviour, wait):
    fake = puppet(stubborn=True, child=True, **behaviour)

    with pytest.raises(ServerStartError):
        play(MCPServer([*WRAPPER, *fake.command], wait=wait))

    assert eventually(lambda: not survivors(fake))


def test_a_failed_start_ends_the_server_that_was_starting_beside_it(play, puppet):
    fake = puppet(mute=True, child=True)
    doomed = ["sh", "-c", 'until [ -s "$0" ]; do sleep 0.02; done; exit 5', fake.log]

    with pytest.raises(ServerStartError, match="status 5"):
        play([fake.server(), MCPServer(doomed)])

    assert eventually(lambda: not survivors(fake))


def test_the_scope_run_gives_each_run_a_new_server(play, puppet):
    fake = puppet()
    server = fake.server(scope="run")

    results = [play(server), play(server)]

    assert len(set(fake.logged("pid"))) == 2
    assert [result.notes for result in results] == [[], []]


def test_a_server_and_its_child_end_with_their_test_even_if_it_fails(suite, puppet):
    fake = puppet(child=True)
    suite.write(f"""
        def test_fails(aitest_run):
            aitest_run(Agent(Script(["Done."]), mcp_servers=[MCPServer({fake.command!r})]), "Go")
            raise RuntimeError

        def test_next():
            import json, support
            events = map(json.loads, open({str(fake.log)!r}))
            pids = [event["pid"] for event in events if "pid" in event]
            assert len(pids) == 2
            support.eventually(lambda: not any(map(support.is_running, pids)))
    """)

    result = suite.run("-o", f"pythonpath={PROGRAMS.parents[1]}")

    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["FAILED*test_fails - RuntimeError"])
