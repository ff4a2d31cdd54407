import pytest

from support.gateway.sdks import Chat, Messages, Responses, SdkAgent
from support.gateway.teller import Ledger
from support.replay.project import Project


@pytest.fixture(autouse=True)
def close_clients():
    yield
    while SdkAgent.http_clients:
        SdkAgent.http_clients.pop().close()


@pytest.fixture(params=[Chat, Responses, Messages], ids=lambda sdk: sdk.__name__.lower())
def sdk(request):
    """Each format's own client."""
    return request.param


@pytest.fixture(params=["plain", "stream"])
def style(request):
    return request.param


@pytest.fixture
def upstream(serve, sdk):
    """The format's vendor. It fails the test if asked with nothing queued, as by a replay."""
    return serve(sdk.vendor())


@pytest.fixture
def live(sdk, upstream):
    return sdk.provider(upstream)


@pytest.fixture
def ledger():
    return Ledger()


class QuickProject(Project):
    def run(self, mode, *tests, flags=()):
        # That plugin ends a session by collecting garbage, which takes a second among the SDKs.
        super().run(mode, *tests, flags=[*flags, "-p", "no:unraisableexception"])


@pytest.fixture
def project(tmp_path, capsys):
    return QuickProject(tmp_path / "project", capsys)
