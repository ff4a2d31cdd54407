"""These tests need the real model that scripts/local-model serves."""

import json
import os
import urllib.request
from urllib.parse import urlsplit

import pytest

from pytest_aitest import Provider

# Read on import, before the suite clears every provider's variables.
HOST = os.environ.get("OLLAMA_HOST", "127.0.0.1:11434")


@pytest.fixture(scope="session")
def ollama_url():
    """The address of an Ollama on this machine that has the model `smol`."""
    url = (HOST if "://" in HOST else f"http://{HOST}").rstrip("/")
    if urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        pytest.fail(f"OLLAMA_HOST is {HOST}, but tests talk to loopback only.", pytrace=False)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{url}/api/tags", timeout=60) as answer:
            names = [model["name"] for model in json.load(answer)["models"]]
    except OSError as error:
        pytest.fail(f"No Ollama at {url} ({error}). Run scripts/local-model.", pytrace=False)
    if "smol:latest" not in names:
        pytest.fail(f"{url} has no model smol. Run scripts/local-model.", pytrace=False)
    return url


@pytest.fixture
def smol(ollama_url):
    """The local model, through the Chat format."""
    return Provider("ollama/smol", temperature=0, max_tokens=200, api_base=ollama_url)
