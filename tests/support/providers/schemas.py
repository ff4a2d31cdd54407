"""A server with any schemas, and a reader of those that a request offers."""

import json
import sys

from pytest_aitest import MCPServer
from support.paths import TESTS


def server_of(**schemas):
    tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
    script = TESTS / "providers/schema_server.py"
    return MCPServer([sys.executable, "-S", str(script), json.dumps(tools)], name="schemas")


def offered(body):
    """The schemas in a request of any format, by the tool's name."""
    tools = body.get("tools") or body["toolConfig"]["tools"]
    tools = tools[0].get("functionDeclarations", tools)
    specs = [item.get("function") or item.get("toolSpec") or item for item in tools]
    keys = ("parameters", "input_schema", "parametersJsonSchema", "inputSchema")
    found = {spec["name"]: next(spec[key] for key in keys if key in spec) for spec in specs}
    return {name: schema.get("json", schema) for name, schema in found.items()}
