"""Stand-ins for the vendors, which call a server's tool as each host's own model would."""

import json
from dataclasses import dataclass

from pytest_aitest import Provider

from ..vendors import Call, Reply, Stream
from ..vendors.anthropic_messages import AnthropicMessages
from ..vendors.gemini import Gemini
from ..vendors.model import API_KEY
from ..vendors.openai_chat import OpenAIChat
from ..vendors.openai_responses import OpenAIResponses
from ..vendors.server import require
from ..vendors.streaming import frame


class KeyOnly:
    """Hosts send fields that the vendors' SDKs do not have yet."""

    def check(self, request):
        require(any(API_KEY in value for value in request.headers.values()), "no valid key")


class Anthropic(KeyOnly, AnthropicMessages):
    pass


class Chat(KeyOnly, OpenAIChat):
    pass


class Responses(KeyOnly, OpenAIResponses):
    def events(self, body, request):
        for index, item in enumerate(body["output"]):
            yield {"type": "response.output_item.added", "output_index": index, "item": item}
            if item["type"] == "message":
                delta = {"item_id": item["id"], "delta": item["content"][0]["text"]}
                yield {"type": "response.output_text.delta", **delta}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": body}


class StreamingGemini(KeyOnly, Gemini):
    def deliver(self, reply, body, request):
        return Stream([frame(body)])


def as_item(**fields):
    """A reply whose one call is this item of Responses."""

    def edit(body):
        body["output"] = [{key: body["output"][0][key] for key in ("id", "call_id")} | fields]

    return Reply(calls=[Call("replaced")], edit=edit)


def in_namespace(server, tool, arguments):
    place = {"namespace": f"mcp__{server}", "name": tool}
    return as_item(type="function_call", **place, arguments=json.dumps(arguments))


def as_code(script):
    return as_item(type="custom_tool_call", name="exec", input=script)


def claude_code(server, tool, arguments):
    name = f"mcp__{server}__{tool}"
    return [Call("ToolSearch", {"query": f"select:{name}"}), Call(name, arguments)]


def code_mode(server, tool, arguments):
    return [
        as_code(f"text(ALL_TOOLS.filter(t => t.name.includes('{tool}')))"),
        as_code(f"text(await tools.mcp__{server}__{tool}({json.dumps(arguments)}))"),
    ]


def after_search(server, tool, arguments):
    search = as_item(type="tool_search_call", execution="client", arguments={"query": tool})
    return [search, in_namespace(server, tool, arguments)]


def namespaced(server, tool, arguments):
    return [in_namespace(server, tool, arguments)]


def gemini_cli(server, tool, arguments):
    return [Call(f"mcp_{server}_{tool}", arguments)]


def opencode(server, tool, arguments):
    return [Call(f"{server}_{tool}", arguments)]


@dataclass
class Route:
    host: str
    model: str
    vendor: type
    #: From a server, a tool and its arguments to the model's replies.
    to_call: object

    def provider(self, mock):
        return Provider(self.model, api_base=mock.base_url, api_key=API_KEY)


ROUTES = {
    "claude-code": Route("claude-code", "anthropic/claude-opus-5-6", Anthropic, claude_code),
    "codex": Route("codex", "openai/gpt-6.3-astra", Responses, code_mode),
    "codex-search": Route("codex", "openai/gpt-5.5", Responses, after_search),
    "codex-namespaces": Route("codex", "openai/unheard-of", Responses, namespaced),
    "gemini-cli": Route("gemini-cli", "gemini/gemini-2.5-pro", StreamingGemini, gemini_cli),
    "opencode": Route("opencode", "anthropic/claude-sonnet-4-6", Anthropic, opencode),
    "opencode-chat": Route("opencode", "groq/llama", Chat, opencode),
}
