"""More tests whose cassettes were recorded under wording 1, of what later wordings show more of."""

import sys
from pathlib import Path

from pytest_aitest import Agent, MCPServer, Provider, expect

HERE = Path(__file__).parent
MODEL = "openai/gpt-5-mini"


def test_app_tool_link_form_and_task(aitest_run):
    command = [sys.executable, HERE / "gallery.py"]
    gallery = MCPServer(command, name="gallery", on_elicitation=lambda asked: {"name": "Ada"})
    result = aitest_run(Agent(Provider(MODEL), mcp_servers=[gallery]), "Use each tool")
    expect(result).succeeded().executed("redraw").tool_returned("link", "[resource art://1]")
    assert result.elicitations[0].answer == {"name": "Ada"}


def test_skill_files(aitest_run):
    result = aitest_run(Agent(Provider(MODEL), skill=HERE / "framing"), "List the references")
    expect(result).succeeded().tool_returned("list_skill_references", ["sizes.md"])
