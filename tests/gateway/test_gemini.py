"""Google's SDK against the gateway, plain and streamed."""

import pytest
from google import genai
from google.genai import errors, types

from pytest_aitest import Agent, ConfigError, Fault, Provider, Script, call, expect
from support.vendors import Call, Reply, Usage
from support.vendors.gemini import Gemini
from support.vendors.model import API_KEY


def ask(gateway, ledger, style="plain", key=None):
    """The SDK calls the functions by itself."""

    def pay(amount: int) -> str:
        """Pays a bill."""
        return ledger.pay(amount)

    options = types.HttpOptions(base_url=gateway.gemini_base_url)
    with genai.Client(
        api_key=key or gateway.api_key, vertexai=False, http_options=options
    ) as client:
        config = types.GenerateContentConfig(tools=[pay], system_instruction="Be exact.")
        request = {"model": "gemini-2.5-pro", "contents": "Pay 7", "config": config}
        if style == "plain":
            return client.models.generate_content(**request).text
        chunks = client.models.generate_content_stream(**request)
        return "".join(part.text or "" for chunk in chunks for part in chunk.parts or [])


def test_a_script_answers_in_its_format(aitest_run, ledger, style):
    with aitest_run.attach(Agent(Script([call("pay", amount=7), "Paid é."]))) as gateway:
        assert ask(gateway, ledger, style) == "Paid é."

    expect(gateway.result).succeeded().called_exactly(call("pay", amount=7))
    assert ledger.paid == [7]
    assert "paid 7" in gateway.result.all_tool_calls[0].result
    assert gateway.result.effective_system_prompt == "Be exact."


def test_a_live_run_is_recorded_and_replays(project, serve, ledger):
    vendor = serve(Gemini(Reply(calls=[Call("pay", {"amount": 7})], usage=Usage(30, 4)), "Paid."))
    provider = Provider("gemini/gemini-2.5-pro", api_base=vendor.base_url, api_key=API_KEY)

    def test_it(aitest_run):
        with aitest_run.attach(Agent(provider)) as gateway:
            assert ask(gateway, ledger) == "Paid."
        expect(gateway.result).succeeded().called("pay", amount=7)
        assert gateway.result.token_usage["prompt"] == 40

    project.run("record", test_it)
    project.run("replay", test_it)

    assert (len(vendor.requests), ledger.paid) == (2, [7, 7])


def test_a_fault_arrives_as_its_error(aitest_run, ledger):
    faults = [Fault.model(status=429)]
    with (
        aitest_run.attach(Agent(Script([])), faults=faults) as gateway,
        pytest.raises(errors.ClientError) as raised,
    ):
        ask(gateway, ledger)

    assert (raised.value.code, raised.value.status) == (429, "RESOURCE_EXHAUSTED")
    expect(gateway.result).stopped("model_error")


def test_a_refused_request_is_not_taken_for_none(aitest_run, ledger):
    with (
        pytest.raises(ConfigError, match=r"(?s)refused each request that reached it.*401"),
        aitest_run.attach(Agent(Script(["Hi."]))) as gateway,
        pytest.raises(errors.ClientError),
    ):
        ask(gateway, ledger, key="another-key")
