"""A stdio MCP server with one tool. It notes its start and each call in the file that it is given.

It uses no SDK, whose start and dispatch would cost more than some contenders do.
"""

import json
import sys
from pathlib import Path
from typing import Any

STARTED, CALLED = b"s", b"c"
TOOL: dict[str, Any] = {
    "name": "read_page",
    "description": "Gives the text of a page.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "page": {"type": "string", "description": "The page's name"},
            "size": {"type": "integer", "description": "How many characters to give"},
        },
        "required": ["page", "size"],
    },
}


def text_of(page: str, size: int) -> str:
    sentence = f"This is page {page}. "
    return (sentence * (size // len(sentence) + 1))[:size]


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "initialize":
            server = {"name": "pages", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "serverInfo": server}
            return {"result": {**result, "capabilities": {"tools": {}}}}
        case "tools/list":
            return {"result": {"tools": [TOOL]}}
        case "tools/call":
            text = text_of(**params["arguments"])
            return {"result": {"content": [{"type": "text", "text": text}]}}
    return {"error": {"code": -32601, "message": f"{method} is not served"}}


def serve(tally_path: Path) -> None:
    with tally_path.open("ab", buffering=0) as tally:
        tally.write(STARTED)
        for line in sys.stdin.buffer:
            request = json.loads(line)
            if "id" not in request:
                continue
            if request["method"] == "tools/call":
                tally.write(CALLED)
            reply = answer(request["method"], request.get("params", {}))
            line = json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode()
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
