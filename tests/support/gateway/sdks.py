"""A small agent on each vendor's unmodified SDK. The three are used alike."""

# `style` is "plain", "stream" (put together here, from the deltas) or "helper" (by the SDK).

import json
import ssl
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import anthropic
import openai

from pytest_aitest import Provider
from support import PATIENCE
from support.vendors.anthropic_messages import AnthropicMessages
from support.vendors.openai_chat import OpenAIChat
from support.vendors.openai_responses import OpenAIResponses

# Nothing here speaks TLS, and each new client would spend 30 ms on loading certificates.
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
# What the stream helpers add to the objects that they return.
_HELPERS_OWN = {"parsed", "parsed_arguments", "parsed_output", "index"}


class Asked(NamedTuple):
    id: str
    name: str
    arguments: dict


@dataclass
class Said:
    text: str
    calls: list[Asked]


class SdkAgent(ABC):
    package: ClassVar[Any]
    vendor: ClassVar[type]
    prefix: ClassVar[str]
    model: ClassVar[str]
    route: ClassVar[str]
    #: Closed when the test ends, so each gateway has to close with connections still open.
    http_clients: ClassVar[list] = []

    def __init__(self, gateway, style="plain", system="Be brief.", tools=None, **parameters):
        self.style = style
        self.system = system
        self.tools = tools or {}
        self.parameters = {"model": self.model, **parameters}
        self.history = []
        self.descriptions = {}
        http_client = self.package.DefaultHttpxClient(verify=NO_CERTIFICATES)
        self.http_clients.append(http_client)
        self.client = self.connect(
            gateway,
            api_key=gateway.api_key,
            max_retries=0,
            timeout=PATIENCE,
            http_client=http_client,
        )

    @classmethod
    def provider(cls, upstream, **fields):
        address = {"api_base": upstream.base_url, "api_key": upstream.api_key}
        return Provider(f"{cls.prefix}/{cls.model}", **address | fields)

    def ask(self, prompt, run=None):
        """The usual loop. `run(name, arguments)` gives a result's text and whether it failed."""
        said = self.say(prompt)
        while said.calls:
            said = self.answer({made.id: run(made.name, made.arguments) for made in said.calls})
        return said.text

    def say(self, prompt):
        return self.hear(prompt).send()

    def hear(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        return self

    def answer(self, results):
        self.history += self.results(results)
        return self.send()

    def send(self):
        return self.read(getattr(self, self.style)())

    def request(self):
        return {name: value for name, value in self.body().items() if value != []} | self.parameters

    def offered(self, schema_key):
        return [
            {"name": name, "description": self.descriptions.get(name, ""), schema_key: schema}
            for name, schema in self.tools.items()
        ]

    def plain(self):
        return self.kept(self.api.create(**self.request()))

    def events(self):
        return self.api.create(**self.request(), stream=True)

    @abstractmethod
    def connect(self, gateway, **options): ...

    @property
    @abstractmethod
    def api(self): ...

    @abstractmethod
    def body(self): ...

    @abstractmethod
    def results(self, results):
        """The messages that carry the results."""

    @abstractmethod
    def kept(self, response):
        """The part of a whole response that goes into the history."""

    @abstractmethod
    def stream(self):
        """The same part, from the events."""

    @abstractmethod
    def helper(self):
        """The same part, from the SDK's stream helper."""

    @abstractmethod
    def read(self, kept):
        """Adds to the history, and returns what was `Said`."""

    @staticmethod
    @abstractmethod
    def text_of(event):
        """The text that an event adds, if any."""


class OpenAIAgent(SdkAgent):
    package = openai
    prefix = "openai"
    model = "gpt-5-mini"

    def connect(self, gateway, **options):
        return openai.OpenAI(base_url=gateway.openai_base_url, **options)


class Chat(OpenAIAgent):
    vendor = OpenAIChat
    route = "/v1/chat/completions"
    stream_options: ClassVar = {"include_usage": True}

    @property
    def api(self):
        return self.client.chat.completions

    def body(self):
        functions = self.offered("parameters")
        return {
            "messages": [{"role": "system", "content": self.system}, *self.history],
            "tools": [{"type": "function", "function": function} for function in functions],
        }

    def results(self, results):
        return [
            {"role": "tool", "tool_call_id": call_id, "content": text}
            for call_id, (text, _) in results.items()
        ]

    def kept(self, response):
        return _sendable(response.choices[0].message)

    def events(self):
        return self.api.create(**self.request(), stream=True, stream_options=self.stream_options)

    def stream(self):
        text, calls = "", {}
        for chunk in self.events():
            text += self.text_of(chunk)
            for part in (chunk.choices and chunk.choices[0].delta.tool_calls) or []:
                function = {"name": part.function.name, "arguments": ""}
                opening = {"id": part.id, "type": part.type, "function": function}
                made = calls.setdefault(part.index, opening)
                made["function"]["arguments"] += part.function.arguments or ""
        message = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
        return {name: value for name, value in message.items() if value}

    def helper(self):
        with self.api.stream(**self.request(), stream_options=self.stream_options) as stream:
            return self.kept(stream.get_final_completion())

    def read(self, kept):
        self.history.append(kept)
        calls = [
            Asked(made["id"], made["function"]["name"], json.loads(made["function"]["arguments"]))
            for made in kept.get("tool_calls", [])
        ]
        return Said(kept.get("content", ""), calls)

    @staticmethod
    def text_of(event):
        return "".join(choice.delta.content or "" for choice in event.choices)


class Responses(OpenAIAgent):
    vendor = OpenAIResponses
    route = "/v1/responses"

    @property
    def api(self):
        return self.client.responses

    def body(self):
        tools = [
            tool | {"type": "function", "strict": False} for tool in self.offered("parameters")
        ]
        return {"instructions": self.system, "input": self.history, "tools": tools}

    def results(self, results):
        return [
            {"type": "function_call_output", "call_id": call_id, "output": text}
            for call_id, (text, _) in results.items()
        ]

    def kept(self, response):
        return [_sendable(item) for item in response.output]

    def stream(self):
        items = []
        for event in self.events():
            match event.type.removeprefix("response."):
                case "output_item.added":
                    items.append(_sendable(event.item))
                case "content_part.added":
                    items[event.output_index]["content"].append(_sendable(event.part))
                case "output_text.delta":
                    items[event.output_index]["content"][event.content_index]["text"] += event.delta
                case "function_call_arguments.delta":
                    items[event.output_index]["arguments"] += event.delta
                case "output_item.done":
                    items[event.output_index]["status"] = event.item.status or "completed"
        return items

    def helper(self):
        with self.api.stream(**self.request()) as stream:
            return self.kept(stream.get_final_response())

    def read(self, kept):
        self.history += kept
        parts = [part for item in kept if item["type"] == "message" for part in item["content"]]
        calls = [
            Asked(item["call_id"], item["name"], json.loads(item["arguments"]))
            for item in kept
            if item["type"] == "function_call"
        ]
        return Said("".join(part["text"] for part in parts), calls)

    @staticmethod
    def text_of(event):
        return event.delta if event.type == "response.output_text.delta" else ""


class Messages(SdkAgent):
    package = anthropic
    vendor = AnthropicMessages
    prefix = "anthropic"
    model = "claude-haiku-4-5"
    route = "/v1/messages"

    def connect(self, gateway, **options):
        address = gateway.anthropic_base_url
        return anthropic.Anthropic(base_url=address, open_telemetry=False, **options)

    @property
    def api(self):
        return self.client.messages

    def body(self):
        tools = self.offered("input_schema")
        return {"max_tokens": 99, "system": self.system, "messages": self.history, "tools": tools}

    def results(self, results):
        blocks = [
            {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
            for call_id, (text, failed) in results.items()
        ]
        return [{"role": "user", "content": blocks}]

    def kept(self, response):
        return [_sendable(block) for block in response.content]

    def stream(self):
        blocks, inputs = [], defaultdict(str)
        for event in self.events():
            if event.type == "content_block_start":
                blocks.append(_sendable(event.content_block))
            elif event.type == "content_block_delta":
                for name, piece in event.delta.to_dict().items():
                    if name == "partial_json":
                        inputs[event.index] += piece
                    elif name != "type":
                        blocks[event.index][name] += piece
        for index, text in inputs.items():
            blocks[index]["input"] = json.loads(text or "{}")
        return blocks

    def helper(self):
        with self.api.stream(**self.request()) as stream:
            return self.kept(stream.get_final_message())

    def read(self, kept):
        self.history.append({"role": "assistant", "content": kept})
        calls = [Asked(b["id"], b["name"], b["input"]) for b in kept if b["type"] == "tool_use"]
        return Said("".join(block.get("text", "") for block in kept), calls)

    @staticmethod
    def text_of(event):
        return getattr(event.delta, "text", "") if event.type == "content_block_delta" else ""


def _sendable(value):
    """An SDK's object as a request may hold it."""
    if hasattr(value, "to_dict"):
        value = value.to_dict(mode="json", warnings=False)
    if isinstance(value, list):
        return [_sendable(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {k: _sendable(v) for k, v in value.items() if v is not None and k not in _HELPERS_OWN}
