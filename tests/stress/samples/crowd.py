"""More of everything than the reports show."""

import pytest

from pytest_aitest import Agent, ImageContent, Reply, Script, call


def photograph(shade: int) -> ImageContent:
    return ImageContent(bytes([shade]), "image/png")


def tick() -> None: ...


@pytest.mark.parametrize("number", range(31))
def test_agents(aitest_run, number):
    reply = Reply("ok", usage={"prompt": 10 + number, "completion": 1})
    assert aitest_run(Agent(Script([reply]), name=f"agent {number}"), "Go")
    pytest.fail("é" * 3000)


def test_long_text(aitest_run):
    assert aitest_run(Agent(Script(["x" * 20_001])), "Go")


def test_bulky_text(aitest_run):
    # Each takes six bytes in JSON, which fills the page with the fewest tests.
    assert aitest_run(Agent(Script(["\x01" * 20_000])), "Go")


def test_many_calls(aitest_run):
    assert aitest_run(Agent(Script([[call("tick")] * 100, "ok"]), tools=[tick]), "Go")


def test_images(aitest_run):
    shots = [call("photograph", shade=1), call("photograph", shade=2)]
    assert aitest_run(Agent(Script([shots, "ok"]), tools=[photograph]), "Go")
