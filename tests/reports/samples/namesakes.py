"""One model with two prompts, of which the first always passes, and an unrelated script."""

import pytest

from pytest_aitest import Agent, Provider, Script


@pytest.mark.aitest(trials=10)
@pytest.mark.parametrize("prompt", ["v1", "v2"])
def test_greets(aitest_run, prompt):
    agent = Agent(Provider("openai/gpt-5-mini"), name="clerk", system_prompt=f"Greet, {prompt}.")
    assert aitest_run(agent, "Hello")
    assert prompt == "v1"


@pytest.mark.aitest(trials=20)
def test_scripted(aitest_run):
    assert aitest_run(Agent(Script(["Hello"]), name="puppet"), "Hello")
