"""A variant changes what the model is shown, and nothing else."""

import json
from pathlib import Path

import pytest

from pytest_aitest import (
    Agent,
    ConfigError,
    Fault,
    Policy,
    Provider,
    ReplayError,
    Script,
    Skill,
    SkillMetadata,
    call,
    expect,
)
from support.gateway.teller import proxy_of
from support.replay.project import Project
from support.vendors import Call, LightChat

FILE = Path(__file__).with_name("variant_format_1.json")
READ = Call("read_value", {"key": "a"})


def live(mock):
    return Provider("openai/gpt-4o-mini", api_base=mock.base_url, api_key="made-up-0123456789")


def test_the_model_sees_the_variant_and_checks_keep_the_real_names(aitest_run, kv, serve):
    mock = serve(LightChat(READ, Call("get", {"key": "a"}), "Done."))
    agent = Agent(live(mock), mcp_servers=[kv], variant=FILE, policy=Policy(deny=["set"]))

    result = aitest_run(agent, "Read a", faults=[Fault.returns("get", "7")])

    expect(result).called_times("get", 1).tool_returned("get", "7")
    assert result.all_tool_calls[1].error_code == "not_found"
    body = mock.requests[-1].body
    tools = {tool["function"]["name"]: tool["function"] for tool in body["tools"]}
    assert "get" not in tools
    assert tools["read_value"]["description"] == "Reads what is stored."
    assert tools["read_value"]["parameters"]["properties"]["key"]["description"].startswith(
        "The name it"
    )
    assert "Keys are in lower case." in body["messages"][0]["content"]
    assert body["messages"][2]["tool_calls"][0]["function"]["name"] == "read_value"


def test_a_nested_parameter_a_skill_and_a_sub_agents_tool(aitest_run, tmp_path):
    from pydantic import BaseModel

    class Line(BaseModel):
        size: int

    def order(lines: list[Line]) -> str:
        """Orders."""
        return "ok"

    below, above = Script(["Ordered."]), Script([call("clerk", task="Order"), "Done."])
    skill = Skill(tmp_path, SkillMetadata("baking", "Old words."), "Knead.")
    variant = {
        "tools": {"order": {"parameters": {"lines.size": {"description": "In litres."}}}},
        "skills": {"baking": {"description": "New words."}},
    }
    clerk = Agent(below, name="clerk", tools=[order])

    aitest_run(Agent(above, subagents=[clerk], skills=[skill], variant=variant), "Go")

    assert "In litres." in json.dumps(below.requests[0].tools[0].input_schema)
    assert "New words." in above.requests[0].system_prompt
    assert "Old words." not in above.requests[0].system_prompt


@pytest.mark.parametrize(
    ("variant", "problem"),
    [
        ({"tools": {"gte": {"description": "x"}}}, "tools.gte matches nothing"),
        ({"tools": {"get": {"parameters": {"kye": {"description": "x"}}}}}, "parameters.kye"),
        ({"instructions": {"vk": "x"}}, "instructions.vk"),
        ({"skills": {"baking": {"description": "x"}}}, "skills.baking"),
        ({"tools": {"get": {"descripton": "x"}}}, "descripton"),
        ({"tools": {"get": {"name": "set"}}}, 'two tools are named "set"'),
        ({"format_version": 2}, "upgrade aitest"),
    ],
)
def test_a_variant_that_cannot_be_meant_is_refused(aitest_run, kv, variant, problem):
    with pytest.raises(ConfigError, match=problem):
        aitest_run(Agent(Script(["Hi."]), mcp_servers=[kv], variant=variant), "Go")


def test_a_cassette_holds_its_variant(tmp_path, capsys, kv, serve):
    project, model = Project(tmp_path / "project", capsys), live(serve(LightChat(READ, "Done.")))
    project.ask("record", Agent(model, mcp_servers=[kv], variant=FILE))

    expect(project.ask("replay", Agent(model, mcp_servers=[kv], variant=FILE))).called("get")
    with pytest.raises(ReplayError, match="the variant changed"):
        project.ask("replay", Agent(model, mcp_servers=[kv]))


def test_the_proxy_shows_it(aitest_run, kv):
    agent = Agent(Script([]), mcp_servers=[kv], variant=FILE)
    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        assert proxy.tools()["read_value"].description == "Reads what is stored."
        proxy.call("read_value", {"key": "a"})

    assert [made.name for made in gateway.result.all_tool_calls] == ["get"]


def test_reports_compare_by_variant(suite):
    suite.write(f"""
        @pytest.mark.parametrize("variant", [None, {str(FILE)!r}], ids=["old", "new"])
        def test_it(aitest_run, variant):
            script = Script([call("get", key="a"), "No."])
            agent = Agent(script, mcp_servers=[MCPServer(KV, name="kv")], variant=variant)
            expect(aitest_run(agent, "Go")).executed("get")
        """)

    suite.run("--aitest-json=report.json").assert_outcomes(passed=2)

    analysis = suite.report()["analysis"]
    assert (analysis["dimensions"], len(analysis["cases"])) == (["variant"], 1)
    assert {agent["variant"] for agent in analysis["agents"]} == {None, "variant_format_1"}


def test_a_suites_variant_has_to_match_in_some_test(suite):
    suite.write("""
        def test_with(aitest_run):
            aitest_run(Agent(Script(["Hi"]), mcp_servers=[MCPServer(KV, name="kv")]), "Go")

        def test_without(aitest_run):
            aitest_run(Agent(Script(["Hi"])), "Go")
        """)

    assert suite.run(f"--aitest-variant={FILE}").ret == 0
    alone = suite.run(f"--aitest-variant={FILE}", "-k", "without")
    assert alone.ret == 1
    alone.stdout.fnmatch_lines(["*match nothing in any test: tools.get, *"])
    assert suite.run("--aitest-variant=missing.json").ret == pytest.ExitCode.USAGE_ERROR
