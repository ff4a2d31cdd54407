import socket

import pytest

from pytest_aitest import Host
from support.hosts import HOSTS
from support.hosts.models import ROUTES
from support.replay.project import Project


@pytest.fixture(autouse=True, scope="session")
def only_loopback():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            # This only looks up a route, to an address kept for examples. It sends nothing.
            probe.connect(("192.0.2.1", 9))
        except OSError:
            return
    pytest.exit("These tests start coding agents. Run them with scripts/hosts.", 1)


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param


@pytest.fixture(params=[*HOSTS, "gpt-5.5", "unheard-of"])
def any_mode(request):
    """Each host, and Codex with the models for which it offers tools in other ways."""
    is_host = request.param in HOSTS
    return Host(request.param) if is_host else Host("codex", args=["--model", request.param])


@pytest.fixture(params=ROUTES)
def route(request):
    return ROUTES[request.param]


@pytest.fixture
def project(tmp_path, capsys):
    return Project(tmp_path / "project", capsys)
