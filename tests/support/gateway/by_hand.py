"""Requests that an SDK would not send, and answers before an SDK has repaired them."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

from anthropic.types import ErrorResponse
from openai.types import ErrorObject

from support import PATIENCE

from .sdks import Messages

MCP_HEADERS = {"accept": "application/json, text/event-stream"}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def body(self):
        assert self.headers.get_content_type() == "application/json"
        return json.loads(self.content)

    @property
    def frames(self):
        """Each server-sent event's name, or None, and its data."""
        assert self.headers.get_content_type() == "text/event-stream"
        *blocks, rest = self.content.decode().split("\n\n")
        assert rest == ""
        fields = [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
        return [(given.get("event"), given["data"]) for given in fields]

    def error(self, sdk):
        """The message of an error, which must be in the format's own shape."""
        if sdk is Messages:
            return strictly(ErrorResponse, self.body).error.message
        assert list(self.body) == ["error"]
        return strictly(ErrorObject, self.body["error"]).message


def strictly(sdk_type, body):
    return sdk_type.model_validate(body, strict=True, extra="forbid")


def connect(gateway):
    return http.client.HTTPConnection(urlsplit(gateway.anthropic_base_url).netloc, timeout=PATIENCE)


def credentials(gateway):
    return {"authorization": f"Bearer {gateway.api_key}"}


def post(gateway, route, body, headers=None, method="POST"):
    """`headers` take the place of the credentials."""
    content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    usual = {"content-type": "application/json", "anthropic-version": "2023-06-01"}
    with closing(connect(gateway)) as connection:
        given = credentials(gateway) if headers is None else headers
        connection.request(method, route, content, usual | given)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def mcp_call(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def greeting(sdk, gateway, **parameters):
    """The body of a valid first request."""
    return sdk(gateway).hear("Hi").request() | parameters
