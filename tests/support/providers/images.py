"""A tool that returns an image."""

from pytest_aitest import ImageContent

PIXELS = b"\x89PNG\r\n\x1a\nnot much of a picture"


def photo() -> ImageContent:
    """Takes a photo."""
    return ImageContent(PIXELS, "image/png")
