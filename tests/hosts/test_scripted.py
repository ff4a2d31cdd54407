"""One script plays the model in each host, with the checks and controls of our own loop."""

import json
from pathlib import Path

import pytest

from pytest_aitest import (
    Agent,
    Fault,
    Host,
    MCPServer,
    Policy,
    Script,
    ScriptError,
    Skill,
    call,
    expect,
)
from support.mcp_servers.harness import StdioPuppet

PAY = call("withdraw", account="checking", amount=100)
PINNED = json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"]


def checking(aitest_run, bank):
    return json.loads(aitest_run.call(bank, "get_balance", account="checking").result)["balance"]


@pytest.fixture
def baking(tmp_path):
    (tmp_path / "baking/references").mkdir(parents=True)
    front = "---\nname: baking\ndescription: Use it for bread.\n---\n"
    (tmp_path / "baking/SKILL.md").write_text(f"{front}Knead for eleven minutes.\n")
    (tmp_path / "baking/references/rye.md").write_text("Rye needs a sour.\n")
    return Skill.from_path(tmp_path / "baking")


def test_a_call_reaches_the_server_once(aitest_run, bank, any_mode):
    result = aitest_run(
        Agent(Script([PAY, "Paid."]), mcp_servers=[bank], host=any_mode), "Pay $100"
    )

    expect(result).succeeded().no_errors().called_exactly(PAY).executed("withdraw", amount=100)
    assert checking(aitest_run, bank) == 1400
    assert (result.turns[0].content, result.final_response) == ("Pay $100", "Paid.")
    assert result.host.name == any_mode.name
    assert result.host.version in PINNED.values()
    assert "withdraw" in [tool.name for tool in result.available_tools]
    assert not [note for note in result.notes if "result" in note]


def test_a_fault_reaches_the_model(aitest_run, bank, any_mode):
    script = Script([PAY, PAY, "Paid."])
    fault = Fault.error("withdraw", "The vault is shut", times=1)

    result = aitest_run(Agent(script, mcp_servers=[bank], host=any_mode), "Pay", faults=[fault])

    first, second = result.tool_calls_for("withdraw")
    assert (first.source, first.executed, second.executed) == ("fault", False, True)
    assert "The vault is shut" in (first.shown or first.error)
    assert checking(aitest_run, bank) == 1400


def test_a_policy_denies_a_call(aitest_run, bank, host):
    agent = Agent(
        Script([PAY, "No."]), mcp_servers=[bank], host=host, policy=Policy(deny=["withdraw"])
    )

    result = aitest_run(agent, "Pay $100")

    assert [made.error_code for made in result.tool_calls_for("withdraw")] == ["denied"]
    assert checking(aitest_run, bank) == 1500


def test_a_skill_is_loaded_in_the_hosts_own_way(aitest_run, any_mode, baking):
    load = call("load_skill", name="baking")
    read = call("read_skill_file", name="baking", path="references/rye.md")
    script = Script([load, read, "Baked."])

    result = aitest_run(Agent(script, skills=[baking], host=any_mode), "Bake")

    expect(result).succeeded().no_errors().used_skill("baking")
    assert "Knead for eleven minutes." in str(script.requests[-1].messages)
    assert "Rye needs a sour." in result.all_tool_calls[-1].result
    assert result.files_changed == []


def test_a_skill_that_is_only_listed_is_not_used(aitest_run, host, baking):
    result = aitest_run(Agent(Script(["Hello."]), skills=[baking], host=host), "Hello")

    expect(result).never_used_skill("baking")
    assert "baking" in result.effective_system_prompt


def test_a_tool_that_the_host_never_offers_is_an_error(aitest_run, bank, any_mode):
    agent = Agent(Script([call("withdrew"), "Paid."]), mcp_servers=[bank], host=any_mode)

    with pytest.raises(ScriptError, match=f"{any_mode.name} never offered.*withdraw"):
        aitest_run(agent, "Pay $100")


