"""A server that has instructions. It uses no SDK, whose next release could change its schema."""

import json
import sys

STOCK = {
    "name": "stock",
    "description": "Counts an item.",
    "inputSchema": {"type": "object", "properties": {"item": {"type": "string"}}},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shop", "version": "1"},
        "instructions": "Name items in the singular.",
    },
    "tools/list": {"tools": [STOCK]},
    "tools/call": {"content": [{"type": "text", "text": "4"}]},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
