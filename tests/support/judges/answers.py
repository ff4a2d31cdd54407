"""What a scripted judge says, and what it was asked."""

import json
import re


def verdict(passed, reasoning="It is plain to see."):
    return json.dumps({"reasoning": reasoning, "passed": passed})


def scores(**given):
    return json.dumps({"reasoning": "Right, but wordy.", "scores": given})


YES = verdict(True)
NO = verdict(False)


def question(script):
    """The first message that the script was sent."""
    return script.requests[0].messages[0].content


def data_in(text):
    """The parts of a question that are marked as data."""
    return [body for _, body in re.findall(r"(?s)<(data_*)>\n(.*?)\n</\1>", text)]
