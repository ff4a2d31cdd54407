"""Each vendor as a pair: its mock, and the provider that talks to it."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_aitest import Agent, Provider
from support.vendors import Raw
from support.vendors.anthropic_messages import AnthropicMessages
from support.vendors.bedrock import Bedrock
from support.vendors.gemini import Gemini
from support.vendors.model import API_KEY, ModelMock
from support.vendors.openai_chat import OpenAIChat
from support.vendors.openai_responses import OpenAIResponses


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def today() -> str:
    """Names the day."""
    return "Thursday"


def error(status: int, /, message: str = "went wrong", headers=None, **fields: Any) -> Raw:
    """An error that asks for no pause, unless `headers` are given."""
    headers = {"retry-after-ms": "0"} if headers is None else headers
    return Raw(status, {"error": {"message": message, **fields}}, headers)


@dataclass
class Host:
    kind: type[ModelMock]
    model: str
    options: dict[str, Any] = field(default_factory=dict)
    mock: Any = None

    def start(self, serve, *steps: Any, **options: Any) -> "Host":
        return replace(self, mock=serve(self.kind(*steps, **options)))

    def queue(self, *steps: Any) -> "Host":
        self.mock.queue(*steps)
        return self

    def provider(self, **options: Any) -> Provider:
        defaults = {"model": self.model, "api_base": self.mock.base_url, "api_key": API_KEY}
        return Provider(**defaults | self.options | options)

    def agent(self, *tools: Any, **options: Any) -> Agent:
        """An agent with `tools`, or else `add` and `today`. `options` are the provider's."""
        return Agent(self.provider(**options), tools=list(tools or (add, today)))

    @property
    def bodies(self) -> list[dict[str, Any]]:
        return [request.body for request in self.mock.requests]

    @property
    def last_sent(self) -> str:
        return json.dumps(self.bodies[-1], ensure_ascii=False)


RESPONSES = {"api": "responses"}
HOSTS = {
    "openai": Host(OpenAIChat, "openai/gpt-5-mini"),
    "responses": Host(OpenAIResponses, "openai/gpt-5-mini", RESPONSES),
    "anthropic": Host(AnthropicMessages, "anthropic/claude-sonnet-4-5"),
    "gemini": Host(Gemini, "gemini/gemini-2.5-flash"),
    "bedrock": Host(Bedrock, "bedrock/amazon.nova-lite-v1:0", {"aws_region_name": "us-east-1"}),
    "azure": Host(OpenAIChat, "azure/gpt-5-mini"),
    "azure-dated": Host(OpenAIChat, "azure/gpt-5-mini", {"api_version": "2024-10-21"}),
    "azure-responses": Host(OpenAIResponses, "azure/gpt-5-mini", RESPONSES),
    "vertex": Host(Gemini, "vertex_ai/gemini-2.5-flash"),
    "vertex-claude": Host(AnthropicMessages, "vertex_ai/claude-sonnet-4-5@20250929"),
    "ollama": Host(OpenAIChat, "ollama/qwen3:8b"),
    "openrouter": Host(OpenAIChat, "openrouter/openai/gpt-4o-mini"),
    "groq": Host(OpenAIChat, "groq/llama-3.3-70b-versatile"),
    "mistral": Host(OpenAIChat, "mistral/mistral-large-latest"),
    "deepseek": Host(OpenAIChat, "deepseek/deepseek-chat"),
    "xai": Host(OpenAIChat, "xai/grok-3"),
    "together": Host(OpenAIChat, "together/meta-llama/Llama-3.3-70B-Instruct-Turbo"),
    "other": Host(OpenAIChat, "house-model"),
}
FORMATS = ["openai", "responses", "anthropic", "gemini", "bedrock"]
