"""An MCP server on no SDK, which misbehaves as the JSON file in its first argument says."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

MODERN = "2026-07-28"
META = "io.modelcontextprotocol/"
TOOLS = ["echo", "answer", "raw", "large", "hang", "block", "exit", "shout", "about", "relist"]


def described(name, **fields):
    return {
        "name": name,
        "description": f"Does {name}.",
        "inputSchema": {"type": "object"},
    } | fields


def text(words):
    return {"content": [{"type": "text", "text": words}]}


class RefusedError(Exception):
    """Its arguments are the code, message and data of a JSON-RPC error."""


@dataclass
class Puppet:
    revision: str = "2025-11-25"
    #: Names, or whole entries of the list.
    tools: list = field(default_factory=lambda: TOOLS)
    #: In place of `tools`: the result for each cursor, the first under "start".
    pages: dict | None = None
    #: Listed from the third request on.
    late_tools: list = field(default_factory=list)
    capabilities: dict = field(default_factory=lambda: {"tools": {}})
    #: Errors to answer with, by method.
    refuses: dict = field(default_factory=dict)
    #: What to answer calls with, by tool.
    results: dict = field(default_factory=dict)
    #: What to answer other requests with, by method.
    answers: dict = field(default_factory=dict)
    instructions: str | None = None
    listings: int = 0

    def frames(self, message):
        """What to send in answer, as text."""
        if "id" not in message or "method" not in message:
            return []
        params = message.get("params") or {}
        arguments = params.get("arguments", {})
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if params.get("name") == "hang":
            return []
        if params.get("name") == "raw":
            return [arguments["frame"].replace("$ID", json.dumps(message["id"]))]
        try:
            result = self.result(message["method"], params)
            reply["result"] = ({"resultType": "complete"} if self.is_modern else {}) | result
        except RefusedError as refusal:
            reply["error"] = dict(zip(["code", "message", "data"], refusal.args, strict=False))
        changed = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
        return [json.dumps(m) for m in ([changed, reply] if arguments.get("announce") else [reply])]

    @property
    def is_modern(self):
        return self.revision == MODERN

    def result(self, method, params):
        if method in self.refuses:
            raise RefusedError(*self.refuses[method])
        needed = {f"{META}protocolVersion", f"{META}clientCapabilities"}
        if self.is_modern and not needed <= set(params.get("_meta", {})):
            raise RefusedError(-32602, "_meta lacks the version or the capabilities")
        info = {"capabilities": self.capabilities, "serverInfo": {"name": "puppet", "version": "1"}}
        info |= {"instructions": self.instructions} if self.instructions else {}
        # A client that honoured this lifetime would miss a list that changes.
        cache = {"ttlMs": 3_600_000, "cacheScope": "public"} if self.is_modern else {}
        match method:
            case "initialize" if not self.is_modern:
                return {"protocolVersion": self.revision, **info}
            case "server/discover" if self.is_modern:
                return {"supportedVersions": [MODERN], **info, **cache}
            case "tools/list":
                return self.page(params.get("cursor")) | cache
            case "tools/call":
                return self.call(params["name"], params.get("arguments", {}))
        if method in self.answers:
            return self.answers[method] | cache
        raise RefusedError(-32601, "Method not found")

    def page(self, cursor):
        self.listings += 1
        page = {"tools": self.tools + (self.late_tools if self.listings > 2 else [])}
        if self.pages:
            page = self.pages["start" if cursor is None else cursor]
        return page | {"tools": [described(t) if isinstance(t, str) else t for t in page["tools"]]}

    def call(self, name, arguments):
        match name:
            case "answer":
                return arguments["result"]
            case "large":
                return text("<" + "x" * arguments["size"] + ">")
            case "relist":
                self.tools = arguments["tools"]
            case "shout":
                print("noise\n" * arguments["lines"], file=sys.stderr, flush=True)
            case "block":
                time.sleep(600)
            case "exit":
                print(arguments.get("last_words", ""), file=sys.stderr, flush=True)
                if "signal" in arguments:
                    os.kill(os.getpid(), arguments["signal"])
                os._exit(arguments["status"])
            case "about":
                env = {name: os.environ.get(name) for name in arguments.get("variables", [])}
                facts = {"pid": os.getpid(), "cwd": str(Path.cwd()), "args": sys.argv[2:]}
                return {"content": [], "structuredContent": facts | {"env": env}}
        return self.results.get(name) or text(arguments.get("text", name))


def main(log, stdout="", stderr="", child=False, stubborn=False, mute=False, meets=None, **fields):
    """`stubborn` outlasts its input and SIGTERM. It is silent until the log `meets` exists."""

    def record(**event):
        with Path(log).open("a") as file:
            file.write(json.dumps(event) + "\n")

    if stubborn:
        signal.signal(signal.SIGTERM, lambda *_: record(event="SIGTERM"))
    if child:
        deaf = ["sh", "-c", "trap '' TERM; exec sleep 600"]
        record(pid=subprocess.Popen(deaf, stdin=subprocess.DEVNULL).pid)
    record(pid=os.getpid())
    print(stdout, end="", flush=True)
    print(stderr, end="", file=sys.stderr, flush=True)
    while meets and not Path(meets).exists():
        time.sleep(0.01)
    puppet = Puppet(**fields)
    for line in sys.stdin:
        message = json.loads(line)
        record(message=message)
        for frame in [] if mute else puppet.frames(message):
            # "$FF" stands for a byte that UTF-8 never has.
            sys.stdout.buffer.write(frame.encode().replace(b"$FF", b"\xff") + b"\n")
            sys.stdout.buffer.flush()
    record(event="end of input")
    if stubborn:
        time.sleep(600)


if __name__ == "__main__":
    main(**json.loads(Path(sys.argv[1]).read_text()))
