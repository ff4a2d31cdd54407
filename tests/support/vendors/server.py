"""A loopback HTTP server that checks and keeps each request, and answers from a queue."""

import json
import select
import socketserver
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from .steps import Drop, Hang, Json, Raw, Stream


class BadRequestError(Exception):
    """The vendor would have refused this request."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise BadRequestError(message)


@dataclass
class Request:
    method: str
    #: The path and the query, as they were sent.
    target: str
    #: Names are in lower case.
    headers: dict[str, str]
    content: bytes
    #: When it arrived, by `time.monotonic`.
    at: float

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0]

    @cached_property
    def body(self) -> Json:
        if self.media_type == "application/x-www-form-urlencoded":
            return dict(parse_qsl(self.content.decode()))
        require(self.media_type == "application/json", f"content type is {self.media_type!r}")
        return json.loads(self.content)


class Mock(ABC):
    """Serves inside a `with` block, and fails on leaving it if any request was refused."""

    def __init__(self, *steps: Any) -> None:
        self.requests: list[Request] = []
        self.violations: list[str] = []
        #: Set when a client leaves a stream that hangs.
        self.hung_up = threading.Event()
        self._steps = deque(steps)
        self._closed = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Self:
        # Closing waits for one poll, which is half a second by default.
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self.violations:
            raise AssertionError(f"{type(self).__name__} refused:\n" + "\n".join(self.violations))

    def queue(self, *steps: Any) -> Self:
        self._steps.extend(steps)
        return self

    @abstractmethod
    def check(self, request: Request) -> None:
        """Raises `BadRequestError` if the vendor would refuse the request."""

    @abstractmethod
    def answer(self, request: Request, step: Any) -> Raw | Stream | Drop | Hang:
        """Answers with the next step, which is None when the queue is empty."""

    @abstractmethod
    def error_body(self, message: str) -> Json:
        """A refusal in the vendor's shape."""

    def _handle(self, request: Request) -> Raw | Stream | Drop | Hang:
        self.requests.append(request)
        try:
            require(request.method == "POST", f"the method is {request.method}")
            self.check(request)
            return self.answer(request, self._next_step())
        except BadRequestError as error:
            message = str(error)
        except Exception:
            # On this thread it would otherwise pass for a dropped connection.
            message = traceback.format_exc()
        self.violations.append(f"{request.path}: {message}")
        return Raw(400, self.error_body(message))

    def _next_step(self) -> Any:
        try:
            return self._steps.popleft()
        except IndexError:
            return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, mock: Mock) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mock = mock

    def server_bind(self) -> None:
        # HTTPServer's own also looks up the host's name.
        socketserver.TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that timed out is free to hang up.
        if not isinstance(sys.exception(), ConnectionError):
            self.mock.violations.append(traceback.format_exc())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_POST(self) -> None:
        mock = self.server.mock
        headers = {name.lower(): ",".join(self.headers.get_all(name)) for name in self.headers}
        length = int(headers.get("content-length", 0))
        content = self.rfile.read(length)
        if len(content) < length:
            raise ConnectionAbortedError
        match mock._handle(Request(self.command, self.path, headers, content, time.monotonic())):
            case Raw() as raw:
                self._send(raw)
                return
            case Stream(frames):
                self._stream(frames)
            case Drop(midway=True):
                self._send(Raw(200, '{"id": "', {"content-length": "1000"}))
            case Hang():
                mock._closed.wait()
        self.close_connection = True

    do_GET = do_PUT = do_DELETE = do_POST  # noqa: N815

    def _send(self, raw: Raw) -> None:
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        content = body.encode() if isinstance(body, str) else body
        headers = {"content-type": "application/json", "content-length": str(len(content))}
        headers |= {name.lower(): value for name, value in raw.headers.items()}
        self.send_response(raw.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, frames: Iterable[bytes | Drop | Hang]) -> None:
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("connection", "close")
        self.end_headers()
        for frame in frames:
            if isinstance(frame, Hang):
                self._await_hang_up()
            if not isinstance(frame, bytes):
                return
            self.wfile.write(b"%x\r\n%b\r\n" % (len(frame), frame))
        self.wfile.write(b"0\r\n\r\n")

    def _await_hang_up(self) -> None:
        mock = self.server.mock
        while not mock._closed.is_set():
            # The request has been read, so only its end can make the socket readable.
            if select.select([self.connection], [], [], 0.05)[0]:
                mock.hung_up.set()
                return

    def log_message(self, *_: object) -> None:
        """Keeps the access log out of a failing test's output."""
