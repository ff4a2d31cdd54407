"""Which servers run during a replay, and which are taken from the cassette."""

import sys
from pathlib import Path

import pytest

from pytest_aitest import CLIServer, ConfigError, MCPServer, ReplayError
from support.mcp_servers.bank import bank_by_url
from support.vendors import Call

DESK = [sys.executable, Path(__file__).with_name("desk.py")]


def outcomes(result):
    return [(c.name, c.result, c.value, c.error_code, c.images) for c in result.all_tool_calls]


@pytest.mark.parametrize(("replay", "runs"), [(None, 2), ("live", 2), ("recorded", 1)])
def test_a_local_server_runs_unless_it_is_marked_recorded(
    project, model, agent, tmp_path, replay, runs
):
    names = ["photo", "memo", "count", "shred", "unlock", "drawer"]
    model.queue([Call(name) for name in names[:-1]], Call("drawer"), "Tidy")
    log = tmp_path / "log"
    clerk = agent(mcp_servers=[MCPServer(DESK, env={"DESK_LOG": str(log)}, replay=replay)])
    recorded = project.ask("record", clerk)

    replayed = project.ask("replay", clerk)

    assert outcomes(replayed) == outcomes(recorded)
    assert replayed.available_tools == recorded.available_tools
    assert log.read_text().split() == ["started", *names] * runs


def test_each_server_of_an_agent_has_its_own_setting(project, model, agent, tmp_path):
    model.queue([Call("near_count"), Call("far_count")], "Six")
    servers = [
        MCPServer(DESK, name=name, env={"DESK_LOG": str(tmp_path / name)}, replay=replay)
        for name, replay in [("near", "live"), ("far", "recorded")]
    ]
    project.ask("record", agent(mcp_servers=servers))

    replayed = project.ask("replay", agent(mcp_servers=servers))

    assert [call.server for call in replayed.all_tool_calls] == ["near", "far"]
    assert [(tmp_path / name).read_text().count("count") for name in ["near", "far"]] == [2, 1]


@pytest.mark.parametrize(("replay", "runs"), [(None, 2), ("recorded", 1)])
def test_a_command_runs_unless_it_is_marked_recorded(project, model, agent, tmp_path, replay, runs):
    model.queue(Call("tally"), "Done")
    tally = {"tally": "sh -c 'echo ran >> log; exit 3'"}
    clerk = agent(cli_servers=[CLIServer("sh", tools=tally, cwd=tmp_path, replay=replay)])
    recorded = project.ask("record", clerk)

    assert outcomes(project.ask("replay", clerk)) == outcomes(recorded)
    assert (tmp_path / "log").read_text().count("ran") == runs


def test_a_server_reached_by_url_is_not_written_to_unless_it_is_marked_live(project, model, agent):
    deposit = Call("deposit", {"account": "savings", "amount": 5})
    model.queue(deposit, "Paid", Call("get_all_balances"), "Read")

    with bank_by_url() as url:
        remote = agent(mcp_servers=[MCPServer(url=url, transport="http")])
        recorded = project.ask("record", remote)
        assert outcomes(project.ask("replay", remote)) == outcomes(recorded)
        assert project.ask("live", remote).all_tool_calls[0].value["savings"] == 3005

        live = agent(mcp_servers=[MCPServer(url=url, transport="http", replay="live")])
        with pytest.raises(ReplayError, match=r"(?s)3005.*3010"):
            project.ask("replay", live)

    assert outcomes(project.ask("replay", remote)) == outcomes(recorded)


def test_an_unnamed_server_may_have_another_port_in_replay(project, model, agent):
    model.queue(Call("get_all_balances"), "Read")
    with bank_by_url() as first, bank_by_url() as second:
        project.ask("record", agent(mcp_servers=[MCPServer(url=first, transport="http")]))

        assert project.ask("replay", agent(mcp_servers=[MCPServer(url=second, transport="http")]))


def test_a_recorded_server_needs_none_of_its_credentials(project, model, agent, monkeypatch):
    model.queue(Call("count"), "Three")
    desk = MCPServer(DESK, env={"DESK_TOKEN": "${DESK_TOKEN}"}, replay="recorded")
    monkeypatch.setenv("DESK_TOKEN", "only-set-while-recording")
    project.ask("record", agent(mcp_servers=[desk]))
    monkeypatch.delenv("DESK_TOKEN")

    assert project.ask("replay", agent(mcp_servers=[desk])).final_response == "Three"


def test_an_unknown_replay_setting_is_refused(project, agent):
    with pytest.raises(ConfigError, match=r"live.*recorded"):
        project.ask("record", agent(mcp_servers=[MCPServer(DESK, replay="cached")]))
