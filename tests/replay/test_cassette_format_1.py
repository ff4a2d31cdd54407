"""Every later version must replay format_1.json and format_2/every_part.

aitest wrote those, from the mock model, in the second test below. Never edit them or record them
again: if they fail to replay, so do the cassettes that users have committed.
"""

import json
import re
import shutil
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_aitest import Agent, CLIServer, Fault, Judge, MCPServer, Policy, expect
from support.replay.cassettes import fields
from support.vendors import Call, Reply, Usage

KEPT = Path(__file__).with_name("format_1.json")
FORMAT_2 = Path(__file__).with_name("format_2") / "every_part"
DESK = [sys.executable, Path(__file__).with_name("desk.py")]


def last(body):
    return body["messages"][-1]["content"]


REPLIES = [
    Reply(
        "Let me look.",
        [Call(f"far_{name}") for name in ["photo", "memo", "count", "shred", "unlock"]],
        usage=Usage(input=100, output=20, cache_read=30, cache_write=40, reasoning=5),
    ),
    [Call("drawer"), Call("near_photo"), Call("refuse"), Call("near_count", '{"note": ')],
    "The desk is tidy.",
    Reply("You are wel", finish="length"),
    Call("issue", {"path": "ticket.txt"}),
    lambda body: Call("file", {"words": f"{last(body)} {body['messages'][0]['content']}"}),
    Call("helper", {"task": "Check it"}),
    Call("issue", {"path": "copy.txt"}),
    "It could not be checked.",
    "Filed.",
    '{"reasoning": "It says so.", "passed": true}',
    Reply("I will not.", finish="refused"),
]


@pytest.fixture
def every_part(provider, monkeypatch):
    """A test that needs each field of the format."""
    monkeypatch.setenv("DESK_API_TOKEN", token := uuid.uuid4().hex)
    provider = replace(provider, temperature=0, max_tokens=500, extra_body={"seed": 1})
    filed = []

    def issue(path: str) -> str:
        """Issue a ticket."""
        return f"T-{uuid.uuid4().hex}"

    def file(words: str) -> str:
        """File some words."""
        filed.append(words)
        return "filed"

    near = MCPServer(DESK, name="near", allowed_tools=["photo", "memo", "count", "shred", "unlock"])
    far = MCPServer(DESK, name="far", replay="recorded")
    shell = CLIServer("shell", tools={"refuse": "sh -c 'echo no; exit 3'"}, replay="recorded")
    tidier = Agent(provider, "tidier", servers=[near, far, shell], system_prompt="Keep order.")
    helper = Agent(provider, "helper", tools=[issue])
    clerk = Agent(
        provider, "clerk", tools=[issue, file], subagents=[helper], policy=Policy(["file"])
    )

    @pytest.mark.aitest(volatile=[r"T-\w+"])
    def test_it(aitest_run, aitest_workspace, tmp_path):
        chat = aitest_run.conversation(tidier)
        tidied = chat.turn("Tidy desk {{randomValue type='NUMERIC'}}", variables={})
        photo, memo, count, shred, _, drawer, live_photo, refuse, broken = tidied.all_tool_calls
        assert photo.image_content == live_photo.image_content
        assert photo.image_content.startswith(b"\x89PNG")
        assert re.search(r"(?s)Grüße 🙂.*memo://2", memo.result)
        assert (count.value, drawer.result) == ({"pens": 3}, "A stapler")
        assert (shred.error_code, broken.error_code) == ("tool_error", "invalid_arguments")
        assert json.loads(refuse.result)["exit_code"] == 3
        assert tidied.token_usage == {"prompt": 190, "completion": 30}
        assert (tidied.token_usage.cached_tokens, tidied.token_usage.reasoning_tokens) == (30, 5)
        assert tidied.cost_usd > 0
        assert chat.turn("Thanks").stop_reason == "truncated"

        words = f"{tmp_path} {aitest_workspace} {token}"
        paused = aitest_run(clerk, words)
        done = aitest_run.resume(paused, approve=True, faults=[Fault.timeout("issue")])
        assert filed == [f"{paused.all_tool_calls[0].result} {words}"]
        expect(done).succeeded().agent_path("clerk", "helper").response_contains("Filed.")
        assert Judge(provider)(done.final_response, "It says that it filed")
        unpriced = replace(helper, provider=replace(provider, model="openai/unpriced"))
        refused = aitest_run(unpriced, "Forge one")
        assert (refused.stop_reason, refused.cost_known) == ("refused", False)

    return test_it


def test_a_cassette_of_format_1_replays(project, every_part):
    folder = project.path / "cassettes/test_it"
    folder.mkdir(parents=True)
    shutil.copy(KEPT, folder / "test_it-fd1485dc.json")

    project.run("replay", every_part)

    assert "5 runs (5 replayed)" in project.output


def test_the_format_changes_only_with_its_version(project, model, every_part):
    model.queue(*REPLIES)

    project.run("record", every_part)

    [kept] = FORMAT_2.glob("*.json")
    assert fields(project.recorded) == fields(json.loads(kept.read_text(encoding="utf-8")))
    assert tool_fields(project.tool_lists) == tool_fields(FORMAT_2.glob("tools/*"))


def tool_fields(lists):
    return set().union(*(fields(json.loads(path.read_text(encoding="utf-8"))) for path in lists))


def test_a_cassette_of_format_2_replays(project, every_part):
    shutil.copytree(FORMAT_2, project.path / "cassettes/test_it")

    project.run("replay", every_part)

    assert "5 runs (5 replayed)" in project.output
