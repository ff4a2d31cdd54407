import itertools

import pytest

from support.mcp_servers.harness import Player, StdioPuppet
from support.mcp_servers.http_puppet import HttpPuppet


@pytest.fixture
def play(aitest_run):
    return Player(aitest_run)


@pytest.fixture
def puppet(tmp_path):
    """`puppet(**behaviour)` prepares a misbehaving server on stdio."""
    numbers = itertools.count(1)
    return lambda **behaviour: StdioPuppet(tmp_path / f"puppet{next(numbers)}", **behaviour)


@pytest.fixture
def remote(serve):
    """`remote(style, **behaviour)` starts a misbehaving server on HTTP."""
    return lambda *args, **behaviour: serve(HttpPuppet(*args, **behaviour))


@pytest.fixture(params=["stdio", "json", "stream", "sse"])
def any_puppet(request, puppet, remote):
    """A puppet on each way that a reply can travel."""
    if request.param == "stdio":
        return puppet
    return lambda **behaviour: remote(request.param, **behaviour)
