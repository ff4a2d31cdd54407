import os

import pytest

from support.paths import TESTS
from support.vendors import LightChat


@pytest.fixture
def suite(suite, monkeypatch):
    """A suite that can import these tests' helpers, and has a temporary folder of its own."""
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    (suite.path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(suite.path / "tmp"))
    return suite


@pytest.fixture
def model(serve, monkeypatch):
    """Answers for every `openai/` model, with "Hello" when nothing is queued."""
    mock = serve(LightChat(respond=lambda _: "Hello"))
    monkeypatch.setenv("OPENAI_BASE_URL", mock.base_url)
    return mock
