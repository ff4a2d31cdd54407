"""Markup, control codes and broken values, in every place where a report shows text."""

import os

import pytest

from pytest_aitest import Agent, Script, call, expect, tool

MARKUP = (
    "<img src=x> [link](http://127.0.0.1/a) ![pic](http://127.0.0.1/b) @octocat **bold** a|b `` "
    "</details> ]]> &amp;\n```\n# heading\n````\n~~~\n| x | y |\r<!-- open"
)
CONTROLS = "\x1b[2J\x1b]0;title\x07\x9b31m\x08\u202e"
BROKEN = "half \ud83d emoji"


def noisy(text: str) -> str:
    raise RuntimeError(text)


def odd() -> dict:
    """Returns what JSON has no form for."""
    return {"nan": float("nan"), "infinite": float("inf"), "bytes": b"\xff\x00", "text": BROKEN}


@pytest.mark.parametrize("text", [MARKUP, CONTROLS], ids=["<b>a|b`c</b>", "controls"])
def test_text(aitest_run, text):
    """<script>alert(1)</script> **doc**"""
    tools = [tool(description=text)(noisy), odd]
    script = Script([call("noisy", text=text), call(text), text])
    result = aitest_run(Agent(script, tools=tools, name=text, system_prompt=text), text)
    assert not result, text


def test_explained(aitest_run):
    agent = Agent(Script([call(MARKUP + CONTROLS), "Done."]), tools=[odd], name="plain")
    expect(aitest_run(agent, "Go")).called("odd")


def test_values(aitest_run):
    result = aitest_run(Agent(Script([call("odd"), BROKEN]), tools=[odd], name="plain"), BROKEN)
    assert not result, BROKEN + "\x00"


@pytest.mark.skipif("PYTEST_XDIST_WORKER" not in os.environ, reason="needs a worker to lose")
def test_worker_dies(aitest_run):
    assert aitest_run(Agent(Script(["Done."]), name="plain"), "Go")
    os._exit(9)
