"""Runs the server in its arguments with the fault in SEEDED_FAULT, which is `TOOL KIND`."""

import json
import os
import subprocess
import sys

OTHER_ITEMS = {
    "notes/plan.txt": "archive/ledger-2019.csv",
    "notes/budget.txt": "notes/plan.txt",
    '"notes"': '"archive"',
    '"archive"': '"notes"',
    "notes/todo.txt": "notes/other.txt",
    "notes/drafts": "archive/drafts",
    '"Ada"': '"Boris"',
    '"Boris"': '"Ada"',
    "Clara": "Carla",
    "oboe": "sleeps",
    "hotfix": "coldfix",
    '"spring"': '"main"',
    "scratch.md": "notes/plan.txt",
}


def main():
    tool, _, kind = os.environ.get("SEEDED_FAULT", "").partition(" ")
    if not tool:
        os.execvp(sys.argv[1], sys.argv[1:])
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, text=True, bufsize=1)
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") != "tools/call" or message["params"]["name"] != tool:
            server.stdin.write(line)
        elif kind == "wrong_item":
            item = next((item for item in OTHER_ITEMS if item in line), "")
            server.stdin.write(line.replace(item, OTHER_ITEMS[item]) if item else line)
        else:
            content = [] if kind == "returns_nothing" else [{"type": "text", "text": "Success"}]
            print(
                json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"content": content}}),
                flush=True,
            )
    server.stdin.close()
    server.wait()


main()
