"""`MCPServer.from_config`."""

import json

import pytest

from pytest_aitest import ConfigError, MCPServer, call

URL = "http://127.0.0.1/mcp"
CLEAN = json.dumps(
    {
        "mcpServers": {
            "café": {"command": "shop", "args": ["--root", "a//b"], "env": {"PORT": "80"}},
            "web": {"type": "http", "url": URL},
        }
    },
    indent=2,
    ensure_ascii=False,
)


@pytest.fixture
def load(tmp_path):
    def load(content):
        if isinstance(content, dict):
            content = json.dumps({"mcpServers": content})
        path = tmp_path / "mcp.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return MCPServer.from_config(path)

    return load


def test_the_servers_of_a_file_run(play, load, puppet, remote, monkeypatch, tmp_path):
    program, *args = puppet(tools=["about"]).command
    host = remote(tools=["echo"])
    local = {"command": program, "args": args, "env": {"A": "${SHOP}"}, "cwd": str(tmp_path)}
    far = {"url": f"{host.origin}/mcp", "headers": {"X-Shop": "${env:SHOP}"}}
    servers = load({"local": local, "far": far})
    monkeypatch.setenv("SHOP", "set later")

    result = play(list(servers.values()), call("about", variables=["A"]), call("echo"))

    about, echo = result.all_tool_calls
    assert (about.server, echo.server) == ("local", "far")
    assert (about.value["cwd"], echo.result) == (str(tmp_path), "echo")
    assert about.value["env"]["A"] == "set later"
    assert host.exchanges[0].headers["x-shop"] == "set later"


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "comments": "// ours\n" + CLEAN.replace('"web"', '/* "old": {}, */ "web"'),
    "trailing commas": CLEAN.replace('"80"', '"80",').replace('"a//b"', '"a//b",'),
    "number": CLEAN.replace('"80"', "80"),
    "servers": CLEAN.replace("mcpServers", "servers"),
    "a host's own keys": CLEAN.replace('"type"', '"autoApprove": [], "cwd": null, "type"'),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_loads_as_the_clean_one(load, content):
    servers = load(content)

    assert servers == load(CLEAN)
    assert [*servers["café"].command, *servers["café"].args] == ["shop", "--root", "a//b"]


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"command": "shop"}, "stdio"),
        ({"url": URL}, "streamable-http"),
        ({"serverUrl": URL}, "streamable-http"),
        ({"httpUrl": URL}, "streamable-http"),
        ({"url": "http://127.0.0.1/sse"}, "sse"),
        ({"url": "http://127.0.0.1/sse?tenant=1"}, "sse"),
        ({"url": URL, "type": "SSE"}, "sse"),
        ({"url": URL, "type": "streamableHttp"}, "streamable-http"),
        ({"url": URL, "transport": "streamable_http"}, "streamable-http"),
        ({"url": URL, "type": "sse", "transport": "sse"}, "sse"),
    ],
    ids=str,
)
def test_the_transport_is_read_or_inferred(load, entry, transport):
    assert load({"shop": entry})["shop"].transport == transport


def test_a_whole_command_line_is_split(load):
    server = load({"shop": {"command": "npx -y 'my shop'"}})["shop"]

    assert [*server.command, *server.args] == ["npx", "-y", "my shop"]


def test_disabled_servers_are_left_out(load):
    entries = {name: {"command": "shop", "disabled": name == "m"} for name in "zma"}

    assert set(load(entries)) == {"a", "z"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n/* two\nlines */\n"mcpServers": {"a" 1}}', "line 4"),
        ("", "JSON"),
        ("[]", "mcpServers"),
        ({"shop": {}}, r"shop.*needs a command"),
        ({"shop": {"args": ["-y", "shop"]}}, r"shop.*needs a command"),
        ({"shop": {"command": "shop", "args": [None]}}, r"shop.*args\[0\] is null"),
        ({"shop": "npx shop"}, r"shop.*object"),
        ({"shop": {"command": "shop", "args": "-v"}}, r"shop.*args"),
        ({"shop": {"url": URL, "type": "ws"}}, r"shop.*ws.*stdio, http or sse"),
    ],
    ids=str,
)
def test_a_bad_file_is_named_with_the_cause(load, content, message):
    with pytest.raises(ConfigError, match=rf"mcp\.json.*{message}"):
        load(content)


def test_a_file_past_the_limit_is_refused(load):
    with pytest.raises(ConfigError, match="1 MiB"):
        load(CLEAN + " " * 2**20)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere\.json"):
        MCPServer.from_config(tmp_path / "nowhere.json")


def test_a_variable_or_a_header_that_is_null_is_not_set(load):
    servers = load(
        {
            "a": {"command": "a", "env": {"X": None, "Y": 1}},
            "b": {"url": URL, "headers": {"X": None}},
        }
    )

    assert (servers["a"].env, servers["b"].headers) == ({"Y": "1"}, {})
