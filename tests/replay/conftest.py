import itertools
from dataclasses import replace

import pytest

from pytest_aitest import Agent, Provider
from support.mcp_servers.harness import StdioPuppet
from support.replay.exchange import Exchange
from support.replay.project import Project
from support.vendors import LightChat


@pytest.fixture
def project(tmp_path, capsys):
    return Project(tmp_path / "project", capsys)


@pytest.fixture
def model(serve):
    """It fails the test if it is asked with nothing queued, so no replay can reach it unnoticed."""
    return serve(LightChat())


@pytest.fixture
def provider(model):
    return Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="key-for-the-mock")


@pytest.fixture
def agent(provider):
    """Makes an agent on the mock model."""
    return lambda **fields: Agent(replace(provider), **fields)


@pytest.fixture
def exchange(project, model, agent):
    return Exchange(project, model, agent)


@pytest.fixture
def puppet(tmp_path):
    """Makes an MCP server that behaves as it is told. `options` are those of `MCPServer`."""
    serial = itertools.count()

    def make(options=None, **behaviour):
        return StdioPuppet(tmp_path / f"puppet{next(serial)}", **behaviour).server(**options or {})

    return make
