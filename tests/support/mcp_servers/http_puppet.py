"""The puppet over streamable HTTP and SSE, in a thread of the test."""

import json
import queue
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mcp_servers.programs.puppet import Puppet
from pytest_aitest import MCPServer


class HttpPuppet(ThreadingHTTPServer):
    """`style` is how replies travel: "json" or "stream" on streamable HTTP, or "sse".

    `intercept(exchange)` may answer a request itself, and then returns True.
    """

    def __init__(self, style="json", intercept=None, endpoint="/messages?s=1", **behaviour):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.style, self.intercept, self.endpoint = style, intercept, endpoint
        self.puppet = Puppet(**behaviour)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.exchanges = []
        self.sessions = 0
        self.outbox = queue.Queue()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.outbox.put(None)
        self.shutdown()
        self.server_close()

    def server(self, path=None, **fields):
        transport, usual = ("sse", "/sse") if self.style == "sse" else ("streamable-http", "/mcp")
        url = self.origin + (path or usual)
        return MCPServer(name="puppet", transport=transport, url=url, **fields)

    def received(self, method):
        """The exchanges with this JSON-RPC or HTTP method."""
        return [seen for seen in self.exchanges if method in (seen.method, seen.command)]


class Exchange(BaseHTTPRequestHandler):
    """One request. It speaks HTTP/1.0, so a body ends when the handler returns."""

    hung_up = False

    def serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.message = json.loads(body or "{}")
        self.method = self.message.get("method")
        self.tool = (self.message.get("params") or {}).get("name")
        self.session = self.headers.get("mcp-session-id")
        self.server.exchanges.append(self)
        with suppress(ConnectionError):
            if not (self.server.intercept and self.server.intercept(self)):
                self.legacy_sse() if self.server.style == "sse" else self.streamable()

    do_GET = do_POST = do_DELETE = serve  # noqa: N815

    def streamable(self):
        host, headers = self.server, {}
        if self.command != "POST":
            return self.respond(405)
        if self.method == "initialize":
            host.sessions += 1
            headers["mcp-session-id"] = f"session-{host.sessions}"
        elif not host.puppet.is_modern and self.session is None:
            return self.respond(400, "no session")
        if "id" not in self.message or self.method is None:
            return self.respond(202)
        frames = host.puppet.frames(self.message)
        if host.style == "json" and frames:
            return self.respond(200, frames[-1], {"content-type": "application/json", **headers})
        self.open_stream(headers)
        for frame in frames:
            self.event("message", frame)
        if not frames:
            self.await_hang_up()
        return True

    def legacy_sse(self):
        host = self.server
        if self.command == "POST":
            for frame in host.puppet.frames(self.message):
                host.outbox.put(frame)
            self.respond(202)
            return
        self.open_stream()
        if host.endpoint:
            self.event("endpoint", host.endpoint)
        for frame in iter(host.outbox.get, None):
            self.event("message", frame)

    def respond(self, status, body="", headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.write(body)
        return True

    def open_stream(self, headers=None):
        kind = {"content-type": "text/event-stream; charset=utf-8"}
        return self.respond(200, ": a comment\r\n\r\n", kind | (headers or {}))

    def event(self, name, data):
        self.write(f"event: {name}\r\ndata: {data}\r\n\r\n")

    def write(self, text):
        self.wfile.write(text.encode().replace(b"$FF", b"\xff"))

    def await_hang_up(self):
        with suppress(ConnectionError):
            self.rfile.read(1)
        self.hung_up = True

    def log_message(self, *_):
        pass
