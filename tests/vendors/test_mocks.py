"""Each mock takes its vendor's own client through a tool exchange, and refuses wrong requests."""

import http.client
import json
import socket
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import urlencode

import anthropic
import botocore.session
import openai
import pytest
from botocore.exceptions import ClientError
from google import genai
from google.auth.transport.requests import Request as GoogleTransport
from google.oauth2 import credentials, service_account

from support.vendors import Call, Drop, Hang, LightChat, Raw, Reply, Usage, google_tokens, sigv4
from support.vendors.anthropic_messages import AnthropicMessages
from support.vendors.azure_tokens import SCOPES, TENANT_ID, AzureTokens
from support.vendors.bedrock import Bedrock
from support.vendors.fixtures import serve as serve
from support.vendors.gemini import Gemini
from support.vendors.openai_chat import OpenAIChat
from support.vendors.openai_responses import OpenAIResponses

SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}}
USER = {"role": "user", "content": "Get a and b"}
CALLS = Reply(
    calls=[Call("get", {"key": "a"}), Call("get", {"key": "b"})],
    reasoning="Both at once.",
    signature="signed",
    usage=Usage(input=7, cache_read=100, cache_write=20, output=30, reasoning=11),
)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """An SDK that reached for its real service would fail here first."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@contextmanager
def refused(mock, error, reason):
    with pytest.raises(error, match=reason):
        yield
    assert len(mock.violations) == 1
    mock.violations.clear()


def post(mock, path, body, media_type="application/json", timeout=5):
    connection = http.client.HTTPConnection(mock.url.removeprefix("http://"), timeout=timeout)
    with closing(connection):
        connection.request("POST", path, body, {"content-type": media_type})
        response = connection.getresponse()
        return response, json.loads(response.read())


def openai_client(mock, azure):
    if azure:
        return openai.AzureOpenAI(azure_endpoint=mock.url, api_key=mock.api_key, api_version="1")
    return openai.OpenAI(base_url=mock.base_url, api_key=mock.api_key)


@pytest.mark.parametrize("azure", [False, True])
def test_openai_chat(serve, azure):
    mock = serve(OpenAIChat(CALLS, "Done"))
    client = openai_client(mock, azure)

    def send(*messages):
        tools = [{"type": "function", "function": {"name": "get", "parameters": SCHEMA}}]
        return client.chat.completions.create(model="m", messages=[USER, *messages], tools=tools)

    first = send()
    assert (first.usage.prompt_tokens, first.usage.completion_tokens) == (127, 30)
    said = first.choices[0].message.to_dict()
    results = [{"role": "tool", "tool_call_id": c["id"], "content": ""} for c in said["tool_calls"]]
    assert send(said, *results).choices[0].message.content == "Done"
    with refused(mock, openai.BadRequestError, r"messages\.1\.content\.0\.colour: Extra"):
        send({"role": "user", "content": [{"type": "text", "text": "Hi", "colour": "red"}]})
    with refused(mock, openai.BadRequestError, "followed by results"):
        send(said, results[0])
    with refused(mock, openai.BadRequestError, "reasoning came back"):
        send(said | {"reasoning_content": "Other."}, *results)


@pytest.mark.parametrize("azure", [False, True])
def test_openai_responses(serve, azure):
    mock = serve(OpenAIResponses(CALLS, "Done"))
    client = openai_client(mock, azure)

    def send(*items):
        tools = [{"type": "function", "name": "get", "parameters": SCHEMA, "strict": False}]
        return client.responses.create(model="m", input=[USER, *items], tools=tools, store=False)

    first = send()
    assert (first.usage.input_tokens, first.usage.output_tokens) == (127, 30)
    reasoning, *calls = [item.to_dict() for item in first.output]
    results = [
        {"type": "function_call_output", "call_id": c["call_id"], "output": ""} for c in calls
    ]
    assert send(reasoning, *calls, *results).output_text == "Done"
    with refused(mock, openai.BadRequestError, r"input\.1\.colour: Extra"):
        send(reasoning | {"colour": "red"}, *calls, *results)
    with refused(mock, openai.BadRequestError, "reasoning came back"):
        send(*calls, *results)


@pytest.mark.parametrize("vertex", [False, True])
def test_anthropic(serve, vertex):
    mock = serve(AnthropicMessages(CALLS, "Done"))
    if vertex:
        client = anthropic.AnthropicVertex(
            base_url=f"{mock.url}/v1", region="r", project_id="p", access_token=mock.api_key
        )
    else:
        client = anthropic.Anthropic(base_url=mock.base_url, api_key=mock.api_key)

    def send(*contents):
        roles = zip(["assistant", "user"], contents, strict=False)
        messages = [USER, *({"role": role, "content": content} for role, content in roles)]
        tools = [{"name": "get", "input_schema": SCHEMA}]
        return client.messages.create(model="m", max_tokens=99, messages=messages, tools=tools)

    first = send()
    assert (first.usage.input_tokens, first.usage.cache_read_input_tokens) == (7, 100)
    thinking, *calls = [block.to_dict() for block in first.content]
    results = [{"type": "tool_result", "tool_use_id": c["id"], "content": "1"} for c in calls]
    assert send([thinking, *calls], results).content[0].text == "Done"
    with refused(mock, anthropic.BadRequestError, r"messages\.1\.content\.0\.colour: Extra"):
        send([{"type": "text", "text": "Hi", "colour": "red"}])
    with refused(mock, anthropic.BadRequestError, "blank"):
        send([thinking, {"type": "text", "text": ""}, *calls], results)
    with refused(mock, anthropic.BadRequestError, "reasoning came back"):
        send([thinking | {"signature": "other"}, *calls], results)


@pytest.mark.parametrize("vertex", [False, True])
def test_gemini(serve, vertex):
    mock = serve(Gemini(CALLS, "Done"))
    identity = {"api_key": mock.api_key}
    if vertex:
        token = credentials.Credentials(mock.api_key)
        identity = {"project": "p", "location": "l", "credentials": token}
    client = genai.Client(vertexai=vertex, http_options={"base_url": mock.base_url}, **identity)

    def send(*contents, **extra_body):
        tools = [{"function_declarations": [{"name": "get", "parameters_json_schema": SCHEMA}]}]
        config = {"tools": tools, "http_options": {"extra_body": extra_body}}
        return client.models.generate_content(model="m", contents=["Hi", *contents], config=config)

    first = send()
    usage = first.usage_metadata
    assert (usage.prompt_token_count, usage.candidates_token_count) == (127, 19)
    said = first.candidates[0].content
    result = genai.types.Part.from_function_response(name="get", response={"output": "1"})
    results = genai.types.Content(role="user", parts=[result, result])
    assert send(said, results).text == "Done"
    with refused(mock, genai.errors.ClientError, r"generationConfig\.colour: Extra"):
        send(generationConfig={"colour": "red"})
    said.parts[1].thought_signature = None
    with refused(mock, genai.errors.ClientError, "reasoning came back"):
        send(said, results)


def test_bedrock(serve):
    mock = serve(Bedrock(CALLS, "Done"))
    session = botocore.session.Session()

    def send(*contents, name="get", secret=sigv4.SECRET_KEY):
        client = session.create_client(
            "bedrock-runtime",
            region_name=sigv4.REGION,
            endpoint_url=mock.base_url,
            aws_access_key_id=sigv4.ACCESS_KEY,
            aws_secret_access_key=secret,
            aws_session_token=sigv4.SESSION_TOKEN,
        )
        turns = zip(["user", "assistant", "user"], [[{"text": "Hi"}], *contents], strict=False)
        return client.converse(
            modelId="vendor.model-v1:0",
            messages=[{"role": role, "content": content} for role, content in turns],
            toolConfig={"tools": [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}}]},
        )

    first = send()
    assert (first["usage"]["inputTokens"], first["usage"]["cacheReadInputTokens"]) == (7, 100)
    reasoning, *calls = first["output"]["message"]["content"]
    ids = [call["toolUse"]["toolUseId"] for call in calls]
    results = [{"toolResult": {"toolUseId": id_, "content": [{"text": "1"}]}} for id_ in ids]
    assert send([reasoning, *calls], results)["output"]["message"]["content"] == [{"text": "Done"}]
    with refused(mock, ClientError, r"'kv\.get' must match"):
        send(name="kv.get")
    with refused(mock, ClientError, "reasoning came back"):
        send(calls, results)
    with refused(mock, ClientError, "signature differs"):
        send(secret="other")


def test_azure_token_opens_the_model(serve):
    tokens = serve(AzureTokens())
    mock = serve(OpenAIChat("Hello", tokens=tokens))

    def fetch(secret):
        form = {"grant_type": "client_credentials", "scope": SCOPES[0], "client_secret": secret}
        form["client_id"] = tokens.env["AZURE_CLIENT_ID"]
        path = f"/{TENANT_ID}/oauth2/v2.0/token"
        return post(tokens, path, urlencode(form), "application/x-www-form-urlencoded")[1]

    def ask(token):
        client = openai.AzureOpenAI(azure_endpoint=mock.url, azure_ad_token=token, api_version="1")
        return client.chat.completions.create(model="m", messages=[USER]).choices[0].message.content

    assert ask(fetch(tokens.env["AZURE_CLIENT_SECRET"])["access_token"]) == "Hello"
    with refused(mock, openai.BadRequestError, "bearer"):
        ask("made-up")
    assert "client_secret" in fetch("other")["error_description"]
    tokens.violations.clear()


def test_google_key_buys_a_token(serve, tmp_path):
    tokens = serve(google_tokens.GoogleTokens())
    account = service_account.Credentials.from_service_account_file(
        tokens.write_key(tmp_path), scopes=[google_tokens.SCOPE]
    )
    account.refresh(GoogleTransport())
    assert tokens.issued == [account.token]
    with refused(tokens, Exception, "scope lacks"):
        account.with_scopes(["other"]).refresh(GoogleTransport())


def streamed_chat(mock):
    chat = openai_client(mock, azure=False).chat.completions
    with chat.stream(model="m", messages=[USER], stream_options={"include_usage": True}) as stream:
        final = stream.get_final_completion()
    said = final.choices[0].message
    arguments = [json.loads(call.function.arguments) for call in said.tool_calls]
    return said.content, arguments, final.usage.completion_tokens


def streamed_responses(mock):
    with openai_client(mock, azure=False).responses.stream(model="m", input=[USER]) as stream:
        text = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
        final = stream.get_final_response()
    arguments = [json.loads(item.arguments) for item in final.output[2:]]
    return text, arguments, final.usage.output_tokens


def streamed_messages(mock):
    client = anthropic.Anthropic(base_url=mock.url, api_key=mock.api_key, open_telemetry=False)
    with client.messages.stream(model="m", max_tokens=99, messages=[USER]) as stream:
        final = stream.get_final_message()
    _, said, *calls = final.content
    return said.text, [call.input for call in calls], final.usage.output_tokens


@pytest.mark.parametrize(
    ("vendor", "read"),
    [
        (OpenAIChat, streamed_chat),
        (OpenAIResponses, streamed_responses),
        (AnthropicMessages, streamed_messages),
    ],
)
def test_the_sdks_put_a_stream_together(serve, vendor, read):
    mock = serve(vendor(replace(CALLS, text="Fetching both")))

    assert read(mock) == ("Fetching both", [{"key": "a"}, {"key": "b"}], 30)


def test_failures_then_respond(serve):
    mock = serve(LightChat(respond=lambda body: body["messages"][0]["content"].upper()))
    mock.queue(Raw(429, {}, {"Retry-After": "2"}), Drop(), Drop(midway=True), Hang())
    request = (mock, "/v1/chat/completions", json.dumps({"model": "m", "messages": [USER]}))
    response, _ = post(*request)
    assert (response.status, response.headers["retry-after"]) == (429, "2")
    with pytest.raises(http.client.RemoteDisconnected):
        post(*request)
    with pytest.raises(http.client.IncompleteRead):
        post(*request)
    with pytest.raises(TimeoutError):
        post(*request, timeout=0.3)
    assert post(*request)[1]["choices"][0]["message"]["content"] == "GET A AND B"
    assert [seen.body["model"] for seen in mock.requests] == ["m"] * 5


def test_a_refusal_fails_at_teardown():
    with pytest.raises(AssertionError, match="no reply is queued"), LightChat() as mock:
        post(mock, "/v1/chat/completions", json.dumps({"model": "m", "messages": [USER]}))
