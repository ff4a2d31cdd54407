"""A real server and a real model take a tool task in each of three wire formats."""

from dataclasses import replace

import pytest

from pytest_aitest import Agent, expect

FORMATS = {
    "chat": {},
    "responses": {"api": "responses"},
    "anthropic": {"model": "anthropic/smol"},
}


@pytest.mark.parametrize("changes", FORMATS.values(), ids=FORMATS)
def test_the_model_calls_a_tool_and_answers(aitest_run, smol, changes):
    store = {}

    def set_value(key: str, value: str) -> str:
        """Store a value under a key."""
        store[key] = value
        return f"Stored {value} under {key}."

    agent = Agent(replace(smol, **changes), tools=[set_value], max_turns=4)

    result = aitest_run(agent, "Set 'color' to 'blue'", timeout_ms=900_000)

    expect(result).succeeded().executed("set_value", key="color", value="blue")
    assert store == {"color": "blue"}
    assert result.final_response.strip()
    assert min(result.token_usage["prompt"], result.token_usage["completion"]) > 0
    assert (result.source, result.cost_known) == ("live", False)
