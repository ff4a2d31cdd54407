"""Short ways to run calls against a server, and to see what the server saw."""

import json
import socket
import sys
from pathlib import Path

import pytest

from pytest_aitest import Agent, MCPServer, Script, expect
from support.paths import TESTS

PROGRAMS = TESTS / "mcp_servers/programs"
TRANSPORTS = ["stdio", "streamable-http", "sse"]
HANDSHAKE_REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


class Player:
    """`play(server, *steps)` runs a script of those steps and a last word."""

    def __init__(self, aitest_run):
        self.run = aitest_run

    def __call__(self, servers, *steps, **fields):
        servers = servers if isinstance(servers, list) else [servers]
        self.script = Script([*steps, "Done."])
        return self.run(Agent(self.script, mcp_servers=servers, **fields), "Go")

    def one(self, server, step, **fields):
        """The outcome of a single call."""
        (made,) = self(server, step, **fields).all_tool_calls
        return made


class StdioPuppet:
    """The command of a puppet, and the log that its processes keep."""

    def __init__(self, stem: Path, **behaviour):
        self.log = stem.with_suffix(".log")
        orders = stem.with_suffix(".json")
        orders.write_text(json.dumps({"log": str(self.log), **behaviour}))
        self.command = [sys.executable, "-S", str(PROGRAMS / "puppet.py"), str(orders)]

    def server(self, name="puppet", **fields):
        return MCPServer(self.command, name=name, **fields)

    def logged(self, key):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [event[key] for event in map(json.loads, lines) if key in event]

    def received(self, method):
        return [message for message in self.logged("message") if message.get("method") == method]


def transcript(result):
    """As a failed check shows it."""
    with pytest.raises(AssertionError) as failure:
        expect(result).stopped("refused")
    return str(failure.value)


def names(tools):
    return [tool.name for tool in tools]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def address(transport, port):
    """The fields of an `MCPServer` that listens at the usual path of its transport."""
    if transport == "stdio":
        return {}
    path = "sse" if transport == "sse" else "mcp"
    return {"transport": transport, "url": f"http://127.0.0.1:{port}/{path}"}
