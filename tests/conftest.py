"""Fixtures that every test of the Python package may use."""

import gc
import os
import re
import signal
import sys

import pytest

from pytest_aitest import MCPServer
from support import Suite
from support.paths import ROOT
from support.vendors.fixtures import serve as serve

pytest_plugins = ["pytester"]

# Whatever could send a request to a real provider, or change what a mode means.
AMBIENT = re.compile(
    r"(AITEST|ANTHROPIC|AWS|AZURE|DEEPSEEK|GEMINI|GOOGLE|GROQ|MISTRAL|OLLAMA|OPENAI|OPENROUTER"
    r"|TOGETHER|TOGETHERAI|VERTEXAI|XAI)_.*|CI|(?i:(ALL|HTTPS?)_PROXY)"
)


@pytest.fixture(autouse=True, scope="session")
def clean_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(AMBIENT.fullmatch, list(os.environ)):
            patch.delenv(name)
        yield


@pytest.fixture
def kv():
    """The built-in key-value server."""
    return MCPServer([sys.executable, "-m", "pytest_aitest.testing.mcp_server"], name="kv")


@pytest.fixture
def bank():
    """The built-in bank server."""
    return MCPServer([sys.executable, "-m", "pytest_aitest.testing.banking_mcp"], name="bank")


@pytest.fixture(scope="session")
def mcp1_bin():
    """The folder with `mcp-server-git` and `-time`, and a `python` with version 1 of the SDK."""
    return installed(ROOT / ".counterparts/mcp1/bin")


@pytest.fixture(scope="session")
def node_bin():
    """The folder with `mcp-server-everything`, `-filesystem` and `-memory`."""
    return installed(ROOT / "tests/counterparts/node_modules/.bin")


@pytest.fixture
def suite(pytester, monkeypatch):
    """A throwaway project, which pytest runs in a process of its own."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name in [name for name in os.environ if name.startswith("PYTEST_XDIST_")]:
        monkeypatch.delenv(name)
    return Suite(pytester)


def installed(folder):
    if not folder.is_dir():
        pytest.fail(f"{folder} is missing. scripts/test installs it.", pytrace=False)
    return folder


def pytest_collection_finish():
    """Each inner pytest run ends with full collections, which need not walk the SDKs' types."""
    gc.freeze()


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and the processes that tests interrupt would too."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
