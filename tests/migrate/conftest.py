import pytest

from vendors import LightChat

from .workshop import Workshop, obey


@pytest.fixture
def workshop(tmp_path, serve):
    return Workshop(tmp_path, serve(LightChat(respond=obey)))
