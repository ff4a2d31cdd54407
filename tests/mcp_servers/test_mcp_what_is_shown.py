"""Instructions, output schemas, tools that are kept for an app, prompts and capabilities."""

import pytest

from mcp_servers.programs.puppet import described, text
from pytest_aitest import Agent, ConfigError, Fault, MCPServer, Policy, Script, call, expect
from support.mcp_servers.harness import names, transcript

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


@pytest.mark.parametrize(
    ("given", "shown"),
    [(True, "Use metres."), ("Use feet.", "Use feet."), (False, None), ("", None)],
)
def test_instructions_are_shown_replaced_or_left_out(play, any_puppet, given, shown):
    server = any_puppet(instructions="Use metres.").server(instructions=given)

    result = play(server, system_prompt="Hi.")

    added = f'\n\n# Instructions of the server "puppet"\n\n{shown}' if shown else ""
    assert play.script.requests[0].system_prompt == result.effective_system_prompt == f"Hi.{added}"


def test_instructions_come_in_the_order_of_the_servers_and_once_in_a_conversation(
    aitest_run, puppet
):
    servers = [puppet(instructions=name.upper(), tools=[]).server(name) for name in ("zoo", "art")]
    chat = aitest_run.conversation(Agent(Script(["One.", "Two."]), mcp_servers=servers))

    prompts = [chat.turn("Go").effective_system_prompt for _ in range(2)]

    both = '# Instructions of the server "zoo"\n\nZOO\n\n# Instructions of the server "art"\n\nART'
    assert prompts == [both, both]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (text("3") | {"structuredContent": {"total": 3}}, None),
        (text("no") | {"isError": True}, None),
        (text("3") | {"structuredContent": {"total": "3"}}, 'total: "3" is not of type "number"'),
        (text("3"), "the tool has an output schema, but the result has no structuredContent"),
    ],
)
def test_a_result_is_held_to_its_output_schema(play, puppet, answer, error):
    server = puppet(tools=[described("answer", outputSchema=TOTAL)]).server()

    result = play(server, call("answer", result=answer))

    assert result.all_tool_calls[0].output_errors == ([error] if error else [])
    if error is None:
        expect(result).valid_calls()
        return
    expect(result).no_errors()
    with pytest.raises(AssertionError) as failure:
        expect(result).valid_calls()
    assert f"result: {error}" in str(failure.value)
    assert f"output schema: {error}" in transcript(result)


@pytest.mark.parametrize(
    ("step", "words"),
    [(call("echo", total="3"), "arguments: total: "), (call("ecko"), 'unknown tool "ecko"')],
)
def test_valid_calls_fails_on_what_the_model_got_wrong(play, puppet, step, words):
    result = play(puppet(tools=[described("echo", inputSchema=TOTAL)]).server(), step)

    with pytest.raises(AssertionError, match=words):
        expect(result).valid_calls()


def test_a_tool_that_is_kept_for_an_app_is_not_offered(play, aitest_run, puppet):
    audiences = {"echo": ["app"], "both": ["app", "model"], "nobody": []}
    tools = [described(name, _meta={"ui": {"visibility": to}}) for name, to in audiences.items()]
    server = puppet(tools=[*tools, "plain"]).server()

    result = play(server, call("echo"), policy=Policy(deny=["echo"]))

    assert names(result.available_tools) == ["both", "plain"]
    assert result.all_tool_calls[0].error_code == "not_found"
    assert aitest_run.call(server, "echo", text="as the app").result == "as the app"


def test_a_servers_own_tool_keeps_the_name_of_ours(play, puppet):
    contents = {"contents": [{"uri": "a://b", "blob": "aGk=", "mimeType": "text/plain"}]}
    server = puppet(tools=["read_resource"], answers={"resources/read": contents})

    result = play(
        server.server(resources=True),
        call("list_resources"),
        call("read_mcp_resource", uri="a://b"),
    )

    assert names(result.available_tools) == ["read_resource", "list_resources", "read_mcp_resource"]
    assert result.all_tool_calls[0].value == {"resources": [], "templates": []}
    assert result.all_tool_calls[1].result == "hi"


def test_a_check_on_resources_that_were_never_offered_is_refused(play, puppet):
    with pytest.raises(ConfigError, match="resources=True"):
        expect(play(puppet().server())).read_resource("a://b")


def said(*turns):
    messages = [{"role": role, "content": text(words)["content"][0]} for role, words in turns]
    return {"prompts/get": {"messages": messages}}


def test_the_earlier_messages_of_a_prompt_come_before_its_last(aitest_run, puppet):
    turns = [("user", "A bug:"), ("user", "it hangs"), ("assistant", "Where?"), ("user", "Here")]
    started, script = puppet(answers=said(*turns)), Script(["Fixed."])

    result = aitest_run(Agent(script), started.server().prompt("triage", id=7))

    sent = [(message.role, message.content) for message in script.requests[0].messages]
    assert sent == [("user", "A bug:\nit hangs"), ("assistant", "Where?"), ("user", "Here")]
    assert started.received("prompts/get")[0]["params"]["arguments"] == {"id": "7"}
    assert "it hangs" in transcript(result)


def test_a_prompt_shares_its_server_with_the_agent(aitest_run, puppet):
    started = puppet(answers=said(("user", "Echo")))
    server = started.server()
    agent = Agent(Script([call("echo"), "Done."]), mcp_servers=[server])

    result = aitest_run(agent, server.prompt("go"), faults=[Fault.error("echo", "no")])

    expect(result).tool_failed("echo")
    assert len(started.logged("pid")) == 1


def test_capabilities_are_declared_only_for_what_is_given(play, puppet, tmp_path):
    plain, full = puppet(), puppet()
    given = {"on_sampling": Script([]), "roots": [tmp_path], "on_url_elicitation": lambda _: None}

    play([plain.server("plain"), full.server("full", **given)])

    declared = [one.received("initialize")[0]["params"]["capabilities"] for one in (plain, full)]
    assert declared == [
        {"elicitation": {"form": {}}},
        {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}},
    ]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"roots": ["no/such/folder"]}, "does not exist"),
        ({"roots": "one/folder"}, "MCPServer.roots"),
        ({"instructions": 3}, "False to leave them out"),
        ({"auth": "token"}, "MCPServer.auth"),
    ],
)
def test_a_wrong_setting_is_named(play, puppet, fields, words):
    with pytest.raises(ConfigError, match=words):
        play(MCPServer(puppet().command, **fields))
