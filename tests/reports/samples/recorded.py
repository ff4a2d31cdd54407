"""A live test whose check can be made to fail from outside."""

import os

from pytest_aitest import Agent, Provider


def test_greets(aitest_run):
    result = aitest_run(Agent(Provider("openai/gpt-5-mini")), "hello")
    assert result.final_response == os.environ.get("WANTED", "hello")
