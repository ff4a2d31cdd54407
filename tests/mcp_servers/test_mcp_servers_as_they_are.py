"""Old SDKs, lost sessions, load balancers and slips that published servers have."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from pytest_aitest import MCPServer, ServerStartError, Wait, call
from support.mcp_servers.harness import PROGRAMS, free_port, names
from support.paths import ROOT

ADD = call("add", a=2, b=3)


@contextmanager
def old_server(version, port, *modes):
    python = ROOT / f".counterparts/mcp{version}/bin/python"
    command = [python, PROGRAMS / "on_old_sdk.py", str(port), *modes]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def at(port):
    return MCPServer(url=f"http://127.0.0.1:{port}/mcp/", wait=Wait.ready())


@pytest.mark.parametrize("version", ["1.9", "1.12"])
@pytest.mark.parametrize("modes", ["", "json", "stateless", "stateless json"])
def test_an_old_server_works_and_goes_on_working(play, version, modes):
    port = free_port()
    with old_server(version, port, *modes.split()):
        assert [play.one(at(port), ADD).result for _ in range(2)] == ["5", "5"]


def test_a_restarted_server_gets_a_new_session(play):
    port = free_port()
    server = at(port)
    with old_server("1.12", port):
        assert play.one(server, ADD).result == "5"
    with old_server("1.12", port):
        play(at(port))

        assert [play.one(server, ADD).result for _ in range(2)] == ["5", "5"]


ANSWERS_TO_A_PROBE = {
    "an empty object": lambda seen: seen.respond(200, "{}", {"content-type": "application/json"}),
    "an empty result": lambda seen: seen.respond(
        200,
        json.dumps({"jsonrpc": "2.0", "id": seen.message["id"], "result": {}}),
        {"content-type": "application/json"},
    ),
    "an empty stream": lambda seen: seen.open_stream(),
    "accepted": lambda seen: seen.respond(202),
    "a stream that stays silent": lambda seen: seen.open_stream() and seen.await_hang_up() is None,
    "nothing": lambda seen: seen.await_hang_up() is None,
}


@pytest.mark.parametrize("answer", ANSWERS_TO_A_PROBE.values(), ids=ANSWERS_TO_A_PROBE)
def test_any_answer_to_the_probe_leads_to_the_old_greeting(play, remote, answer):
    host = remote(intercept=lambda seen: seen.method == "server/discover" and answer(seen))

    assert play.one(host.server(wait=Wait.ready(4500)), call("echo")).result == "echo"
    assert host.received("server/discover")


@pytest.mark.parametrize("status", [400, 401, 404, 410, 500])
def test_however_a_session_is_lost_the_next_run_gets_a_new_one(play, remote, status):
    lost = set()
    host = remote(intercept=lambda seen: seen.session in lost and seen.respond(status, "no"))
    server = host.server()
    play(server)
    lost.add("session-1")

    result = play(server, call("echo"))

    assert result.all_tool_calls[0].result == "echo"
    assert "ended its session" in result.notes[0]


@pytest.mark.parametrize("style", ["json", "sse"])
def test_a_load_balancers_cookie_goes_back_to_it_and_to_no_other_connection(play, remote, style):
    def balance(seen):
        if "cookie" not in seen.headers or "node=" not in seen.headers["cookie"]:
            end_headers = seen.end_headers
            seen.end_headers = lambda: (seen.send_header("set-cookie", "node=7"), end_headers())

    host = remote(style, intercept=balance)

    play(host.server(headers={"Cookie": "mine=1"}), call("echo"))

    assert host.received("tools/call")[0].headers["cookie"] == "mine=1; node=7"
    if style == "json":
        earlier = len(host.exchanges)
        play(host.server())
        assert "cookie" not in host.exchanges[earlier].headers


def test_a_cursor_that_repeats_ends_the_list(play, any_puppet):
    pages = {"start": {"tools": ["a"], "nextCursor": "2"}, "2": {"tools": ["b"], "nextCursor": "2"}}

    result = play(any_puppet(pages=pages).server())

    assert names(result.available_tools) == ["a", "b"]
    assert 'gave the cursor "2" twice' in result.notes[0]


def test_a_reply_with_an_id_that_was_never_sent_is_named(play, any_puppet):
    frame = json.dumps({"jsonrpc": "2.0", "id": 4711, "result": {"content": []}})

    made = play.one(any_puppet().server(), call("raw", frame=frame))

    assert (made.error_code, "4711" in made.error) == ("tool_error", True)


def test_such_a_reply_to_the_greeting_is_named_too(play, puppet):
    frame = json.dumps({"jsonrpc": "2.0", "id": 4711, "result": {}})

    with pytest.raises(ServerStartError, match="4711"):
        play(puppet(stdout=f"{frame}\n", mute=True).server())


@pytest.mark.parametrize(("style", "path"), [("json", "/mcp"), ("sse", "/sse?key=1")])
def test_a_url_alone_gives_its_transport(play, remote, style, path):
    assert play.one(MCPServer(url=remote(style).origin + path), call("echo")).result == "echo"
