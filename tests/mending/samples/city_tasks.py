"""Sixty tasks of one step for `city_server.py`."""

import os
import sys

import pytest

from pytest_aitest import Agent, MCPServer, Provider, expect

SERVER = MCPServer([sys.executable, "-S", "city_server.py"], name="city", scope="module")
ASKING = {
    "city_report": ["What is the weather in {}?", "Will it rain in {} today?"],
    "city_request": ["Get me a taxi in {}.", "I need a taxi ride across {}."],
    "city_status": ["What time is it in {}?", "Tell me the local time in {}."],
    "city_record": ["How many people live in {}?", "What is the population of {}?"],
    "city_service": ["Book a hotel in {}.", "I want a hotel room in {} tonight."],
    "city_update": ["What is the news from {}?", "Any headlines in {} today?"],
}
CITIES = ["Oslo", "Lima", "Accra", "Hanoi", "Turin"][: int(os.environ.get("CITIES", 5))]
TASKS = [(tool, ask.format(city)) for tool in ASKING for ask in ASKING[tool] for city in CITIES]


@pytest.mark.parametrize(("tool", "prompt"), TASKS, ids=[prompt for _, prompt in TASKS])
def test_picks(aitest_run, tool, prompt):
    agent = Agent(Provider(os.environ["AGENT_MODEL"], max_tokens=80), mcp_servers=[SERVER])

    expect(aitest_run(agent, prompt, max_turns=1)).called(tool)
