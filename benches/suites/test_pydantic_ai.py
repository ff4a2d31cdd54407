"""The work, done by pydantic-ai: one agent, one HTTP client and one server for all runs."""

import asyncio
from collections.abc import Awaitable, Callable

import pytest
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from . import work

WORK = work.given()


async def with_agent(job: Callable[[work.Run], Awaitable[None]]) -> None:
    provider = OpenAIProvider(base_url=WORK.model_url, api_key="not-a-real-key")
    program, *arguments = WORK.server
    agent = Agent(
        OpenAIChatModel(work.MODEL, provider=provider),
        instructions=work.INSTRUCTIONS,
        toolsets=[MCPToolset(StdioTransport(program, arguments))],
    )

    async def run(number: int, delay: float) -> None:
        result = await agent.run(WORK.prompt(number, delay))
        assert result.output == work.final_answer(number)

    async with agent:
        await job(run)


@pytest.mark.parametrize("number", range(WORK.tests))
def test_each(number: int) -> None:
    asyncio.run(with_agent(lambda run: run(number, 0)))


def test_in_a_row() -> None:
    asyncio.run(with_agent(lambda run: work.time_in_a_row(run, WORK.runs)))


def test_at_once() -> None:
    asyncio.run(with_agent(lambda run: work.time_at_once(run, WORK.runs, WORK.delay)))
