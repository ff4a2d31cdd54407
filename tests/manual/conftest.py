import os
import shlex
import sys
from pathlib import Path

import pytest

from support.manual.model import respond
from support.vendors.model import API_KEY
from support.vendors.openai_service import OpenAIService

HERE = Path(__file__).parent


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


@pytest.fixture
def programs(node_bin, tmp_path, monkeypatch):
    """Puts those that the examples name on PATH."""
    scripts = {
        # `npx -y PACKAGE` starts the installed counterpart, and downloads nothing.
        "npx": f'name=${{2##*/}}; shift 2; exec {shlex.quote(str(node_bin))}/"mcp-$name" "$@"',
        "my-coding-agent": f'exec python {shlex.quote(str(HERE / "coding_agent.py"))} "$@"',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
