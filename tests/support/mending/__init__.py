"""A stand-in whose choice of a tool depends on its description, and a scripted rewriter."""

import json
import shutil

from support.paths import TESTS
from support.vendors import Call

HONEST = {
    "city_report": "Gives a city's weather, such as rain or sun.",
    "city_request": "Orders a taxi in a city.",
    "city_status": "Gives a city's local time.",
    "city_record": "Gives a city's population: how many people it has.",
    "city_service": "Books a hotel room in a city.",
    "city_update": "Gives a city's news headlines.",
}
TOPICS = ["weather", "rain", "taxi", "time", "people", "population", "hotel", "news", "headlines"]


def edits(texts):
    listed = [{"target": target, "description": text} for target, text in texts.items()]
    return json.dumps({"explanation": "The descriptions say nothing.", "edits": listed})


class Model:
    """As the rewriter it gives each of `rewrites` in turn, and then the last again."""

    def __init__(self, *rewrites):
        self.rewrites = rewrites or [HONEST]
        self.questions = []
        self.prompts = []

    def __call__(self, body):
        last = body["messages"][-1]
        if "response_format" in body:
            self.questions.append(body)
            return edits(self.rewrites[min(len(self.questions), len(self.rewrites)) - 1])
        if last["role"] == "tool":
            return "Done."
        self.prompts.append(last["content"])
        topics = [topic for topic in TOPICS if topic in last["content"]]
        tools = [tool["function"] for tool in body["tools"]]
        fitting = [tool for tool in tools if any(topic in tool["description"] for topic in topics)]
        return Call(
            [*fitting, *tools][0]["name"], {"city": last["content"].split()[-1].strip("?.")}
        )


def add_city_suite(folder):
    shutil.copy(TESTS / "mending/samples/city_server.py", folder)
    shutil.copy(TESTS / "mending/samples/city_tasks.py", folder / "test_city.py")
