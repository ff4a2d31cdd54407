"""What the stand-in for a hosted model answers to the manual's prompts."""

import json
import re

from support.drafting import Model, Task
from support.vendors import Call
from support.vendors.server import require

# A step is a reply, or a function from the conversation's text to one.
REPLIES = {
    "Add docstrings": ['def main():\n    """Does nothing yet."""\n'],
    "Get me to Ghent": [Call("book", {"city": "Ghent"}), "You have seat 41."],
    "How many pens are left?": [Call("stock", {"item": "pen"}), "Four."],
    "Move $200 into savings": [
        Call("transfer", {"from_account": "checking", "to_account": "savings", "amount": 200}),
        "It is moved.",
    ],
    "Open a ticket, then close it.": [
        Call("open_ticket"),
        lambda said: Call("close_ticket", {"ticket": re.search(r"T-\w+", said)[0]}),
        "It is closed.",
    ],
    "Say hello": ["Hello."],
    "What is 17 + 25?": [Call("add", {"a": 17, "b": 25}), "It is 42."],
}


INK = Task("How much ink is left?", [Call("stock", {"item": "ink"})], ["12"])
DRAFTER = Model({"stock": INK})
REPLIES[INK.prompt] = [*INK.calls, "There are 12."]


def respond(body):
    """Answers a request in the Chat, the Responses or the Messages format."""
    chat_format = body.get("response_format", {}).get("json_schema")
    if wanted := chat_format or body.get("text", {}).get("format"):
        if "calls" in wanted["schema"]["properties"]:
            return DRAFTER(body)
        # "Did the agent ask?" is the one question to which the examples want a no.
        verdict = "asks the user for clarification" not in json.dumps(body)
        return json.dumps(_fitting(wanted["schema"], verdict))
    messages = body.get("messages") or body["input"]
    asked = next(message["content"] for message in messages if message.get("role") == "user")
    prompt = asked if isinstance(asked, str) else asked[0]["text"]
    require(prompt in REPLIES, f"tests/support/manual/model.py has no replies for {prompt!r}")
    step = REPLIES[prompt][sum(map(_is_reply, messages))]
    return step(json.dumps(messages)) if callable(step) else step


def _is_reply(message):
    return message.get("role") == "assistant" or message.get("type") == "function_call"


def _fitting(schema, verdict):
    """A judge's answer, with top marks."""
    if "properties" in schema:
        return {name: _fitting(part, verdict) for name, part in schema["properties"].items()}
    if "enum" in schema:
        return max(schema["enum"])
    return {"boolean": verdict, "number": 1, "string": "It is plain to see."}[schema["type"]]
