"""Tests whose model comes from the command line."""

import pytest

from pytest_aitest import Agent, Provider


@pytest.mark.parametrize("city", ["Ghent", "Lyon"])
def test_trip(aitest_run, city):
    assert aitest_run(Agent(Provider()), city)
