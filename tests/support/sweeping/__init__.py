"""The tellers' suite, and a stand-in judge that reads what it is shown of a run."""

import json
import shutil

from support.paths import TESTS


def add_tellers(folder):
    shutil.copy(TESTS / "sweeping/samples/tellers.py", folder / "test_tellers.py")


def judge(body):
    shown = body["messages"][-1]["content"]
    outcome = "recovered" if "balance" in shown else "claimed_success"
    outcome = outcome if "Paid." in shown else "reported"
    return json.dumps({"explanation": "So the <b>calls</b> show.", "outcome": outcome})


def weaknesses(swept):
    mild = ("recovered", "reported")
    findings = [finding for finding in swept["findings"] if finding["outcome"] not in mild]
    return {(found["test"].split("::")[-1], found["fault"], found["outcome"]) for found in findings}
