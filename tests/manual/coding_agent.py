"""`my-coding-agent` of docs/reference/gateway.md: it writes its model's answer to main.py."""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

flag, config, task = sys.argv[1:]
assert flag == "--mcp-config"
assert json.loads(Path(config).read_text())["mcpServers"]

request = Request(
    f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
    json.dumps({"model": "gpt-6-luna", "messages": [{"role": "user", "content": task}]}).encode(),
    {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"},
)
with urlopen(request) as reply:
    Path("main.py").write_text(json.load(reply)["choices"][0]["message"]["content"])
