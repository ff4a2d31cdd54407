"""From a model's name and the usual variables to an address."""

import pytest

from pytest_aitest import Agent, ConfigError, Provider
from support.vendors import LightChat
from support.vendors.model import API_KEY


@pytest.mark.parametrize(
    ("name", "base_variable", "key_variable"),
    [
        ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        ("openai", "OPENAI_API_BASE", "OPENAI_API_KEY"),
        ("azure", "AZURE_API_BASE", "AZURE_API_KEY"),
        ("azure", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
        ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"),
        ("bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_BEARER_TOKEN_BEDROCK"),
        ("ollama", "OLLAMA_HOST", "OLLAMA_API_KEY"),
        ("openrouter", None, "OPENROUTER_API_KEY"),
        ("groq", None, "GROQ_API_KEY"),
        ("mistral", None, "MISTRAL_API_KEY"),
        ("deepseek", None, "DEEPSEEK_API_KEY"),
        ("xai", None, "XAI_API_KEY"),
        ("together", None, "TOGETHER_API_KEY"),
    ],
)
def test_the_usual_variables_apply(
    aitest_run, start, monkeypatch, name, base_variable, key_variable
):
    host = start(name, "Hello")
    monkeypatch.setenv(key_variable, f"{API_KEY}\n")
    if base_variable:
        monkeypatch.setenv(base_variable, host.mock.base_url)
    agent = host.agent(api_key=None, api_base=None if base_variable else host.mock.base_url)

    assert aitest_run(agent, "Hi").final_response == "Hello"


def test_arguments_outrank_variables(aitest_run, chat, start, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", start("openai").mock.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "another-key-0123456789")

    assert aitest_run(chat.queue("Hello").agent(), "Hi").success


@pytest.mark.parametrize(
    ("name", "model", "variable"),
    [
        ("openai", "gpt-4o-mini", "OPENAI_API_KEY"),
        ("openai", "o3", "OPENAI_API_KEY"),
        ("anthropic", "claude-haiku-4-5", "ANTHROPIC_API_KEY"),
        ("gemini", "gemini-2.5-pro", "GEMINI_API_KEY"),
        ("xai", "grok-4", "XAI_API_KEY"),
    ],
)
def test_a_well_known_name_needs_no_prefix(aitest_run, start, monkeypatch, name, model, variable):
    monkeypatch.setenv(variable, API_KEY)

    assert aitest_run(start(name, "Hello").agent(model=model, api_key=None), "Hi").success


@pytest.mark.parametrize("model", ["house-model", "Qwen/Qwen3-8B", "google/gemma-3-27b-it"])
def test_any_other_host_gets_the_whole_name_and_no_key(aitest_run, serve, monkeypatch, model):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    monkeypatch.setenv("GEMINI_API_KEY", API_KEY)
    mock = serve(LightChat("Hello"))

    assert aitest_run(Agent(Provider(model, api_base=mock.base_url)), "Hi").success

    assert mock.requests[0].body["model"] == model
    assert API_KEY not in str(mock.requests[0].headers)


def test_only_the_first_prefix_is_taken_off(aitest_run, start):
    host = start("openrouter", "Hello")

    aitest_run(host.agent(), "Hi")

    assert host.bodies[0]["model"] == "openai/gpt-4o-mini"


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("openai", "/v1/"),
        ("openai", "/v1/chat/completions"),
        ("anthropic", "/"),
        ("anthropic", "/v1"),
        ("anthropic", "/v1/messages"),
        ("gemini", "/v1beta/"),
        ("gemini", "/v1"),
        ("vertex", "/v1beta1"),
        ("azure", "/"),
        ("azure", "/openai/v1/"),
        ("ollama", ""),
    ],
)
def test_a_base_may_end_as_people_write_it(aitest_run, start, name, ending):
    host = start(name, "Hello")

    assert aitest_run(host.agent(api_base=host.mock.url + ending), "Hi").success


@pytest.mark.parametrize("form", ["127.0.0.1:{}", "0.0.0.0:{}", ":{}", "http://localhost:{}/"])
def test_ollama_host_is_read_as_ollama_reads_it(aitest_run, serve, monkeypatch, form):
    mock = serve(LightChat("Hello"))
    monkeypatch.setenv("OLLAMA_HOST", form.format(mock.url.rpartition(":")[2]))

    assert aitest_run(Agent(Provider("ollama/smol")), "Hi").success


@pytest.mark.parametrize(
    ("name", "version", "target"),
    [
        ("azure", None, "/openai/v1/chat/completions"),
        ("azure", "2024-10-21", "/openai/deployments/prod/chat/completions?api-version=2024-10-21"),
        ("azure-responses", None, "/openai/v1/responses"),
        (
            "azure-responses",
            "2025-04-01-preview",
            "/openai/responses?api-version=2025-04-01-preview",
        ),
    ],
)
def test_azures_route_follows_the_api_version(aitest_run, start, name, version, target):
    host = start(name, "Hello")

    aitest_run(host.agent(model="azure/prod", api_version=version), "Hi")

    assert host.mock.requests[0].target == target


def test_azure_takes_the_address_that_its_portal_shows(aitest_run, start):
    host = start("azure", "Hello")
    target = "/openai/deployments/prod/chat/completions?api-version=2025-01-01-preview"

    aitest_run(host.agent(model="azure/prod", api_base=host.mock.url + target), "Hi")

    assert host.mock.requests[0].target == target


def test_variables_expand_at_the_first_live_use(aitest_run, chat, monkeypatch):
    agent = chat.queue("Hello").agent(api_key="${HOUSE_KEY}", api_base=f"{chat.mock.url}/${{PART}}")
    monkeypatch.setenv("PART", "v1")
    with pytest.raises(ConfigError, match="HOUSE_KEY is not set"):
        aitest_run(agent, "Hi")

    monkeypatch.setenv("HOUSE_KEY", API_KEY)

    assert aitest_run(agent, "Hi").success


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": None}, "--aitest-model"),
        ({"model": "openai/"}, "names no model"),
        ({"model": "opnai/gpt-5", "api_base": None}, "(?i)did you mean .openai"),
        ({"model": "anthropic/claude-haiku-4-5", "api": "responses"}, "no Responses"),
        ({"model": "bedrock/amazon.nova-lite-v1:0"}, "AWS_REGION"),
        ({"api": "response"}, "responses"),
        ({"api_key": "line one\nline two"}, "line break"),
        ({"headers": {"two words": "x"}}, "two words"),
        ({"rpm": 0}, "rpm"),
        ({"tpm": -1}, "tpm"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_retries": -1}, "max_retries"),
        ({"temperature": -1}, "temperature"),
        ({"timeout": "soon"}, "timeout"),
    ],
)
def test_a_bad_setting_is_named_before_any_request(aitest_run, chat, monkeypatch, options, message):
    monkeypatch.setenv("OPENAI_BASE_URL", chat.mock.base_url)

    with pytest.raises(ConfigError, match=message):
        aitest_run(chat.agent(**options), "Hi")

    assert chat.bodies == []


def test_an_address_needs_its_scheme(aitest_run, chat):
    with pytest.raises(ConfigError, match="starts with http://"):
        aitest_run(chat.agent(api_base=chat.mock.base_url.removeprefix("http://")), "Hi")
