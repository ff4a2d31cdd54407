"""With `api` unset, a model that refuses tools on Chat is asked on Responses."""

import copy

import pytest

from pytest_aitest import Agent, Provider, ProviderError, expect
from support.providers.hosts import add, error
from support.vendors import Call, LightChat, Raw
from support.vendors.model import API_KEY
from support.vendors.openai_service import NO_TOOLS_ON_CHAT, OpenAIService

ADDS = [Call("add", {"a": 1, "b": 2}), "3"]
SWITCHED = ["chat", "responses", "responses"]


@pytest.fixture
def openai(serve):
    def respond(body):
        return ADDS["call_" in str(body)]

    return serve(OpenAIService(respond=respond, deployments={"prod": "gpt-6.2-sol"}))


@pytest.fixture
def ask(aitest_run, openai):
    def ask(model="openai/gpt-6.1-terra", **options):
        provider = Provider(model, api_key=API_KEY, **{"api_base": openai.base_url} | options)
        return aitest_run(Agent(copy.deepcopy(provider), tools=[add]), "Add")

    return ask


def test_at_openais_own_address_new_models_go_to_responses_at_once(suite, openai, monkeypatch):
    # The stand-in is the proxy, so the name is never looked up.
    monkeypatch.setenv("HTTP_PROXY", openai.url)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://api.openai.com/v1")
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    cases = [
        ("openai/gpt-5.6", {}, ["responses"] * 2),
        ("gpt-6.3-astra", {}, ["responses"] * 2),
        ("gpt-6-luna", {"reasoning": {"effort": "low"}, "top_p": 1}, ["responses"] * 2),
        ("gpt-5.5", {}, ["chat"] * 2),
        ("gpt-6-luna", {"reasoning_effort": "none"}, ["chat"] * 2),
        ("gpt-6-luna", {"reasoning_effort": "high"}, SWITCHED),
    ]
    suite.write(f"""
        def add(a: int, b: int) -> int:
            return a + b

        @pytest.mark.parametrize(("model", "extra", "_"), {cases!r})
        def test_it(aitest_run, model, extra, _):
            agent = Agent(Provider(model, extra_body=extra), tools=[add])
            expect(aitest_run(agent, "Add")).succeeded().executed("add")
    """)

    suite.run().assert_outcomes(passed=len(cases))

    assert openai.formats == [format for *_, formats in cases for format in formats]


def test_elsewhere_it_switches_on_the_refusal_once_for_each_model(ask, openai):
    first, second, other = ask(), ask(), ask("openai/gpt-6-sol")

    assert openai.formats == [*SWITCHED, "responses", "responses", *SWITCHED]
    for result in (first, second, other):
        expect(result).succeeded().executed("add")
        assert result.notes == ["the model takes no tools on Chat, so it is asked on Responses"]
        assert (result.rate_limit_stats["retries"], result.cost_known) == (0, True)
    assert not any("reasoning" in request.body for request in openai.requests)


def test_one_address_teaches_nothing_about_another(ask, serve):
    tolerant = serve(LightChat(*ADDS))
    ask()

    assert ask(api_base=tolerant.base_url).notes == []


@pytest.mark.parametrize("version", [None, "2024-10-21"])
def test_an_azure_deployment_switches(ask, openai, version):
    expect(ask("azure/prod", api_base=openai.url, api_version=version)).succeeded()

    assert openai.formats == SWITCHED
    assert openai.requests[-1].target == "/openai/v1/responses"


def test_an_address_that_was_pasted_whole_switches(ask, openai):
    expect(ask("gpt-6-sol", api_base=f"{openai.base_url}/chat/completions")).succeeded()


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, f"litellm.BadRequestError: OpenAIException - {NO_TOOLS_ON_CHAT.format('m')}"),
        error(400, "Provider returned error", metadata={"raw": NO_TOOLS_ON_CHAT.format("m")}),
        error(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
    ],
)
def test_a_proxys_wording_of_the_refusal_is_understood(ask, openai, refusal):
    openai.queue(refusal)

    expect(ask("house-model")).succeeded()

    assert openai.formats == SWITCHED


def test_an_extra_body_for_chat_is_translated_and_what_is_lost_is_noted(ask, openai):
    choice = {"type": "function", "function": {"name": "add"}}
    extra = {"reasoning_effort": "high", "verbosity": "low", "max_completion_tokens": 99}

    result = ask(extra_body=extra | {"tool_choice": choice, "seed": 1, "top_p": 1})

    sent = openai.requests[-1].body
    assert (sent["reasoning"], sent["text"]) == ({"effort": "high"}, {"verbosity": "low"})
    assert (sent["max_output_tokens"], sent["top_p"]) == (99, 1)
    assert sent["tool_choice"] == {"type": "function", "name": "add"}
    assert result.notes[1] == "Responses has no place for these of extra_body: seed"


def test_a_provider_that_turns_reasoning_off_stays_on_chat_after_another_switched(ask, openai):
    ask()
    ask(extra_body={"reasoning_effort": "none"})

    assert openai.formats == [*SWITCHED, "chat", "chat"]


def test_chat_that_was_asked_for_is_kept_and_the_error_names_the_fix(ask, openai):
    result = ask(api="chat")

    assert (result.stop_reason, openai.formats) == ("model_error", ["chat"])
    assert "leave the provider's api unset" in result.error


def test_a_proxy_without_responses_is_named_as_the_cause(ask, openai):
    openai.queue(Raw(404, "Not Found"))

    with pytest.raises(ProviderError, match=r"takes tools only on Responses, which .*/responses"):
        ask()
