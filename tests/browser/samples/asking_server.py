"""A server that asks for sampling and for a page, and one whose result breaks its output schema."""

from pytest_aitest import Agent, Fault, MCPServer, Script, call
from support.paths import TESTS


def test_asks(aitest_run):
    server = MCPServer(
        [TESTS / "counterparts/node_modules/.bin/mcp-server-everything"],
        on_sampling=Script(["A rhyme."]),
        on_url_elicitation=lambda asked: "cancel",
    )
    steps = [
        call("trigger-sampling-request", prompt="Rhyme"),
        call("trigger-url-elicitation", url="https://example.com/pay"),
        call("get-structured-content", location="Chicago"),
    ]
    faults = [Fault.returns("get-structured-content", {"temperature": "warm"})]
    aitest_run(Agent(Script([steps, "Done."]), mcp_servers=[server]), "Go", faults=faults)
