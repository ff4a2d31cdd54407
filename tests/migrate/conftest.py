import pytest

from support.migrate.workshop import Workshop, obey
from support.vendors import LightChat


@pytest.fixture
def workshop(tmp_path, serve):
    return Workshop(tmp_path, serve(LightChat(respond=obey)))
