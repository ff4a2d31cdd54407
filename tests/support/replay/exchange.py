"""A test whose tools give one set of results when recorded, and another when replayed."""

import ast
import json
import re

import pytest

from pytest_aitest import ReplayError, tool
from support.vendors import Call


def last(body):
    return body["messages"][-1]["content"]


def last_json(body):
    return json.loads(last(body))


def pasted(message):
    """The options of the marker that a failure says to paste."""
    line = re.search(r"@(pytest\.mark\.aitest\(.*\))$", str(message), re.MULTILINE)
    assert line, message
    return {
        word.arg: ast.literal_eval(word.value) for word in ast.parse(line[1]).body[0].value.keywords
    }


class Exchange:
    """Each result is a value, or a function of the call's arguments."""

    TOOLS = ("create_order", "get_order", "update_order", "list_orders", "add_comment", "look")

    def __init__(self, project, model, agent):
        self.project, self.model, self.agent = project, model, agent
        self.prompt = "Go"

    def record(self, replies, results, **options):
        self.model.queue(*replies)
        return self.run("record", results, **options)

    def replay(self, results, **options):
        return self.run("replay", results, **options)

    def miss(self, results, **options):
        with pytest.raises(ReplayError) as caught:
            self.replay(results, **options)
        return str(caught.value)

    def looks_at(self, result, **options):
        """Records a run with one result."""
        return self.record([Call("look"), "Seen"], [result], **options)

    def run(self, mode, results, flags=(), **options):
        queue, runs = iter(results), []

        def answering(name):
            @tool(name=name)
            def answer(**arguments):
                result = next(queue)
                return result(**arguments) if callable(result) else result

            return answer

        @pytest.mark.aitest(**options)
        def test_it(aitest_run):
            clerk = self.agent(tools=[answering(name) for name in self.TOOLS])
            runs.append(aitest_run(clerk, self.prompt))

        self.project.run(mode, test_it, flags=flags)
        return runs[-1]
