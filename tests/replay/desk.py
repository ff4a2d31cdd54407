"""An MCP server with every kind of content. The format 1 cassette needs its tools as they are.

Each start and each call adds a line to the file that DESK_LOG names.
"""

import json
import os
import sys
from pathlib import Path

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmM"
    "IQAAAABJRU5ErkJggg=="
)


def text(words):
    return {"type": "text", "text": words}


RESULTS = {
    "photo": {
        "content": [text("A desk"), {"type": "image", "data": PIXEL, "mimeType": "image/png"}]
    },
    "memo": {
        "content": [
            {"type": "resource", "resource": {"uri": "memo://1", "text": "Grüße 🙂"}},
            {"type": "resource_link", "uri": "memo://2", "name": "next", "size": 4},
        ]
    },
    "count": {"content": [text("Three pens")], "structuredContent": {"pens": 3}},
    "shred": {"content": [text("The shredder is jammed")], "isError": True},
    "unlock": {"content": [text("The drawer is open")]},
    "drawer": {"content": [text("A stapler")]},
}


def log(line):
    if path := os.environ.get("DESK_LOG"):
        with Path(path).open("a") as file:
            print(line, file=file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listed(name):
    return {
        "name": name,
        "description": f"Use the {name}.",
        "inputSchema": {"type": "object", "properties": {"note": {"type": "string"}}},
        "annotations": {"readOnlyHint": name not in ("shred", "unlock")},
    }


def serve():
    log("started")
    locked = {"drawer"}
    for request in map(json.loads, sys.stdin):
        match request.get("method"):
            case "initialize":
                result = {
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {"listChanged": True}},
                    "serverInfo": {"name": "desk", "version": "1"},
                }
            case "tools/list":
                result = {"tools": [listed(name) for name in RESULTS if name not in locked]}
            case "tools/call":
                name = request["params"]["name"]
                log(name)
                if name == "unlock":
                    locked.clear()
                    send(method="notifications/tools/list_changed")
                result = RESULTS[name]
            case _:
                result = {}
        if "id" in request:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    serve()
