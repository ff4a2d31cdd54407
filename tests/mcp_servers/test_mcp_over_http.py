"""What goes wrong between a client and a server at a URL."""

import json
import socket

import pytest

from pytest_aitest import ConfigError, MCPServer, ServerStartError, Wait, call
from support import eventually
from support.mcp_servers.harness import address, names

from .programs.puppet import MODERN, described

STYLES = ["json", "stream", "sse"]


def on_tool(name, *response):
    return lambda exchange: exchange.tool == name and exchange.respond(*response)


def always(*response):
    return lambda exchange: exchange.respond(*response)


@pytest.mark.parametrize("style", STYLES)
def test_headers_are_expanded_and_sent_with_every_request(play, remote, monkeypatch, style):
    monkeypatch.setenv("SHOP_TOKEN", "token-for-the-test")
    host = remote(style)

    play(host.server(headers={"Authorization": "Bearer ${SHOP_TOKEN}"}, scope="run"), call("echo"))

    sent = {exchange.headers["authorization"] for exchange in host.exchanges}
    assert sent == {"Bearer token-for-the-test"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"headers": {"Authorization": "Bearer ${SHOP_UNSET}"}}, "SHOP_UNSET"),
        ({"headers": {"X-Shop": "a\nb"}}, "line break"),
        ({"headers": {"X Shop": "a"}}, "X Shop"),
        ({"wait": Wait.for_log("up")}, "no log"),
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_before_any_request(play, remote, fields, message):
    host = remote()

    with pytest.raises(ConfigError, match=message):
        play(host.server(**fields))
    assert host.exchanges == []


@pytest.mark.parametrize("style", ["json", "sse"])
def test_a_refused_token_is_explained_and_not_shown(play, remote, monkeypatch, style):
    monkeypatch.setenv("SHOP_TOKEN", "token-for-the-test")
    host = remote(style, always(401, "token-for-the-test is not known"))
    server = host.server("/x?api_key=key-in-the-url", headers={"X-Shop": "${SHOP_TOKEN}"})

    with pytest.raises(ServerStartError, match=r"401.*is not known.*Authorization") as raised:
        play(server)

    assert "token-for-the-test" not in str(raised.value)
    assert "key-in-the-url" not in str(raised.value)


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_an_address_where_nothing_listens_is_named(play, transport):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        fields = address(transport, reserved.getsockname()[1])

        with pytest.raises(ServerStartError, match=rf"{fields['url']}.*cannot connect"):
            play(MCPServer(**fields, wait=Wait.ready(500)))


@pytest.mark.parametrize("style", ["json", "sse"])
@pytest.mark.parametrize("status", [200, 404, 405])
def test_a_web_page_in_place_of_a_server_is_quoted(play, remote, style, status):
    page = "<html><style>p {}</style><p>Welcome to the shop</p></html>"
    host = remote(style, always(status, page, {"content-type": "text/html"}))

    with pytest.raises(ServerStartError, match="check the path") as raised:
        play(host.server())

    assert "Welcome to the shop" in str(raised.value)
    assert "<p>" not in str(raised.value)


@pytest.mark.parametrize("style", ["json", "sse"])
def test_a_wait_outlasts_a_proxy_whose_server_is_still_starting(play, remote, style):
    host = remote(style, lambda seen: len(host.exchanges) <= 2 and seen.respond(503, "starting"))

    assert play(host.server(wait=Wait.for_tools(["echo"])), call("echo")).no_errors()


def test_the_session_is_echoed_and_deleted_at_the_end(play, remote):
    host = remote(revision="2025-06-18")

    result = play(host.server(scope="run"), call("echo"))

    (made,), (deleted,) = host.received("tools/call"), eventually(lambda: host.received("DELETE"))
    assert made.session == deleted.session == "session-1"
    assert made.headers["mcp-protocol-version"] == "2025-06-18"
    assert result.notes == []


def test_an_expired_session_is_renewed_and_the_loss_is_noted(play, remote):
    host = remote(
        "json", lambda seen: seen.tool and seen.session == "session-1" and seen.respond(404)
    )

    result = play(host.server(), call("echo"))

    assert result.no_errors()
    assert [seen.session for seen in host.received("tools/call")] == ["session-1", "session-2"]
    assert ["state" in note and "lost" in note for note in result.notes] == [True]