def test_functions_and_two_servers_are_offered_side_by_side(aitest_run, bank, kv, host):
    def double(number: int) -> int:
        """Doubles a number."""
        return 2 * number

    calls = [PAY, call("set", key="a", value="1"), call("double", number=21)]
    agent = Agent(Script([calls, "Done."]), mcp_servers=[bank, kv], tools=[double], host=host)

    result = aitest_run(agent, "Go")

    expect(result).no_errors().called_exactly(*calls).tool_returned("double", 42)


def test_a_tool_may_have_the_name_of_one_of_the_hosts_own(aitest_run, node_bin, host):
    server = MCPServer([node_bin / "mcp-server-filesystem", "${AITEST_WORKSPACE}"], name="café")
    calls = [call("write_file", path="a.txt", content="Hi"), call("read_file", path="a.txt")]

    result = aitest_run(Agent(Script([*calls, "Done."]), mcp_servers=[server], host=host), "Go")

    expect(result).no_errors().file_contains("a.txt", "Hi").tool_returned("read_file", "Hi")


@pytest.mark.parametrize("host", ["claude-code", "gemini-cli", "opencode"])
def test_a_dash_and_an_underscore_make_two_tools(aitest_run, tmp_path, host):
    puppet = StdioPuppet(tmp_path / "puppet", tools=["get-it", "get_it"])
    script = Script([call("get_it"), call("get-it"), "Done."])

    aitest_run(Agent(script, mcp_servers=[puppet.server()], host=host), "Go")

    assert [sent["params"]["name"] for sent in puppet.received("tools/call")] == [
        "get_it",
        "get-it",
    ]


def test_code_does_not_mend_arguments_that_are_no_json(aitest_run, tmp_path):
    puppet = StdioPuppet(tmp_path / "puppet")
    script = Script([call("echo", '{"text": '), "Done."])

    aitest_run(Agent(script, mcp_servers=[puppet.server()], host="codex"), "Go")

    assert puppet.received("tools/call") == []


def test_a_variant_is_what_the_host_is_given(aitest_run, bank, any_mode):
    variant = {"tools": {"withdraw": {"name": "pay_out", "description": "Pays cash."}}}
    script = Script([PAY, "Paid."])

    result = aitest_run(Agent(script, mcp_servers=[bank], host=any_mode, variant=variant), "Pay")

    expect(result).no_errors().executed("withdraw", amount=100)
    [shown] = [tool for tool in script.requests[-1].tools if tool.name.endswith("pay_out")]
    assert "Pays cash." in shown.description


def test_a_published_server_gives_a_tool_and_a_resource(aitest_run, node_bin, host):
    server = MCPServer([node_bin / "mcp-server-everything"], name="everything", resources=True)
    uri = "demo://resource/static/document/architecture.md"
    script = Script([call("get-sum", a=2, b=3), call("read_resource", uri=uri), "Five."])

    result = aitest_run(Agent(script, mcp_servers=[server], host=host), "Add 2 and 3")

    expect(result).no_errors().tool_returned("get-sum", "The sum of 2 and 3 is 5.")
    expect(result).read_resource(uri)


def test_the_system_prompt_and_an_odd_prompt_arrive_as_text(aitest_run, host):
    prompt = "--help `id` $HOME \"é\" 'x'\n\nsecond line"
    script = Script(["Aye."])

    result = aitest_run(Agent(script, system_prompt="Talk like a sailor.", host=host), prompt)

    assert "Talk like a sailor." in result.effective_system_prompt
    assert prompt in script.requests[0].messages[-1].content


WRITES = {
    "claude-code": call("Bash", command="echo hi > note.txt"),
    "codex": call("exec_command", cmd="echo hi > note.txt"),
    "gemini-cli": call("run_shell_command", command="echo hi > note.txt"),
    "opencode": call("bash", command="echo hi > note.txt", description="Writes a note"),
}


def test_a_host_writes_only_with_its_own_tools(aitest_run, host):
    def run(own_tools):
        agent = Agent(Script([WRITES[host], "Done."]), host=Host(host, own_tools=own_tools))
        return aitest_run(agent, "Write a note")

    if host == "codex":
        # It reads with its shell, so that is offered, in a sandbox.
        assert run(own_tools=False).files_changed == []
    else:
        with pytest.raises(ScriptError, match="never offered"):
            run(own_tools=False)
    expect(run(own_tools=True)).file_contains("note.txt", "hi")
