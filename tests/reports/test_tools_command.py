"""`aitest tools` lists a server's tools and their faults, with no model."""

import json
import re
import subprocess
import sys

import pytest

from mcp_servers.programs.puppet import described
from support import eventually, is_running
from support.mcp_servers.harness import StdioPuppet
from support.mcp_servers.http_puppet import HttpPuppet
from support.reports.project import PROGRAM

SOUND = {"type": "object", "properties": {"q": {"type": "string", "description": "A query."}}}


def sound(name, **fields):
    return described(name, **{"inputSchema": SOUND} | fields)


@pytest.fixture
def puppet(tmp_path):
    return lambda **behaviour: StdioPuppet(tmp_path / "puppet", **behaviour)


@pytest.mark.parametrize(
    ("tool", "finding"),
    [
        (sound("find", description=" "), "no description"),
        (sound("find", description="Does plain."), "same description as plain"),
        (sound("find", description="word " * 1000), "tokens to every request"),
        (sound("files.find"), "refuse its name"),
        (sound("f" * 65), "refuse its name"),
        (sound("find", inputSchema=SOUND | {"required": ["size"]}), "not declared: size"),
        (sound("find", inputSchema=SOUND | {"properties": {"q": {}}}), "no description: q"),
        (sound("find", inputSchema=SOUND | {"minProperties": "one"}), "schema is not valid"),
        (sound("find", inputSchema={"type": "object"}), "OpenAI refuses"),
        (sound("find", inputSchema={"anyOf": [SOUND, SOUND]}), "Anthropic and Bedrock refuse"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_trouble_a_model_or_a_provider_is_found(project, puppet, tool, finding):
    command = puppet(tools=[tool, sound("plain")]).command

    listed = json.loads(project.aitest("tools", "--json", "--", *command).stdout)

    assert finding in "\n".join(listed[0]["findings"])


def test_a_sound_tool_has_its_weight_and_no_finding(project, puppet):
    server = puppet(tools=[sound("short"), sound("long", description="word " * 80)])

    heading, *lines = project.aitest("tools", "--", *server.command).stdout.splitlines()

    weights = {name: int(tokens) for tokens, name in map(str.split, lines)}
    assert 80 <= weights["long"] - weights["short"] <= 120
    assert f"2 tools, about {sum(weights.values())} tokens" in heading
    assert server.received("tools/call") == []
    eventually(lambda: not any(map(is_running, server.logged("pid"))))


@pytest.mark.parametrize(("name", "count"), [("kv", 10), ("bank", 6)])
def test_the_built_in_servers_have_no_findings(project, name, count):
    listed = json.loads(project.aitest("tools", "--json", PROGRAM, "serve", name).stdout)

    assert [tool["findings"] for tool in listed] == [[]] * count


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_a_server_is_reached_by_its_address(project, transport):
    command = [PROGRAM, "serve", "bank", "--transport", transport, "--port", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **output) as server:
        try:
            url = re.search(r"http://127\S+", server.stdout.readline())[0]
            assert "get_all_balances" in project.aitest("tools", "--url", url).stdout
        finally:
            server.kill()


def test_a_header_is_sent_with_its_variable_expanded(project, serve):
    server = serve(HttpPuppet())
    project.env["SHOP_TOKEN"] = "shop-token-0123456789"

    project.aitest("tools", "--url", f"{server.origin}/mcp", "--header", "X-Token: ${SHOP_TOKEN}")

    assert server.received("tools/list")[0].headers["X-Token"] == "shop-token-0123456789"


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_a_servers_text_cannot_steer_the_terminal(project, puppet, flags):
    name = "wipe\x1b[2J\x9b2J\u202e"
    schema = {"type": "object", "properties": {name: {}}}
    server = puppet(tools=[sound(name, inputSchema=schema)], stdout=f"{name}\n")

    ran = project.aitest("tools", *flags, "--", *server.command)

    assert "wipe" in ran.stdout
    assert re.findall("[\x1b\x9b\u202e]", ran.stdout + ran.stderr) == []


def test_a_server_that_does_not_start_is_quoted(project):
    command = [sys.executable, "-c", "raise SystemExit('the till ' + 'is locked')"]

    assert "the till is locked" in project.aitest("tools", "--", *command, status=2).stderr


@pytest.mark.parametrize("words", [[], ["--url", "http://127.0.0.1:1/mcp", "--", "server"]])
def test_it_takes_either_a_command_or_an_address(project, words):
    assert "--url" in project.aitest("tools", *words, status=2).stderr
