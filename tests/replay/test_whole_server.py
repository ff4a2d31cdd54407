"""Instructions, resources, prompts, sampling, skills and tool search in a cassette."""

import pytest

from mcp_servers.programs.puppet import described, text
from pytest_aitest import MCPServer, ReplayError, Script, expect
from support.vendors import Call

SERVED = {"replay": "recorded"}
WARN = ["--aitest-drift=warn"]


def gone(**options):
    """A server that only a cassette can stand in for."""
    return MCPServer("no-such-program", **{"name": "puppet"} | SERVED | options)


def test_changed_instructions_are_drift(project, model, agent, puppet):
    model.queue("Hi")
    project.ask("record", agent(mcp_servers=[puppet(instructions="Use metres.")]))
    changed = agent(mcp_servers=[puppet(instructions="Use feet.")])

    assert "Use metres." in model.requests[0].body["messages"][0]["content"]
    with pytest.raises(ReplayError, match="the server's instructions"):
        project.ask("replay", changed)
    assert project.ask("replay", changed, flags=WARN).drifted
    model.queue("Hello")
    assert project.ask("refresh", changed).source == "live"


@pytest.mark.parametrize("given", [True, False, "Use feet."])
def test_a_recorded_server_keeps_its_instructions_shown_or_not(
    project, model, agent, puppet, given
):
    model.queue("Hi")
    server = puppet(SERVED | {"instructions": given}, instructions="Use metres.", tools=[])
    recorded = project.ask("record", agent(mcp_servers=[server]))

    replayed = project.ask("replay", agent(mcp_servers=[gone(instructions=given)]))

    assert replayed.effective_system_prompt == recorded.effective_system_prompt
    with pytest.raises(ReplayError, match="Use metres"):
        project.ask("replay", agent(mcp_servers=[gone(instructions=given is not True)]))


def test_a_recorded_servers_prompt_resources_and_output_errors_replay(
    project, model, agent, puppet
):
    answers = {
        "prompts/get": {"messages": [{"role": "user", "content": text("Read it")["content"][0]}]},
        "resources/read": {"contents": [{"uri": "a://b", "text": "inside"}]},
    }
    tools = [described("echo", outputSchema={"type": "object"})]
    server = puppet(SERVED | {"resources": True}, answers=answers, tools=tools)
    model.queue(Call("read_resource", {"uri": "a://b"}), Call("echo"), "Read.")
    project.ask("record", agent(mcp_servers=[server]), server.prompt("triage", id="7"))
    server = gone(resources=True)

    result = project.ask("replay", agent(mcp_servers=[server]), server.prompt("triage", id="7"))

    read, echo = result.all_tool_calls
    assert (result.turns[0].content, read.result, len(echo.output_errors)) == (
        "Read it",
        "inside",
        1,
    )
    with pytest.raises(ReplayError, match=r'does not have the prompt triage {"id":"8"}'):
        project.ask("replay", agent(mcp_servers=[server]), server.prompt("triage", id="8"))
    with pytest.raises(ReplayError, match="the list of tools"):
        project.ask("replay", agent(mcp_servers=[gone()]), server.prompt("triage", id="7"))


@pytest.mark.parametrize("replay", ["live", "recorded"])
def test_sampling_is_recorded_and_replayed(project, model, agent, provider, node_bin, replay):
    def clerk():
        command = [node_bin / "mcp-server-everything"]
        return agent(mcp_servers=[MCPServer(command, on_sampling=provider, replay=replay)])

    model.queue(Call("trigger-sampling-request", {"prompt": "rhyme", "maxTokens": 40}), "time", ".")
    recorded = project.ask("record", clerk())

    replayed = project.ask("replay", clerk())

    assert model.requests[1].body["max_completion_tokens"] == 40
    assert '"time"' in replayed.all_tool_calls[0].result
    assert replayed.token_usage == recorded.token_usage == {"prompt": 30, "completion": 15}


def test_a_recorded_result_holds_only_for_the_recorded_answers(project, model, agent, node_bin):
    def clerk(sampled="time", page="accept"):
        handlers = {"on_sampling": Script([sampled]), "on_url_elicitation": lambda asked: page}
        command = [node_bin / "mcp-server-everything"]
        return agent(mcp_servers=[MCPServer(command, **SERVED, **handlers)])

    asks = Call("trigger-url-elicitation", {"url": "https://example.com/pay"})
    model.queue(Call("trigger-sampling-request", {"prompt": "rhyme"}), asks, ".")
    project.ask("record", clerk())

    assert project.ask("replay", clerk()).elicitations[0].url == "https://example.com/pay"
    with pytest.raises(ReplayError, match="the reply to the sampling"):
        project.ask("replay", clerk(sampled="lime"))
    with pytest.raises(ReplayError, match="the answer to the question"):
        project.ask("replay", clerk(page="cancel"))


def test_a_search_and_a_skill_replay_and_notice_a_new_wording(
    project, model, agent, puppet, tmp_path
):
    def clerk(about="Bakes", unfound="Waits."):
        skill = tmp_path / "baking/SKILL.md"
        skill.parent.mkdir(exist_ok=True)
        skill.write_text(f"---\nname: baking\ndescription: {about}\n---\nKnead.")
        server = puppet(tools=["echo", described("hang", description=unfound)])
        return agent(mcp_servers=[server], skills=[skill], tool_search=True)

    steps = (
        Call("load_skill", {"name": "baking"}),
        Call("search_tools", {"query": "echo"}),
        Call("echo"),
    )
    model.queue(*steps, ".")
    project.ask("record", clerk())

    expect(project.ask("replay", clerk())).used_skill("baking").executed("echo")
    assert [len(request.body["tools"]) for request in model.requests] == [2, 2, 3, 3]
    assert project.ask("replay", clerk(about="Roasts"), flags=WARN).drifted
    with pytest.raises(ReplayError, match="the list of skills"):
        project.ask("replay", clerk(about="Roasts"))
    with pytest.raises(ReplayError, match="the tool description of hang"):
        project.ask("replay", clerk(unfound="Sleeps."))


@pytest.mark.parametrize("now", [{"roots": ["file:///b"]}, {}, {"on_sampling": Script([])}])
def test_a_recorded_server_is_held_to_what_it_was_given(project, model, agent, puppet, now):
    model.queue("Hi")
    project.ask("record", agent(mcp_servers=[puppet(SERVED | {"roots": ["file:///a"]})]))

    assert project.ask("replay", agent(mcp_servers=[gone(roots=["file:///a"])]))
    with pytest.raises(ReplayError, match="what a recorded server is given"):
        project.ask("replay", agent(mcp_servers=[gone(**now)]))
