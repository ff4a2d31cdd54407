"""The client that the MCP conformance suite drives: `client.py URL`.

It is an ordinary aitest test, which uses all that the server offers. The suite judges what arrives.
"""

import json
import os
import sys
from urllib.request import urlopen

import pytest

from pytest_aitest import Agent, ConfigError, MCPServer, OAuth, Reply, Script, call

SCENARIO = os.environ.get("MCP_CONFORMANCE_SCENARIO", "")
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
EXAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "array": [], "object": {}}


def required_values(schema):
    fields = (schema or {}).get("properties", {})
    required = (schema or {}).get("required", [])
    return {name: EXAMPLES.get(fields.get(name, {}).get("type"), "text") for name in required}


def use_everything(request):
    made = [message for message in request.messages if message["role"] == "tool"]
    if not made:
        asked = [
            call(given["name"], **given["arguments"]) for given in CONTEXT.get("toolCalls", [])
        ]
        tools = [tool for tool in request.tools if tool.name != "read_resource"]
        return asked or [call(tool.name, **required_values(tool.input_schema)) for tool in tools]
    listing = made[-1]["content"]
    resources = json.loads(listing)["resources"] if listing.startswith('{"resources"') else []
    return [call("read_resource", uri=resource["uri"]) for resource in resources] or Reply("Done.")


def test_the_scenario(aitest_run, tmp_path):
    auth = OAuth(
        client_id=CONTEXT.get("client_id"),
        client_secret=CONTEXT.get("client_secret"),
        client_metadata_url="https://conformance-test.local/client-metadata.json",
        on_authorize=None if "client-credentials" in SCENARIO else lambda url: urlopen(url).close(),
    )
    has_more_than_tools = SCENARIO == "http-standard-headers"
    server = MCPServer(
        url=os.environ["SERVER_URL"],
        auth=auth,
        resources=has_more_than_tools,
        roots=[tmp_path],
        on_sampling=Script(lambda request: "A sample."),
        on_elicitation=lambda asked: required_values(asked.schema),
    )
    agent = Agent(Script(use_everything), mcp_servers=[server])

    result = aitest_run(agent, "Use every tool.")

    if has_more_than_tools:
        with pytest.raises(ConfigError, match="is empty"):
            aitest_run(agent, server.prompt("test_prompt"))
    print(result)
    assert result.success


if __name__ == "__main__":
    os.environ.update(SERVER_URL=sys.argv[-1], PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    options = ["--noconftest", "-p", "aitest", "-p", "no:cacheprovider", "-qs", "--tb=line"]
    sys.exit(pytest.main([__file__, *options]))
