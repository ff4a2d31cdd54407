"""An agent program in JavaScript, on npm's OpenAI and MCP SDKs, run by `aitest_run.command`."""

import json
from pathlib import Path

import pytest

from pytest_aitest import Agent, Fault, Provider, ReplayError, Script, call, expect
from support.vendors import Call, LightChat
from support.vendors.model import API_KEY

TELLER = Path(__file__).parent / "programs/teller.cjs"
OVER_HTTP = ["--mcp-url", "${AITEST_MCP_URL}"]
OVER_STDIO = ["--mcp-config", "${AITEST_MCP_CONFIG}"]
PROMPT = "Move $200 into savings."
TRANSFER = call("transfer", from_account="checking", to_account="savings", amount=200)
BALANCES = call("get_all_balances")
NOTE = call("save_note", path="receipt.txt", text="$200 moved")


@pytest.fixture(autouse=True)
def npm_packages(node_bin, monkeypatch):
    monkeypatch.setenv("NODE_PATH", str(node_bin.parent))


def teller(*flags, prompt=PROMPT):
    return ["node", TELLER, *(flags or OVER_HTTP), prompt]


@pytest.mark.parametrize(
    "flags", [OVER_HTTP, [*OVER_STDIO, "--stream"]], ids=["http", "stdio-streamed"]
)
def test_the_result_has_its_calls_output_and_files(aitest_run, bank, flags):
    agent = Agent(Script([[TRANSFER, BALANCES], NOTE, "Moved."]), mcp_servers=[bank])
    files = {"receipt.txt": "none yet", "terms.txt": "No fees."}

    result = aitest_run.command(agent, teller(*flags), files=files)

    expect(result).succeeded().no_errors().called_exactly(TRANSFER, BALANCES, NOTE)
    expect(result).tool_returned("get_all_balances", {"checking": 1300, "savings": 3200})
    assert [made.source for made in result.all_tool_calls] == ["live", "live", "inferred"]
    assert (result.turns[0].content, result.final_response) == (PROMPT, "Moved.")
    assert (result.exit_code, result.stdout) == (0, "Moved.\n")
    assert "calling transfer\ncalling get_all_balances\ncalling save_note\n" in result.stderr
    assert (result.files_changed, result.file("receipt.txt")) == (["receipt.txt"], "$200 moved")


def test_it_is_recorded_and_replayed(project, bank):
    steps = [Call(step.name, dict(step.arguments)) for step in (TRANSFER, NOTE)]
    results = []
    prompt = PROMPT

    def test_it(aitest_run):
        provider = Provider("openai/gpt-5-mini", api_base=mock.base_url, api_key=API_KEY)
        agent = Agent(provider, mcp_servers=[bank])
        results.append(aitest_run.command(agent, teller(prompt=prompt)))

    with LightChat(*steps, "Moved.", api_key=API_KEY) as mock:
        project.run("record", test_it)
    project.move()
    project.run("replay", test_it)

    assert [result.source for result in results] == ["live", "cassette"]
    assert len(mock.requests) == 3
    for result in results:
        expect(result).succeeded().called_exactly(TRANSFER, NOTE).executed("transfer")
        assert (result.stdout, result.file("receipt.txt")) == ("Moved.\n", "$200 moved")
        assert result.token_usage == {"prompt": 30, "completion": 15}

    prompt = "Move $900 into savings."
    with pytest.raises(ReplayError, match=r"\+ Move \$900"):
        project.run("replay", test_it)


def test_it_meets_a_tool_fault_and_a_model_fault(aitest_run, bank):
    script = Script([TRANSFER, TRANSFER, BALANCES, "Moved."])
    faults = [
        Fault.lost_reply("transfer", times=1),
        Fault.model(status=429, retry_after=0.01, times=1),
    ]

    result = aitest_run.command(Agent(script, mcp_servers=[bank]), teller(), faults=faults)

    assert [made.error_code for made in result.all_tool_calls] == ["timeout", None, None]
    expect(result).succeeded()
    expect(result).tool_returned("get_all_balances", {"checking": 1100, "savings": 3400})


def test_it_gives_up_on_a_lasting_model_fault(aitest_run, bank):
    agent = Agent(Script(["Never said."]), mcp_servers=[bank])

    result = aitest_run.command(agent, teller(), faults=[Fault.model(status=401)])

    expect(result).stopped("model_error")
    assert (result.exit_code, result.stdout) == (3, "")
    assert "gave up: 401" in result.stderr


def test_a_loop_is_ended_at_max_turns(aitest_run, bank):
    script = Script(lambda request: BALANCES)

    result = aitest_run.command(Agent(script, mcp_servers=[bank]), teller(), max_turns=3)

    expect(result).stopped("max_turns").called_times("get_all_balances", 3)
    assert script.turns_consumed == 3


def test_the_run_is_in_the_reports(suite):
    suite.write(f"""
        def test_it(aitest_run):
            script = Script([call("get_all_balances"), "You have $4,500."])
            agent = Agent(script, name="teller", mcp_servers=[MCPServer(BANK)])
            result = aitest_run.command(agent, {[str(word) for word in teller()]})
            expect(result).called("transfer")
    """)

    ran = suite.run("--aitest-json=report.json")

    ran.assert_outcomes(failed=1)
    ran.stdout.fnmatch_lines(["*expected a call to transfer*", "*1 ok*get_all_balances()*"])
    [run] = suite.rows()["test_it"]["runs"]
    assert (run["agent_name"], run["source"], run["success"]) == ("teller", "script", True)
    assert run["tools_called"] == ["get_all_balances"]
    assert run["final_response"] == "You have $4,500."
    assert "calling get_all_balances" in json.dumps(run["record"])
