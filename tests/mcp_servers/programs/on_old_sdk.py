"""A server on an early 1.x Python SDK: `on_old_sdk.py PORT [stateless] [json]`."""

import sys

from mcp.server.fastmcp import FastMCP

port, *modes = sys.argv[1:]
server = FastMCP(
    "abacus",
    log_level="ERROR",
    host="127.0.0.1",
    port=int(port),
    stateless_http="stateless" in modes,
    json_response="json" in modes,
)


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


server.run("streamable-http")