def test_a_session_is_renewed_only_once_for_a_call(play, remote):
    host = remote("json", on_tool("echo", 404))

    made = play.one(host.server(), call("echo"))

    assert "session" in made.error
    assert host.sessions == 2


@pytest.mark.parametrize("style", ["json", "sse"])
@pytest.mark.parametrize("status", [400, 401])
def test_other_signs_of_expiry_get_a_hint(play, remote, style, status):
    made = play.one(remote(style, on_tool("echo", status, "who?")).server(), call("echo"))

    assert f"HTTP {status}" in made.error
    assert "may have expired" in made.error


@pytest.mark.parametrize("style", ["json", "sse"])
@pytest.mark.parametrize("status", [413, 429, 500])
def test_an_http_error_fails_one_call_which_is_not_repeated(play, remote, style, status):
    host = remote(style, on_tool("echo", status, "not now"))

    failed, after = play(host.server(), call("echo"), call("about")).all_tool_calls

    assert f"HTTP {status} (not now)" in failed.error
    assert (failed.error_code, after.error_code) == ("tool_error", None)
    assert len(host.received("tools/call")) == 2


CUTS = {
    "before the headers": lambda exchange: True,
    "in the body": lambda exchange: exchange.respond(200, "{", {"content-length": "99"}),
    "in the stream": lambda exchange: exchange.open_stream(),
}


@pytest.mark.parametrize("revision", ["2025-11-25", MODERN])
@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_a_connection_that_breaks_fails_its_call_at_once(play, remote, cut, revision):
    host = remote("json", lambda seen: seen.tool and cut(seen), revision=revision)

    made = play.one(host.server(), call("echo"), tool_timeout=5)

    assert made.error_code == "server_exited"
    assert len(host.received("tools/call")) == 1


@pytest.mark.parametrize("status", [307, 308])
@pytest.mark.parametrize("style", ["json", "sse"])
def test_a_redirect_that_keeps_method_and_origin_is_followed(play, remote, style, status):
    host = remote(
        style, lambda seen: seen.path == "/a" and seen.respond(status, "", {"location": "/a/"})
    )

    assert play(host.server("/a"), call("echo")).no_errors()


@pytest.mark.parametrize("status", [301, 302, 303])
def test_a_redirect_that_would_lose_the_post_is_named(play, remote, status):
    host = remote("json", always(status, "", {"location": "/moved"}))

    with pytest.raises(ServerStartError, match=f"{host.origin}/moved"):
        play(host.server())
    assert {seen.path for seen in host.exchanges} == {"/mcp"}


@pytest.mark.parametrize("style", ["json", "sse"])
def test_a_redirect_to_another_origin_is_named_and_not_followed(play, remote, style):
    other = remote(style)
    host = remote(style, always(307, "", {"location": f"{other.origin}/there"}))

    with pytest.raises(ServerStartError, match=f"{other.origin}/there"):
        play(host.server())
    assert other.exchanges == []


def test_a_loop_of_redirects_ends(play, remote):
    with pytest.raises(ServerStartError, match="redirects"):
        play(remote("json", always(307, "", {"location": "/mcp"})).server())


@pytest.mark.parametrize(
    ("endpoint", "path"),
    [("post?s=1", "/shop/post?s=1"), ("/post", "/post"), ("?s=1", "/shop/sse?s=1"), ("{}/p", "/p")],
)
def test_the_sse_endpoint_is_joined_as_any_link(play, remote, endpoint, path):
    host = remote("sse")
    host.endpoint = endpoint.format(host.origin)

    play(host.server("/shop/sse"))

    assert {seen.path for seen in host.received("POST")} == {path}


def test_an_sse_endpoint_on_another_origin_is_refused(play, remote):
    other = remote()

    with pytest.raises(ServerStartError, match=f"{other.origin}/post.*origin"):
        play(remote("sse", endpoint=f"{other.origin}/post").server())
    assert other.exchanges == []


