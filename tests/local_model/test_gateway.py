"""The vendors' SDKs stream from a real server through the gateway, in each format."""

import pytest

from pytest_aitest import Agent, Provider, expect
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import proxy_of


@pytest.mark.parametrize("sdk", [Chat, Responses, Messages])
def test_the_record_has_what_the_agent_was_streamed(aitest_run, ollama_url, sdk):
    store = {}

    def set_value(key: str, value: str) -> str:
        """Store a value under a key."""
        store[key] = value
        return f"Stored {value} under {key}."

    agent = Agent(Provider("ollama/smol", api_base=ollama_url), tools=[set_value], max_turns=4)
    settings = {"model": "smol", "timeout": 900, "extra_body": {"temperature": 0}}

    with aitest_run.attach(agent, timeout_ms=900_000) as gateway, proxy_of(gateway) as proxy:
        own = sdk(gateway, "stream", tools=proxy.schemas(), **settings)
        own.descriptions["set_value"] = set_value.__doc__
        answer = own.ask("Set 'color' to 'blue'", proxy.run)

    result = gateway.result
    expect(result).succeeded().executed("set_value", key="color", value="blue")
    assert (store, result.final_response) == ({"color": "blue"}, answer)
    assert min(result.token_usage["prompt"], result.token_usage["completion"]) > 0
    assert result.subagent_invocations == []
