"""A model on loopback that speaks OpenAI's Chat format, and counts its replies.

It searches a request's bytes and never parses them, so a long history costs it next to nothing.
"""

import asyncio
import json
import re
import threading
from typing import Any, cast

from .suites import server, work

_PROMPT = re.compile(rb"Run (\d+): read (\d+) pages of (\d+), waiting ([\d.]+) s")
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
_BACKLOG = 1024


class Model:
    """Serves from a thread of this process, which is idle while a contender runs."""

    def __init__(self) -> None:
        self.replies = 0
        loop = asyncio.new_event_loop()
        # asyncio sets TCP_NODELAY on every connection.
        opening = loop.create_server(lambda: _Connection(self), "127.0.0.1", 0, backlog=_BACKLOG)
        port = loop.run_until_complete(opening).sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{port}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()


class _Connection(asyncio.Protocol):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._received = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        head_end = self._received.find(b"\r\n\r\n")
        if head_end < 0:
            return
        length = _LENGTH.search(self._received, 0, head_end)
        if length and len(self._received) < head_end + len(b"\r\n\r\n") + int(length[1]):
            return
        message, delay = _next_message(self._received)
        self._received = bytearray()
        self._model.replies += 1
        if delay:
            asyncio.get_running_loop().call_later(delay, self._transport.write, _response(message))
        else:
            self._transport.write(_response(message))


def _next_message(request: bytearray) -> tuple[dict[str, Any], float]:
    """Only a contender that offers the tool and brings back each result gets the final answer."""
    asked = _PROMPT.search(request)
    if asked is None or server.TOOL["description"].encode() not in request:
        return {"content": "The request lacks the prompt or the tool."}, 0
    run, calls, size, delay = int(asked[1]), int(asked[2]), int(asked[3]), float(asked[4])
    done = request.count(b'"tool_call_id"')
    if done and request.rfind(server.text_of(work.page_name(run, done - 1), size).encode()) < 0:
        return {"content": "The request lacks the last result."}, 0
    if done >= calls:
        return {"content": work.final_answer(run)}, delay
    arguments = json.dumps({"page": work.page_name(run, done), "size": size})
    function = {"name": server.TOOL["name"], "arguments": arguments}
    call = {"id": f"call_{done}", "type": "function", "function": function}
    return {"content": None, "tool_calls": [call]}, delay


def _response(message: dict[str, Any]) -> bytes:
    choice = {
        "index": 0,
        "message": {"role": "assistant", **message},
        "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
    }
    completion = {
        "id": "chatcmpl-bench",
        "object": "chat.completion",
        "created": 1,
        "model": work.MODEL,
        "choices": [choice],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }
    body = json.dumps(completion).encode()
    return _HEAD % len(body) + body
