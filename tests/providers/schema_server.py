"""An MCP server that lists the tools in its argument as they are, and returns a call's name."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    match request:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            info = {"name": "schemas", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
        case {"method": "tools/list"}:
            result = {"tools": json.loads(sys.argv[1])}
        case {"method": "tools/call", "params": {"name": name}}:
            result = {"content": [{"type": "text", "text": f"ran {name}"}]}
        case _:
            continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
