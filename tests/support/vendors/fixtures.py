"""The `serve` fixture, for a conftest.py or a test module to import."""

from contextlib import ExitStack

import pytest


@pytest.fixture
def serve():
    """`serve(mock)` starts a mock. Teardown stops it, and fails if it refused a request."""
    with ExitStack() as stack:
        yield stack.enter_context
