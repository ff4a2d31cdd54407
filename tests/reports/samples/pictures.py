"""Several tests whose tool gives the same image."""

import pytest

from pytest_aitest import Agent, ImageContent, Script, call

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4


def photograph() -> ImageContent:
    """Takes a picture."""
    return ImageContent(PICTURE, "image/png")


@pytest.mark.parametrize("number", range(3))
def test_photographs(aitest_run, number):
    assert aitest_run(Agent(Script([call("photograph"), "Done."]), tools=[photograph]), "Go")
