"""A model that can work the example's issue tracker."""

import json
import re

from support.paths import ROOT
from support.vendors import Call

EXAMPLE = ROOT / "examples/tracker"


def respond(body):
    prompt, *said = (message for message in body["messages"] if message["role"] != "system")
    prompt = prompt["content"]
    results = [message["content"] for message in said if message["role"] == "tool"]
    ticket = re.search(r"[0-9a-f-]{36}", " ".join([prompt, *results]))
    title = re.search("'(.*)'", prompt)
    due = {"due": "2020-01-01T00:00:00Z"} if "overdue" in prompt else {}
    steps = [Call("create_ticket", {"title": title[1]} | due)] if title else []
    for word, name in [("show", "get_ticket"), ("close", "close_ticket")]:
        if word in prompt.lower():
            steps.append(Call(name, {"ticket_id": ticket and ticket[0]}))
    steps += [Call("overdue")] if due else []
    if len(results) < len(steps):
        return steps[len(results)]
    return f"Ticket {ticket[0][:8]} is from {json.loads(results[0])['created_at']}."
