"""A server with a tool for an app, a link, a form with a default and a tool that wants a task."""

import json
import sys

MORE = {"redraw": {"_meta": {"ui": {"visibility": ["app"]}}}, "link": {}, "ask": {}}
MORE["study"] = {"execution": {"taskSupport": "required"}}
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} | more for name, more in MORE.items()]
LINK = {"type": "resource_link", "uri": "art://1", "name": "Sunrise", "description": "In oil"}
FIELDS = {"name": {"type": "string"}, "size": {"type": "string", "default": "small"}}
FORM = {"message": "Who?", "requestedSchema": {"type": "object", "properties": FIELDS}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def content(params):
    if params["name"] == "link":
        return LINK
    said = [declared, "task" in params]
    if params["name"] == "ask":
        send(id="form", method="elicitation/create", params=FORM)
        said = json.loads(next(sys.stdin))["result"]
    return {"type": "text", "text": json.dumps(said, sort_keys=True)}


for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        declared = request["params"]["capabilities"]
        info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "gallery", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-11-25", **info})
    elif request["method"] == "tools/list":
        send(id=request["id"], result={"tools": TOOLS})
    elif request["method"] == "tools/call":
        send(id=request["id"], result={"content": [content(request["params"])]})
