"""A stand-in for the model that drafts tasks, and for one that then solves them."""

import json
import re
from dataclasses import dataclass, field

from support.vendors import Call

HERE = "${AITEST_WORKSPACE}"
# How each kind of assignment begins, and where it names its tool.
ASSIGNMENTS = {
    "one_step": r"Write a task that one call to (\S+) solves",
    "multi_step": r"Write a task that takes two to four calls, one of them to (\S+),",
    "lookalike": r"Write a task that (\S+) solves, and",
    "recovery": r"Write a task in which the obvious first call .* is to (\S+)\.$",
    "no_tool": r"Write a question on this server's subject()",
    "restraint": r"Write a task that only asks for information, and that mentions what (\S+) does",
}


@dataclass
class Task:
    prompt: str
    calls: list[Call] = field(default_factory=list)
    answer: list[str] = field(default_factory=list)
    setup: list[Call] = field(default_factory=list)
    read_back: list[Call] = field(default_factory=list)
    title: str = ""

    def as_draft(self, schema):
        lists = {
            name: list(map(_spelt, getattr(self, name))) for name in ("setup", "calls", "read_back")
        }
        draft = lists | {"prompt": self.prompt, "answer": self.answer, "title": self.title}
        return json.dumps({name: draft[name] for name in schema["properties"]})


def _spelt(call):
    values = {k: v if isinstance(v, str) else json.dumps(v) for k, v in call.arguments.items()}
    return {"tool": call.name, "arguments": [{"name": k, "value": v} for k, v in values.items()]}


class Model:
    """Drafts from `tasks`, by a tool's name or a kind. A list has a draft and its repair.

    As an agent it makes a task's reference calls, or those of `routes`, and repeats the results.
    """

    def __init__(self, tasks, routes=None):
        self.tasks = {
            key: given if isinstance(given, list) else [given] for key, given in tasks.items()
        }
        self.routes = routes or {}
        self.questions = []

    def __call__(self, body):
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        said = body["messages"][-1]["content"]
        if schema is None:
            return self._act(body["messages"])
        self.questions.append(said)
        if "prompt" not in schema["properties"]:
            return json.dumps({"calls": []})
        for kind, pattern in ASSIGNMENTS.items():
            if found := re.search(pattern, said):
                drafts = self.tasks.get(found[1] if kind == "one_step" else kind, [Task("")])
                return drafts[-1 if "It was rejected" in said else 0].as_draft(schema)
        raise AssertionError(f"unknown question: {said[-300:]}")

    def _act(self, messages):
        prompt = next(message["content"] for message in messages if message["role"] == "user")
        results = [message["content"] for message in messages if message["role"] == "tool"]
        folder = re.search(r"/\S*aitest-\w+", prompt)
        prompt = prompt.replace(folder[0], HERE) if folder else prompt
        task = next(
            task for drafts in self.tasks.values() for task in drafts[::-1] if task.prompt == prompt
        )
        calls = self.routes.get(prompt, task.calls)
        if len(results) == len(calls):
            return "\n".join(map(str, results or (task.answer if not task.calls else ["No idea."])))
        arguments = json.dumps(calls[len(results)].arguments).replace(
            HERE, folder[0] if folder else HERE
        )
        return Call(calls[len(results)].name, json.loads(arguments))