def test_an_sse_endpoint_that_lost_its_prefix_is_shown_resolved(play, remote):
    host = remote(
        "sse", lambda seen: seen.command == "POST" and seen.respond(404), endpoint="/post"
    )

    with pytest.raises(ServerStartError, match=f"{host.origin}/post answered HTTP 404"):
        play(host.server("/shop/sse"))


def test_an_endpoint_event_that_never_comes_has_a_deadline(play, remote):
    with pytest.raises(ServerStartError, match="endpoint event"):
        play(remote("sse", endpoint=None).server(wait=Wait.ready(500)))


def test_an_sse_stream_that_ends_fails_the_call_and_is_opened_anew_for_the_next_run(play, remote):
    host = remote("sse", lambda seen: seen.tool == "hang" and host.outbox.put(None))
    server = host.server()

    assert play.one(server, call("hang")).error_code == "server_exited"
    after = play(server, call("echo"))
    assert after.no_errors()
    assert len(after.notes) == 1


def rpc_error(code):
    return json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": "what?"}})


@pytest.mark.parametrize(
    "response",
    [(400, rpc_error(-32000)), (200, rpc_error(-32601)), (404,), (405,), (422,), (500,), (202,)],
    ids=lambda response: str(response[0]),
)
def test_however_an_old_server_takes_the_probe_the_handshake_follows(play, remote, response):
    host = remote("json", lambda seen: seen.method == "server/discover" and seen.respond(*response))

    assert play(host.server(wait=Wait.ready(15_000)), call("echo")).no_errors()


def test_a_server_with_no_revision_in_common_has_its_own_listed(play, remote):
    data = {"supported": ["2031-01-01"], "requested": MODERN}
    error = {"code": -32022, "message": "Unsupported protocol version", "data": data}
    host = remote("json", always(400, json.dumps({"jsonrpc": "2.0", "id": 0, "error": error})))

    with pytest.raises(ServerStartError, match="2031-01-01"):
        play(host.server())


@pytest.mark.parametrize("style", ["json", "stream"])
def test_2026_07_28_has_its_headers_and_no_handshake_or_session(play, remote, style):
    host = remote(style, revision=MODERN)

    assert play(host.server(scope="run"), call("echo")).no_errors()

    headers = host.received("tools/call")[0].headers
    sent = [headers[f"mcp-{name}"] for name in ["protocol-version", "method", "name", "session-id"]]
    assert sent == [MODERN, "tools/call", "echo", None]
    assert {"application/json", "text/event-stream"} <= set(headers["accept"].split(", "))
    assert {seen.method for seen in host.exchanges} == {
        "server/discover",
        "tools/list",
        "tools/call",
    }


def mirroring(name, header):
    region = {"type": "string", "x-mcp-header": header}
    return described(name, inputSchema={"type": "object", "properties": {"region": region}})


@pytest.mark.parametrize(("value", "sent"), [("west", "west"), ("süd", "=?base64?c8O8ZA==?=")])
def test_marked_arguments_are_mirrored_in_headers(play, remote, value, sent):
    host = remote(revision=MODERN, tools=[mirroring("stock", "Region")])

    play(host.server(), call("stock", region=value))

    assert host.received("tools/call")[0].headers["mcp-param-region"] == sent


def test_a_tool_with_an_invalid_header_mark_is_left_out_and_noted(play, remote):
    host = remote(revision=MODERN, tools=[mirroring("bad", "No Spaces"), "fine"])

    result = play(host.server())

    assert names(result.available_tools) == ["fine"]
    assert any('"bad"' in note for note in result.notes)


def test_2026_07_28_cancels_by_closing_the_stream(play, remote):
    host = remote("stream", revision=MODERN)

    play(host.server(), call("hang"), tool_timeout=0.5)

    assert eventually(lambda: any(seen.hung_up for seen in host.received("tools/call")))


def test_the_handshake_revisions_cancel_by_a_notification(play, remote):
    host = remote("stream")

    play(host.server(), call("hang"), tool_timeout=0.5)

    (notice,) = eventually(lambda: host.received("notifications/cancelled"))
    assert notice.message["params"]["requestId"] == host.received("tools/call")[0].message["id"]
