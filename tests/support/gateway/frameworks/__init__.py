"""One bank teller, written on each of two agent frameworks as their users would write it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pkgutil import resolve_name

import pytest

from pytest_aitest import Provider
from support.vendors.model import API_KEY

GPT = "gpt-6.1-terra"
CLAUDE = "claude-haiku-4-5"
INSTRUCTIONS = "You are a bank teller."
AUDITOR_INSTRUCTIONS = "You audit accounts."
FORMATS = {
    "chat": (f"openai/{GPT}", "support.vendors.openai_chat:OpenAIChat"),
    "responses": (f"openai/{GPT}", "support.vendors.openai_responses:OpenAIResponses"),
    "messages": (f"anthropic/{CLAUDE}", "support.vendors.anthropic_messages:AnthropicMessages"),
}
QUIET = {
    "FASTMCP_TELEMETRY_MODE": "off",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@dataclass
class Teller:
    ask: Callable
    model: str
    mock: type
    #: What the framework raises once its retries of a failed request are used up.
    model_error: type[Exception]

    def run(self, gateway, *prompts, **options):
        """The framework's output for the last prompt."""
        return asyncio.run(self.ask(gateway, *prompts, **options))

    def provider(self, mock):
        return Provider(self.model, api_base=mock.base_url, api_key=API_KEY)


# The frameworks take seconds to import, so only the fixtures import them.
def _framework(name, monkeypatch):
    for variable, value in QUIET.items():
        monkeypatch.setenv(variable, value)
    return import_module(f"{__name__}.on_{name}")


@pytest.fixture
def on_pydantic_ai(monkeypatch):
    return _framework("pydantic_ai", monkeypatch)


@pytest.fixture
def on_openai_agents(monkeypatch):
    return _framework("openai_agents", monkeypatch)


@pytest.fixture(params=[*(f"pydantic-ai/{name}" for name in FORMATS), "openai-agents/responses"])
def teller(request):
    framework, wire_format = request.param.split("/")
    model, mock = FORMATS[wire_format]
    if framework == "openai-agents":
        module = request.getfixturevalue("on_openai_agents")
        ask = module.ask
    else:
        module = request.getfixturevalue("on_pydantic_ai")
        ask = partial(module.ask, wire_format)
    return Teller(ask, model, resolve_name(mock), module.MODEL_ERROR)
