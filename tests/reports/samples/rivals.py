"""Agents that differ in their prompt, on two cases. Each passes a known number of 10 trials."""

import itertools
from collections import defaultdict

import pytest

from pytest_aitest import Agent, Provider

PASSES = {"careful": 10, "close": 9, "hasty": 2}
TRIAL = defaultdict(itertools.count)
AGENTS = [
    Agent(Provider("openai/gpt-5-mini"), name=name, system_prompt=f"Be {name}.") for name in PASSES
]


@pytest.mark.aitest(trials=10)
@pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
@pytest.mark.parametrize("city", ["Ghent", "Lyon"])
def test_trip(aitest_run, agent, city):
    assert aitest_run(agent, city)
    assert next(TRIAL[agent.name, city]) < PASSES[agent.name]
