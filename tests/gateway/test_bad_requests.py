"""A bad request is refused in its format's own way, and the run goes on."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pytest_aitest import Agent, Script, expect
from support import PATIENCE
from support.gateway.by_hand import (
    MCP_HEADERS,
    Answer,
    connect,
    credentials,
    greeting,
    mcp_call,
    post,
)
from support.gateway.sdks import Chat, Messages, Responses

LIMIT = 32 * 1024 * 1024
CALL = mcp_call("pay", amount=5)


@pytest.fixture
def gateway(aitest_run, ledger):
    """Whatever a test sends it, it has used no step and run no tool, and it still answers."""
    with aitest_run.attach(Agent(Script(["Hello"]), tools=ledger.tools)) as gateway:
        yield gateway
        assert Chat(gateway).ask("Hi") == "Hello"
    expect(gateway.result).succeeded().never_called("pay")
    assert (len(gateway.result.turns), ledger.paid) == (2, [])


def test_every_address_is_on_loopback(gateway):
    addresses = [gateway.openai_base_url, gateway.anthropic_base_url, gateway.mcp_url]

    assert {urlsplit(address).hostname for address in addresses} == {"127.0.0.1"}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the kernel's table of sockets")
def test_it_listens_nowhere_else(gateway):
    port = f":{urlsplit(gateway.mcp_url).port:04X}"
    rows = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()]

    listening = [row[1] for row in rows if row[1].endswith(port) and row[3] == "0A"]

    assert listening == [f"{socket.htonl(0x7F000001):08X}{port}"]


def test_a_request_without_the_token_is_refused(gateway, sdk):
    token = gateway.api_key
    wrong = ["", "sk-other", token[:-1], f"{token}0"]
    attempts = [{}, *({"x-api-key": key} for key in wrong)]
    attempts += [{"authorization": f"Bearer {key}".strip()} for key in wrong]

    for headers in attempts:
        answer = post(gateway, sdk.route, greeting(sdk, gateway), headers)

        assert answer.status == 401, headers
        assert token not in answer.error(sdk)


@pytest.mark.parametrize(
    ("method", "route"), [("GET", "/v1/models"), ("POST", "/v1/messages/count_tokens")]
)
def test_the_lesser_routes_need_it_too(gateway, method, route):
    assert post(gateway, route, None, {}, method).status == 401


def test_the_proxy_needs_it_in_its_path(gateway):
    path = urlsplit(gateway.mcp_url).path

    for wrong in ("/mcp", path[:-1], path.replace(max(path.split("/"), key=len), "other")):
        assert post(gateway, wrong, CALL, MCP_HEADERS).status in (401, 404)


def test_the_stdio_proxy_needs_it_in_its_environment(gateway):
    server = gateway.mcp_config["mcpServers"]["aitest"]
    wrong = {name: value.replace(gateway.api_key, "other") for name, value in server["env"].items()}

    def relay(env):
        command, message = [server["command"], *server["args"]], json.dumps(CALL) + "\n"
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run(command, input=message, env=os.environ | env, **options)

    unset = relay({})
    assert (unset.returncode > 0, "AITEST_PROXY" in unset.stderr) == (True, True)
    assert relay(wrong).stdout == ""


def test_one_runs_token_does_not_open_another(aitest_run, gateway):
    with aitest_run.attach(Agent(Script(["Hello"]))) as other:
        answer = post(gateway, Chat.route, greeting(Chat, gateway), credentials(other))
        Chat(other).ask("Hi")

    assert answer.status == 401


@pytest.mark.parametrize("header", ["x-api-key", "api-key"])
def test_the_token_may_come_in_any_vendors_header(aitest_run, sdk, header):
    with aitest_run.attach(Agent(Script(["Hello"]))) as gateway:
        post(gateway, sdk.route, greeting(sdk, gateway), {header: gateway.api_key})

    assert gateway.result.final_response == "Hello"


def test_a_malformed_body_gets_the_formats_own_error(gateway, sdk):
    history = "input" if sdk is Responses else "messages"
    bodies = [b"", b"{", b"\xff\xfe", b"[]", b"null", b"{}", b"[" * 100_000]
    bodies += [greeting(sdk, gateway, **{history: wrong}) for wrong in (7, {"role": "user"}, [7])]

    for body in bodies:
        answer = post(gateway, sdk.route, body)

        assert answer.status == 400, repr(body)[:200]
        assert answer.error(sdk)


def test_a_malformed_message_to_the_proxy_is_refused(gateway):
    for body in (b"", b"{", b"7", b"[" * 100_000):
        assert 400 <= post(gateway, urlsplit(gateway.mcp_url).path, body, MCP_HEADERS).status < 500


def test_an_unknown_previous_response_is_refused(gateway):
    body = greeting(Responses, gateway, previous_response_id="resp_unheard_of")

    answer = post(gateway, Responses.route, body)

    assert answer.status in (400, 404)
    assert "resp_unheard_of" in answer.error(Responses)


def test_a_body_past_the_limit_is_refused(gateway, sdk):
    answer = post(gateway, sdk.route, b" " * (LIMIT + 1))

    assert answer.status == 413
    # Anthropic's SDK has no type for the service's own `request_too_large`.
    assert answer.body.get("type") == ("error" if sdk is Messages else None)
    assert "32 MiB" in answer.body["error"]["message"]


def test_so_is_one_that_does_not_say_its_length(gateway):
    with closing(connect(gateway)) as connection:
        chunks = [b" " * (LIMIT // 32)] * 32 + [b" "]
        connection.request("POST", Chat.route, iter(chunks), credentials(gateway))
        response = connection.getresponse()
        answer = Answer(response.status, response.headers, response.read())

    assert answer.status == 413
    assert "32 MiB" in answer.error(Chat)


def test_so_is_one_for_the_proxy(gateway):
    assert (
        post(gateway, urlsplit(gateway.mcp_url).path, b" " * (LIMIT + 1), MCP_HEADERS).status == 413
    )


def test_a_body_of_many_megabytes_is_taken(aitest_run):
    prompt = "word " * 1_000_000
    script = Script([lambda request: str(len(request.messages[0].content))])

    with aitest_run.attach(Agent(script)) as gateway:
        assert Chat(gateway).ask(prompt) == str(len(prompt))


def test_a_client_that_leaves_while_sending_is_not_recorded(gateway):
    with closing(connect(gateway)) as connection:
        headers = credentials(gateway) | {"content-length": "1000"}
        connection.request("POST", Chat.route, b'{"model": ', headers)

    assert post(gateway, "/v1/models", None, method="GET").status == 200


def test_an_unknown_route_is_refused_and_noted(aitest_run):
    with aitest_run.attach(Agent(Script(["Hello"]))) as gateway:
        mine = Chat(gateway)
        with pytest.raises(Chat.package.NotFoundError):
            mine.client.embeddings.create(model="m", input="text")
        mine.ask("Hi")

    assert gateway.result.success
    assert any("/v1/embeddings" in note for note in gateway.result.notes)
