"""The work, done by aitest."""

import pytest

from pytest_aitest import Agent, AgentRunner, MCPServer, Provider, Reply, Script, call

from . import work

WORK = work.given()


@pytest.fixture(scope="session")
def agent() -> Agent:
    return Agent(
        Provider(f"openai/{work.MODEL}", api_base=WORK.model_url, api_key="not-a-real-key"),
        system_prompt=work.INSTRUCTIONS,
        mcp_servers=[MCPServer(list(WORK.server))],
        max_turns=WORK.calls + 1,
    )


@pytest.fixture
def run(aitest_run: AgentRunner, agent: Agent) -> work.Run:
    async def run(number: int, delay: float) -> None:
        result = await aitest_run(agent, WORK.prompt(number, delay))
        assert result.final_response == work.final_answer(number)

    return run


@pytest.mark.parametrize("number", range(WORK.tests))
def test_each(aitest_run: AgentRunner, agent: Agent, number: int) -> None:
    assert aitest_run(agent, WORK.prompt(number)).final_response == work.final_answer(number)


def test_in_a_row(run: work.Run) -> None:
    work.on_a_loop(work.time_in_a_row(run, WORK.runs))


def test_at_once(run: work.Run) -> None:
    work.on_a_loop(work.time_at_once(run, WORK.runs, WORK.delay))


@pytest.mark.parametrize("number", range(WORK.tests))
def test_scripted(aitest_run: AgentRunner, agent: Agent, number: int) -> None:
    pages = [work.page_name(number, index) for index in range(WORK.calls)]
    calls = [call("read_page", page=page, size=WORK.result_size) for page in pages]
    scripted = Agent(
        Script([*calls, work.final_answer(number)]),
        mcp_servers=agent.mcp_servers,
        max_turns=agent.max_turns,
    )

    result = aitest_run(scripted, WORK.prompt(number))

    assert result.final_response == work.final_answer(number)
    sizes = [len(made.result or "") for made in result.all_tool_calls]
    assert sizes == [WORK.result_size] * WORK.calls


@pytest.mark.parametrize("number", range(WORK.tests))
def test_conversation(aitest_run: AgentRunner, agent: Agent, number: int) -> None:
    steps: list[Reply | str] = []
    for turn in range(WORK.runs):
        pages = [work.page_name(turn, index) for index in range(WORK.calls)]
        calls = [call("read_page", page=page, size=WORK.result_size) for page in pages]
        steps += [Reply(calls=[each]) for each in calls]
        steps.append(work.final_answer(turn))
    chat = aitest_run.conversation(Agent(Script(steps), mcp_servers=agent.mcp_servers))

    for turn in range(WORK.runs):
        assert chat.turn(WORK.prompt(turn)).final_response == work.final_answer(turn)
