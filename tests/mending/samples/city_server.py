"""Six tools whose names and descriptions do not say what they do."""

import json
import sys

TOOLS = {
    "city_report": ("Handles a city report.", "Sunny, 21 degrees"),
    "city_request": ("Handles a city request.", "A taxi is on its way"),
    "city_status": ("Handles a city status.", "It is 14:05"),
    "city_record": ("Handles a city record.", "812,000 people"),
    "city_service": ("Handles a city service.", "A room is booked"),
    "city_update": ("Handles a city update.", "The bridge has reopened"),
}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "city", "version": "1"}, "capabilities": {"tools": {}}}
        return about | {"protocolVersion": params["protocolVersion"]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": TOOLS[params["name"]][1]}]}
    tools = [{"name": name, "description": text} for name, (text, _) in TOOLS.items()]
    return {"tools": [tool | {"inputSchema": SCHEMA} for tool in tools]}


for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = answer(message["method"], message.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
