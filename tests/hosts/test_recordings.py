"""A host's live run is recorded, and replays anywhere with no pattern from the user."""

import json
import re

import pytest

from pytest_aitest import Agent, Host, MCPServer, ReplayError, expect
from support.hosts import HOSTS
from support.hosts.models import ROUTES, as_code
from support.mcp_servers.harness import StdioPuppet
from support.vendors import Call

PAY = ("bank", "withdraw", {"account": "checking", "amount": 100})
# They are 26 hours apart, so the date is never the same in both.
EARLIEST, LATEST = "Etc/GMT+12", "Etc/GMT-14"
DATE = r"20\d\d-\d\d-\d\d|\b[A-Z][a-z]+ \d\d?,? 20\d\d"


def agent_on(route, mock, server, **host):
    return Agent(route.provider(mock), mcp_servers=[server], host=Host(route.host, **host))


def test_it_replays_from_another_folder_on_another_date(project, serve, bank, route, monkeypatch):
    mock = serve(route.vendor(*route.to_call(*PAY), "Paid."))
    agent = agent_on(route, mock, bank)
    monkeypatch.setenv("TZ", EARLIEST)
    live = project.ask("record", agent, "Pay $100")
    asked = len(mock.requests)

    project.move()
    monkeypatch.setenv("TZ", LATEST)
    replayed = project.ask("replay", agent, "Pay $100")

    for result in live, replayed:
        expect(result).succeeded().no_errors().executed("withdraw", amount=100)
    assert len(mock.requests) == asked
    assert [made.id for made in replayed.all_tool_calls] == [
        made.id for made in live.all_tool_calls
    ]
    dates = [re.findall(DATE, result.effective_system_prompt) for result in (live, replayed)]
    assert dates[0] != dates[1]
    assert not re.search(r"aitest-home-|/tmp/", project.cassette.read_text())


@pytest.mark.parametrize("route", HOSTS, indirect=True)
def test_a_changed_description_or_result_is_stale(project, serve, tmp_path, route):
    def agent(description, answer):
        tool = {"name": "ask", "description": description, "inputSchema": {"type": "object"}}
        results = {"ask": {"content": [{"type": "text", "text": answer}]}}
        server = StdioPuppet(tmp_path / "puppet", tools=[tool], results=results).server()
        return agent_on(route, mock, server)

    mock = serve(route.vendor(*route.to_call("puppet", "ask", {}), "Done."))
    project.ask("record", agent("Asks.", "Yes"))

    with pytest.raises(ReplayError, match="Inquires"):
        project.ask("replay", agent("Inquires.", "Yes"))
    with pytest.raises(ReplayError, match="Never"):
        project.ask("replay", agent("Asks.", "Never"))

    mock.queue("It said never.")
    assert project.ask("refresh", agent("Asks.", "Never")).final_response == "It said never."
    mock.queue(*route.to_call("puppet", "ask", {}), "Anew.")
    assert project.ask("refresh", agent("Inquires.", "Never")).final_response == "Anew."
    assert project.ask("replay", agent("Inquires.", "Never")).final_response == "Anew."


def test_a_file_that_the_host_puts_in_the_prompt_is_compared(project, serve, bank):
    route = ROUTES["claude-code"]
    agent = agent_on(route, serve(route.vendor("It says A.")), bank)
    project.ask("record", agent, "Sum up @a.txt", files={"a.txt": "A"})

    with pytest.raises(ReplayError, match=r"a\.txt"):
        project.ask("replay", agent, "Sum up @a.txt", files={"a.txt": "Z"})


def test_another_patch_version_is_a_note_and_another_minor_one_is_stale(project, serve, bank):
    route = ROUTES["claude-code"]
    mock = serve(route.vendor(*route.to_call(*PAY), "Paid."))

    def claiming(version):
        env = {"ANTHROPIC_CUSTOM_HEADERS": f"User-Agent: claude-cli/{version}"}
        return agent_on(route, mock, bank, env=env)

    project.ask("record", claiming("2.1.1"))

    notes = project.ask("replay", claiming("2.1.2")).notes
    assert "this was recorded with claude-code 2.1.1, and is replayed with 2.1.2" in notes
    with pytest.raises(ReplayError, match="the host's version"):
        project.ask("replay", claiming("2.2.0"))


READS = {
    "claude-code": lambda path: Call("Read", {"file_path": path, "limit": 1}),
    "gemini-cli": lambda path: Call("read_file", {"file_path": path, "end_line": 2}),
    "opencode": lambda path: Call("read", {"filePath": path, "limit": 1}),
}


@pytest.mark.parametrize("route", READS, indirect=True)
def test_a_result_that_went_to_a_file_is_read_again_in_replay(project, serve, tmp_path, route):
    def read_it(body):
        paths = re.findall(r"/[\w/]*aitest-home-[\w./-]*\w", json.dumps(body))
        return READS[route.host]([path for path in paths if "tool" in path][-1])

    lines = "".join(f"line {number}\n" for number in range(7_000))
    results = {"long": {"content": [{"type": "text", "text": lines}]}}
    server = StdioPuppet(tmp_path / "puppet", tools=["long"], results=results).server()
    mock = serve(route.vendor(*route.to_call("puppet", "long", {}), read_it, "Done."))
    agent = agent_on(route, mock, server)

    for mode in "record", "replay":
        result = project.ask(mode, agent)

        expect(result).succeeded().no_errors()
        assert "line 0" in result.all_tool_calls[-1].result
        assert f"long: {route.host} moved a result to a file" in result.notes


def test_each_call_of_one_piece_of_code_is_recorded(project, serve, bank):
    code = """for (const amount of [1, 2]) {
      await tools.mcp__bank__withdraw({account: "checking", amount})
    }"""
    route = ROUTES["codex"]
    agent = agent_on(route, serve(route.vendor(as_code(code), "Paid.")), bank)

    for mode in "record", "replay":
        result = project.ask(mode, agent)

        expect(result).succeeded().no_errors()
        assert [made.arguments["amount"] for made in result.tool_calls_for("withdraw")] == [1, 2]


@pytest.mark.parametrize("route", HOSTS, indirect=True)
def test_a_recorded_server_is_not_started_in_replay(project, serve, tmp_path, route):
    puppet = StdioPuppet(tmp_path / "puppet", instructions="Echo twice.")
    mock = serve(route.vendor(*route.to_call("puppet", "echo", {"text": "Hi"}), "Done."))
    agent = agent_on(route, mock, MCPServer(puppet.command, name="puppet", replay="recorded"))
    project.ask("record", agent)

    expect(project.ask("replay", agent)).succeeded().tool_returned("echo", "Hi")
    assert len(puppet.logged("pid")) == 1
