"""A run says where a host showed its model something other than what the server gave."""

import pytest

from pytest_aitest import Agent, Script, call
from support.mcp_servers.harness import StdioPuppet

CODE = {"type": "string", "pattern": "^[A-Z]+$", "description": "A code."}
TOOL = {
    "name": "look_up",
    "description": "Looks a code up. " + "It is thorough. " * 1200,
    "inputSchema": {"type": "object", "properties": {"code": CODE}},
}
TEXT = {"type": "text", "text": "The parcel left on Monday."}
LINK = {"type": "resource_link", "uri": "parcel://7", "name": "seven", "description": "Its page."}


@pytest.fixture
def changes(aitest_run, tmp_path, host):
    def run(result, tool=TOOL, **behaviour):
        puppet = StdioPuppet(
            tmp_path / "puppet", tools=[tool], results={"look_up": result}, **behaviour
        )
        script = Script([call("look_up", code="A"), "Done."])
        run.result = aitest_run(Agent(script, mcp_servers=[puppet.server()], host=host), "Go")
        return [note.partition(f"{host} ")[2] for note in run.result.notes if f": {host} " in note]

    return run


def test_what_each_host_does_to_a_definition_and_a_result(changes, host):
    result = {"content": [TEXT, LINK], "structuredContent": {"status": "sent"}}

    found = changes(result, instructions="Be brief. " * 500)

    assert (
        sorted(found)
        == {
            "claude-code": [
                "cut its description after 16,384 of 19,217 characters",
                "cut its instructions after 4,096 of 4,999 characters",
                "dropped the text of a result",
            ],
            "codex": ["dropped these keywords of its schema: pattern"],
            "gemini-cli": [
                "dropped the description of a link",
                "dropped the structured content of a result",
            ],
            "opencode": [
                "dropped a link to a resource",
                "dropped the structured content of a result",
            ],
        }[host]
    )
    made = changes.result.tool_calls_for("look_up")[0]
    assert TEXT["text"] in made.result
    assert (TEXT["text"] in made.shown) == (host != "claude-code")


def test_a_result_that_is_only_written_another_way_has_no_note(changes):
    tool = {"name": "look_up", "description": "Looks up.", "inputSchema": {"type": "object"}}
    value = {"name": 'Zoë "Z"', "weight": 100.0, "2": "b", "1": "a", "far": 1e21}
    text = '{\n "name": "Zo\\u00eb \\"Z\\"", "weight": 100.0, "2": "b", "1": "a", "far": 1e21}'

    assert (
        changes({"content": [{"type": "text", "text": text}], "structuredContent": value}, tool)
        == []
    )
