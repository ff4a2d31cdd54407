import os
import sys
from pathlib import Path

import pytest

from support.manual.model import respond
from support.vendors.model import API_KEY
from support.vendors.openai_service import OpenAIService


@pytest.fixture(autouse=True)
def activated(monkeypatch):
    """The manual's reader has `python`, `pytest` and `aitest` on PATH."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def openai(serve, monkeypatch):
    """The mock that an `openai/` model reaches in an inner run."""
    mock = serve(OpenAIService(respond=respond))
    monkeypatch.setenv("OPENAI_BASE_URL", mock.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    return mock
