"""A bank teller on pydantic-ai. The model's address and key come from OpenAI's usual variables."""

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

EUROS_PER_DOLLAR = 0.8


def euros_to_dollars(euros: float) -> float:
    """Converts an amount at today's rate."""
    return round(euros / EUROS_PER_DOLLAR, 2)


async def ask(request: str, bank_url: str) -> str:
    agent = Agent(
        "openai:gpt-6.1-terra",
        instructions="You are a bank teller. The accounts are in dollars.",
        tools=[euros_to_dollars],
        toolsets=[MCPToolset(bank_url)],
    )
    async with agent:
        return (await agent.run(request)).output
