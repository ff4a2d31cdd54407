"""A replay holds a server to all that it gives, whether or not the model is shown it."""

import asyncio
import base64
import sys

import pytest

from pytest_aitest import CLIServer, MCPServer, ReplayError
from support.paths import ROOT
from support.vendors import Call

SHOP = [sys.executable, ROOT / "tests/mcp_servers/programs/asking_shop.py"]


def test_a_tool_that_now_hangs_until_the_runs_timeout(project, model, agent):
    model.queue(Call("wait"), "Done")
    delays = iter([0, 600])

    async def wait() -> str:
        await asyncio.sleep(next(delays))
        return "ok"

    project.ask("record", agent(tools=[wait]))

    with pytest.raises(ReplayError, match="the tool wait gave no result before the run timed out"):
        project.ask("replay", agent(tools=[wait]), timeout_ms=500)


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    "block",
    [
        lambda data: {"type": "audio", "mimeType": "audio/wav", "data": encoded(data)},
        lambda data: {"type": "resource", "resource": {"uri": "f://a.pdf", "blob": encoded(data)}},
        lambda data: {
            "type": "resource_link",
            "uri": "f://a.pdf",
            "name": "a",
            "size": len(data) + sum(data),
        },
    ],
    ids=["audio", "pdf", "link"],
)
def test_a_block_that_the_model_is_not_shown(project, model, agent, puppet, block):
    def giving(data):
        return agent(mcp_servers=[puppet(results={"echo": {"content": [block(data)]}})])

    model.queue(Call("echo"), "Done")
    project.ask("record", giving(b"%PDF one"))

    assert project.ask("replay", giving(b"%PDF one"))
    for data in [b"", b"%PDF two"]:
        with pytest.raises(ReplayError, match="that the model is not shown changed"):
            project.ask("replay", giving(data))


@pytest.mark.parametrize("length", [40_000, 2**21])
def test_a_commands_output_past_the_cut(project, model, agent, tmp_path, length):
    model.queue(Call("show"), "Done")
    program = "import uuid; print(*(uuid.uuid4() for _ in range(1000)), open('text').read())"
    show = CLIServer("files", tools={"show": f'{sys.executable} -c "{program}"'}, cwd=tmp_path)
    (tmp_path / "text").write_text("x" * length + "a")
    project.ask("record", agent(cli_servers=[show]))

    assert project.ask("replay", agent(cli_servers=[show]))
    (tmp_path / "text").write_text("x" * length + "b")
    with pytest.raises(ReplayError, match="the tool result of show changed"):
        project.ask("replay", agent(cli_servers=[show]))


def test_a_functions_result_past_the_cut(exchange):
    exchange.looks_at("x" * 200_000 + "a")

    assert "the tool result of look changed" in exchange.miss(["x" * 200_000 + "b"])


def echo(**fields):
    return {"tools": [{"name": "echo", "inputSchema": {"type": "object"}} | fields]}


@pytest.mark.parametrize(
    ("changed", "what"),
    [
        (echo(annotations={"readOnlyHint": True}), "the annotations of echo"),
        (echo(outputSchema={"type": "object"}), "the output schema of echo"),
    ],
)
def test_the_servers_contract(project, model, agent, puppet, changed, what):
    model.queue("Hello")
    project.ask("record", agent(mcp_servers=[puppet(**echo())]))
    now = agent(mcp_servers=[puppet(**changed)])

    with pytest.raises(ReplayError, match=f"{what} changed"):
        project.ask("replay", now)

    assert project.ask("replay", now, flags=["--aitest-drift=warn"]).drifted
    assert project.ask("refresh", now).source == "cassette"
    assert not project.ask("replay", now).drifted


def test_a_recorded_server_asks_its_questions_again(project, model, agent):
    model.queue(Call("order", {"item": "tea"}), "Sent")
    asked = []

    def shop(command, city):
        def answer(question):
            asked.append(question.message)
            return {"city": city}

        server = MCPServer(command, name="shop", replay="recorded", on_elicitation=answer)
        return agent(mcp_servers=[server])

    recorded = project.ask("record", shop(SHOP, "Ghent"))
    replayed = project.ask("replay", shop(["no-such-program"], "Ghent"))

    assert asked == ["Where to?"] * 2
    assert replayed.elicitations == recorded.elicitations
    with pytest.raises(ReplayError, match=r"(?s)the answer to the question.*Ghent.*Oslo"):
        project.ask("replay", shop(["no-such-program"], "Oslo"))


@pytest.mark.parametrize(("other", "is_said"), [("recorded", True), ("live", False)])
def test_the_summary_says_if_no_server_ran(project, model, agent, puppet, other, is_said):
    model.queue("Hello")
    servers = [puppet({"name": "a", "replay": "recorded"}), puppet({"name": "b", "replay": other})]
    project.ask("record", agent(mcp_servers=servers))
    assert "no server ran" not in project.output

    project.ask("replay", agent(mcp_servers=servers))

    assert ("no server ran" in project.output) == is_said
