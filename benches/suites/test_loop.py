"""The floor: the work, done by a bare Python loop that checks and records nothing."""

import asyncio
import itertools
import json
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import pytest

from . import work

WORK = work.given()
URL = urlsplit(WORK.model_url)
HEAD = f"POST {URL.path}/chat/completions HTTP/1.1\r\nHost: {URL.netloc}\r\n".encode()


class Model:
    def __init__(self) -> None:
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def ask(self, messages: list[Any], tools: list[Any]) -> Any:
        if self._idle:
            reader, writer = self._idle.pop()
        else:
            reader, writer = await asyncio.open_connection(URL.hostname, URL.port)
        body = json.dumps({"model": work.MODEL, "messages": messages, "tools": tools}).encode()
        writer.write(HEAD + b"Content-Length: %d\r\n\r\n" % len(body) + body)
        # The loopback model's last header is the length.
        length = int((await reader.readuntil(b"\r\n\r\n")).split()[-1])
        reply = json.loads(await reader.readexactly(length))
        self._idle.append((reader, writer))
        return reply["choices"][0]["message"]

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()


class Server:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._ids = itertools.count()
        self._turn = asyncio.Lock()

    async def ask(self, method: str, **params: object) -> Any:
        async with self._turn:
            self.tell(method, id=next(self._ids), params=params)
            return json.loads(await self._output.readline())["result"]

    def tell(self, method: str, **fields: object) -> None:
        message = {"jsonrpc": "2.0", "method": method, **fields}
        self._input.write(json.dumps(message).encode() + b"\n")

    def close(self) -> None:
        self._input.close()


def as_function(tool: dict[str, Any]) -> dict[str, Any]:
    function = {"name": tool["name"], "description": tool["description"]}
    return {"type": "function", "function": {**function, "parameters": tool["inputSchema"]}}


async def with_loop(job: Callable[[work.Run], Awaitable[None]]) -> None:
    process = await asyncio.create_subprocess_exec(*WORK.server, stdin=PIPE, stdout=PIPE)
    model, server = Model(), Server(process)
    client = {"name": "loop", "version": "1"}
    await server.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
    server.tell("notifications/initialized")
    tools = [as_function(tool) for tool in (await server.ask("tools/list"))["tools"]]

    async def run(number: int, delay: float) -> None:
        messages = [
            {"role": "system", "content": work.INSTRUCTIONS},
            {"role": "user", "content": WORK.prompt(number, delay)},
        ]
        while "tool_calls" in (reply := await model.ask(messages, tools)):
            messages.append(reply)
            for call in reply["tool_calls"]:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                result = await server.ask("tools/call", name=name, arguments=json.loads(arguments))
                text = result["content"][0]["text"]
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        assert reply["content"] == work.final_answer(number)

    await job(run)
    model.close()
    server.close()
    await process.wait()


@pytest.mark.parametrize("number", range(WORK.tests))
def test_each(number: int) -> None:
    asyncio.run(with_loop(lambda run: run(number, 0)))


def test_in_a_row() -> None:
    asyncio.run(with_loop(lambda run: work.time_in_a_row(run, WORK.runs)))


def test_at_once() -> None:
    asyncio.run(with_loop(lambda run: work.time_at_once(run, WORK.runs, WORK.delay)))
