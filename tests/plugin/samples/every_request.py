"""A suite that needs each of the engine's requests."""

import asyncio
import json
import pickle
import re
import sys

import pytest

from pytest_aitest import (
    Agent,
    AgentResult,
    Budget,
    ClarificationDetection,
    CLIServer,
    Fault,
    InstructionSuggestion,
    Judge,
    JudgeError,
    LLMScore,
    MCPServer,
    Policy,
    Prompt,
    Provider,
    Reply,
    ScoringDimension,
    Script,
    ScriptError,
    SkillMetadata,
    Wait,
    assert_score,
    call,
    expect,
    load_prompt,
    load_prompts,
    load_skill,
    load_system_prompts,
)

KV = [sys.executable, "-m", "pytest_aitest.testing.mcp_server"]
YES = json.dumps({"explanation": "So.", "passed": True})


def pay(amount: int) -> dict:
    """Pays."""
    return {"paid": [amount]}


def paying(**fields):
    return Agent(
        Script([call("pay", amount=5), Reply("Done", usage={"prompt": 1})]), tools=[pay], **fields
    )


def test_a_run_and_its_checks(aitest_run, aitest_workspace):
    agent = paying(
        mcp_servers=[
            MCPServer(KV, name="kept", wait=Wait.for_tools(["get"]), scope="module"),
            MCPServer(KV, name="own", allowed_tools=["get"], server_delay="1ms"),
        ],
        cli_servers=[CLIServer("echo", "echo", timeout="5s")],
        policy=lambda _: "allow",
    )
    faults = [Fault.delay("pay", 0.001), Fault.error("echo_execute", OSError(), optional=True)]

    result = aitest_run(
        agent, "Pay", files={"a.txt": "a", "b": b"b"}, faults=faults, budget=Budget(tokens=99)
    )

    expect(result).called("pay", amount=int).tool_returned("pay", {"paid": [re.compile("5")]})
    expect(result).within(duration="1m")
    assert result.tool_was_called("pay")
    assert result.tool_calls_for("pay")
    assert (result.errors, result.file("a.txt"), result.tool_call_count("pay")) == ([], "a", 1)
    assert "pay" in result.tool_context
    assert "done" in repr(pickle.loads(pickle.dumps(result)))
    assert len(agent.provider.requests) == 2
    assert (aitest_workspace / "b").exists()
    assert AgentResult([], True).no_errors()
    assert "Provider" in repr(Provider("openai/a"))


def test_a_conversation_that_pauses(aitest_run):
    chat = aitest_run.conversation(paying(policy=Policy(confirm="writes")))

    assert aitest_run.resume(chat.turn(Prompt("p", prompt="Pay"))) is chat.results[1]


def test_judges(aitest_run):
    detection = ClarificationDetection(enabled=True, judge_model=Script([YES]))
    with pytest.warns(UserWarning, match="asked"):
        result = aitest_run(paying(clarification_detection=detection), "Pay")
    scores = json.dumps({"explanation": "So.", "scores": {"tone": 5}})

    assert Judge(Script([YES]))(result, "Pays")
    assert_score(LLMScore(Script([scores]))("Hi", [ScoringDimension("tone", "Kind")]), min_total=5)
    assert "Do" in str(InstructionSuggestion("Do", "why", "what"))


def test_trials_of_one_prompt(aitest_run):
    checked = []

    def check(result):
        checked.append(result)
        if len(checked) == 2:
            raise JudgeError("no verdict")

    assert aitest_run.trials(paying(), "Pay", n=2, check=check).errors == 1
    trials = aitest_run.trials(paying(), "Pay", n=2)
    trials.require(1)
    assert trials.pass_rate == trials.pass_at(1) == 1


@pytest.mark.xfail
@pytest.mark.aitest(trials=2)
def test_trials_of_a_whole_test():
    raise AssertionError


def test_files(aitest_run, tmp_path):
    (tmp_path / "SKILL.md").write_text("---\nname: maps\ndescription: Maps\n---\nLook.")
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"a": {"command": "a"}}}')

    assert load_skill(tmp_path).metadata == SkillMetadata("maps", "Maps")
    assert load_prompts(tmp_path) == [load_prompt(tmp_path / "SKILL.md")]
    assert load_system_prompts(tmp_path) == {"maps": "Look."}
    assert Prompt.from_dict({"prompt": "Hi"}).prompt == "Hi"
    assert list(MCPServer.from_config(tmp_path / "mcp.json")) == ["a"]
    aitest_run.add_files(tmp_path)


def test_an_error(aitest_run):
    assert aitest_run(paying(), "Pay", max_turns=1).stop_reason == "max_turns"
    assert aitest_run.call(MCPServer(KV), "set", key="a", value="b").error is None
    chat = aitest_run.conversation(Agent(Script(lambda _: "a" * 20_000)))
    assert len([chat.turn("Hi") for _ in range(3)][-1].messages) == 6
    assert chat.results[0].tool_names_called == set()
    with pytest.raises(ScriptError):
        aitest_run(Agent(Script([])), "Hi")


def test_an_async_tool_that_is_abandoned(aitest_run):
    async def wait() -> None:
        """Waits."""
        await asyncio.Event().wait()

    agent = Agent(Script([call("wait"), "Done"]), tools=[wait], tool_timeout=0.05)

    assert aitest_run(agent, "Wait").errors


def test_a_program(aitest_run):
    ask = (
        "import os, urllib.request as u; base = os.environ['OPENAI_BASE_URL'];"
        """body = b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}';"""
        "key = {'Authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']};"
        "u.urlopen(u.Request(base + '/chat/completions', body, key))"
    )

    assert aitest_run.command(Agent(Script(["Hi"])), [sys.executable, "-c", ask])


def test_a_failure(aitest_run):
    expect(aitest_run(paying(), "Pay")).never_called("pay")


@pytest.fixture
def failing_teardown():
    yield
    raise OSError


def test_a_failing_teardown(aitest_run, failing_teardown):
    assert aitest_run(paying(), "Pay")
