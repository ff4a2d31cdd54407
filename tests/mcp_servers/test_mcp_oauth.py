"""OAuth, against a server on the official Python SDK."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from pytest_aitest import (
    Agent,
    ConfigError,
    MCPServer,
    OAuth,
    Script,
    ServerStartError,
    Wait,
    call,
    expect,
)
from support.mcp_servers.harness import PROGRAMS, address, free_port
from support.vendors import Call, LightChat

SECRET = "robot-secret-0123456789"
WHOAMI = call("whoami")


def browse(url):
    return urlopen(url).read()


FLOWS = {
    "authorization_code": OAuth(on_authorize=browse),
    "client_credentials": OAuth(client_id="robot", client_secret=SECRET),
}


class Vault:
    def __init__(self, transport="streamable-http", **env):
        self.port = free_port()
        self.url = address(transport, self.port)["url"]
        command = [sys.executable, PROGRAMS / "with_oauth.py", str(self.port), transport]
        self.process = subprocess.Popen(command, env=os.environ | env, stderr=subprocess.DEVNULL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def server(self, auth=None, **fields):
        return MCPServer(url=self.url, name="vault", auth=auth, **{"wait": Wait.ready()} | fields)

    @property
    def log(self):
        return json.loads(browse(f"http://127.0.0.1:{self.port}/log"))


@pytest.fixture(autouse=True)
def logins(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config/aitest/logins"


@pytest.fixture
def vault(serve):
    return serve(Vault())


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
@pytest.mark.parametrize("flow", FLOWS)
def test_a_token_is_got_renewed_and_stepped_up(play, serve, flow, transport):
    vault = serve(Vault(transport))

    result = play(vault.server(FLOWS[flow]), WHOAMI, call("expire"), WHOAMI, call("erase"))

    expect(result).no_errors().tool_returned("erase", "erased")
    assert result.all_tool_calls[0].value["scopes"] == ["read"]
    renewal = "refresh_token" if flow == "authorization_code" else flow
    assert vault.log["grants"] == [flow, renewal, flow]


def test_a_registered_client_asks_for_its_scopes(play, vault, monkeypatch):
    monkeypatch.setenv("ROBOT_SECRET", SECRET)

    async def browse_later(url):
        browse(url)

    auth = OAuth(
        client_id="robot",
        client_secret="${ROBOT_SECRET}",
        scopes="read write",
        on_authorize=browse_later,
    )

    made = play.one(vault.server(auth), WHOAMI)

    assert made.value == {"client_id": "robot", "scopes": ["read", "write"]}
    assert vault.log["registrations"] == 0


@pytest.mark.parametrize("flow", FLOWS)
def test_a_rejected_token_is_an_error_that_the_model_never_sees(play, vault, flow):
    with pytest.raises(ServerStartError, match="the token was rejected"):
        play(vault.server(FLOWS[flow]), call("ban"), WHOAMI)

    assert len(play.script.requests) == 2


def test_a_rejected_header_is_such_an_error_too(play, remote):
    host = remote(intercept=lambda seen: seen.tool == "echo" and seen.respond(401, "expired"))

    with pytest.raises(ServerStartError, match="check the Authorization header"):
        play(host.server(headers={"Authorization": "Bearer old"}), call("echo"))


@pytest.mark.parametrize(
    ("auth", "words"),
    [
        (None, "HTTP 401.*aitest login"),
        (OAuth(client_id="robot", client_secret="not-the-secret"), "check the client's id, secret"),
    ],
)
def test_a_server_that_lets_nobody_in_says_what_to_do(play, vault, auth, words):
    with pytest.raises(ServerStartError, match=words) as failure:
        play(vault.server(auth))

    assert "not-the-secret" not in f"{failure.value} {auth}"


def test_a_page_that_is_never_opened_is_named(play, vault):
    play(vault.server(FLOWS["client_credentials"]))

    with pytest.raises(ServerStartError, match="on_authorize must open the page"):
        play(vault.server(OAuth(on_authorize=lambda url: None), wait=Wait.ready(2000)))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"command": "shop", "auth": OAuth()}, "which is for a url"),
        ({"url": "http://127.0.0.1:9", "auth": OAuth(client_secret=SECRET)}, "needs its client_id"),
        ({"url": "http://127.0.0.1:9", "auth": OAuth(), "headers": {"Authorization": "x"}}, "both"),
    ],
)
def test_settings_that_cannot_work_are_refused(play, fields, words):
    with pytest.raises(ConfigError, match=words):
        play(MCPServer(**fields))


def test_no_token_is_stored_and_a_replay_needs_no_login(suite, serve):
    model = serve(LightChat(Call("echo_token"), "Done."))
    with Vault() as vault:
        suite.write(f"""
            from urllib.request import urlopen

            def test_it(aitest_run):
                server = MCPServer(url={vault.url!r}, auth=OAuth(on_authorize=urlopen))
                server.wait = Wait.ready()
                model = Provider("openai/gpt-5-mini", api_base={model.base_url!r}, api_key="none")
                expect(aitest_run(Agent(model, mcp_servers=[server]), "Go")).no_errors()
        """)
        reports = [
            "--aitest-json=report.json",
            "--aitest-html=report.html",
            "--aitest-verbose",
            "-s",
        ]
        suite.run("--aitest-mode=record", *reports).assert_outcomes(passed=1)
        tokens = vault.log["tokens"]

    suite.run("--aitest-mode=replay").assert_outcomes(passed=1)
    written = b"".join(path.read_bytes() for path in suite.path.rglob("*") if path.is_file())
    assert b"[secret:access_token]" in written
    assert [token for token in tokens if token.encode() in written] == []


def test_a_login_serves_later_runs_and_is_renewed_in_its_file(play, vault, logins, tmp_path):
    with pytest.raises(ServerStartError):
        play(vault.server())
    browser = tmp_path / "browser"
    opening = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
    browser.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", opening])} "$1"\n')
    browser.chmod(0o755)
    command = [Path(sys.executable).with_name("aitest"), "login", vault.url, "--json"]

    done = subprocess.run(
        command,
        env=os.environ | {"BROWSER": str(browser)},
        capture_output=True,
        check=True,
        text=True,
    )

    (file,) = logins.glob("*.json")
    assert json.loads(done.stdout) == {"url": vault.url, "scopes": ["read"], "file": str(file)}
    expect(play(vault.server(), call("expire"), WHOAMI)).no_errors()
    expect(play(vault.server(OAuth()), WHOAMI)).no_errors()
    assert vault.log["grants"] == ["authorization_code", "refresh_token"]
    assert (file.stat().st_mode & 0o777, logins.stat().st_mode & 0o777) == (0o600, 0o700)
    assert not [token for token in vault.log["tokens"] if token in done.stdout + done.stderr]
    with pytest.raises(ServerStartError, match=r'aitest login .* --scope "read write"'):
        play(vault.server(), call("erase"))

    first_format = json.loads(Path(__file__).with_name("login_format_1.json").read_text())
    first_format["credentials"]["issuer"] = json.loads(file.read_text())["credentials"]["issuer"]
    first_format["credentials"]["token_response"]["access_token"] = vault.log["tokens"][-2]
    file.write_text(json.dumps(first_format))
    expect(play(vault.server(), WHOAMI)).no_errors()

    file.write_text("{")
    with pytest.raises(ServerStartError, match=r"cannot be read.*aitest login"):
        play(vault.server())


def test_trials_take_turns_on_a_fixed_port(aitest_run, vault):
    server = vault.server(OAuth(on_authorize=browse, redirect_port=free_port()))

    trials = aitest_run.trials(Agent(Script([WHOAMI, "."]), mcp_servers=[server]), "Go", n=3)

    assert trials.pass_rate == 1


def test_a_step_up_that_outlasts_its_call_is_no_failure_of_the_tool(play, vault):
    pages = iter([browse, lambda url: None])
    server = vault.server(OAuth(on_authorize=lambda url: next(pages)(url)))

    with pytest.raises(ServerStartError, match="raise tool_timeout"):
        play(server, call("erase"), tool_timeout=2)
