"""Given --aitest-model, the examples ask that model and not their scripts."""

import shutil
from pathlib import Path

import pytest

from support.vendors import Call, LightChat

EXAMPLES = Path(__file__).parents[2] / "examples"
ERRAND = {"path": "todo.txt", "content": "Buy stamps"}


@pytest.mark.parametrize(
    ("example", "test", "step"),
    [
        ("coding_agent", "history", Call("git_log", {"count": 2})),
        ("file_agent", "one_file", Call("write_file", ERRAND)),
    ],
)
def test_an_example_goes_live(suite, serve, monkeypatch, example, test, step):
    model = serve(LightChat(step, "Add shapes.py"))
    monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-the-test")
    shutil.copytree(EXAMPLES / example, suite.path / example)

    suite.run(example, "-k", test, "--aitest-model=openai/gpt-5-mini").assert_outcomes(passed=1)

    assert [request.body["model"] for request in model.requests] == ["gpt-5-mini"] * 2
