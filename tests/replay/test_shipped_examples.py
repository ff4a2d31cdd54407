"""The bank and key-value examples do what their README says."""

import shutil
from pathlib import Path

import pytest

from support.vendors import Call, LightChat

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def examples(suite, model, monkeypatch):
    shutil.copytree(EXAMPLES, suite.path / "examples")
    monkeypatch.setenv("OLLAMA_HOST", model.url)
    return suite


def test_they_replay_with_no_model(examples, model):
    ran = examples.run("examples/bank", "examples/kv")

    ran.assert_outcomes(passed=7)
    ran.stdout.fnmatch_lines(["8 runs (4 replayed, 4 scripted)*"])
    assert "unused" not in ran.stdout.str()
    assert model.requests == []


def test_they_go_live_on_the_model_that_is_named(examples, serve, monkeypatch):
    hosted = serve(LightChat(Call("calculate", {"expression": "17*23"}), "391"))
    monkeypatch.setenv("OPENAI_BASE_URL", hosted.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-the-mock")

    ran = examples.run("examples/kv", "-k", "arithmetic", "--aitest-model=openai/gpt-5-mini")

    ran.assert_outcomes(passed=1)
    assert [request.body["model"] for request in hosted.requests] == ["gpt-5-mini"] * 2
    assert "temperature" not in hosted.requests[0].body
