"""A user's first test: a script, and the built-in server on stdio."""

from pytest_aitest import Agent, MCPServer, Script, call, expect

kv = MCPServer(["aitest", "serve", "kv"])


def test_stores_a_value(aitest_run):
    script = Script([call("set", key="tea", value="green"), call("get", key="tea"), "Green."])

    result = aitest_run(Agent(script, mcp_servers=[kv]), "Remember that my tea is green")

    expect(result).succeeded().no_errors().tool_returned("get", "green")
