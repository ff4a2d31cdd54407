"""Fixtures that start mocks, for a conftest.py or a test module to import."""

from contextlib import ExitStack

import pytest

from .light_chat import LightChat


@pytest.fixture
def serve():
    """`serve(mock)` starts a mock. Teardown stops it, and fails if it refused a request."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def openai(serve, monkeypatch):
    """The mock that any `openai/` model reaches, here and in an inner run."""
    mock = serve(LightChat())
    monkeypatch.setenv("OPENAI_BASE_URL", mock.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-the-test")
    return mock
