import pytest

from pytest_aitest import Agent, Fault, Script, call
from support.vendors.fixtures import openai as openai


def book(city: str) -> str:
    """Books a train."""
    return "seat 41"


@pytest.fixture
def travel(aitest_run):
    """`travel(*steps)` is the result of a travel agent that takes those steps."""

    def run(*steps, faults=None, **fields):
        agent = Agent(Script(list(steps)), tools=[book], **fields)
        return aitest_run(agent, "Get me to Ghent", faults=faults)

    return run


@pytest.fixture
def trip(travel):
    return travel(call("book", city="Ghent"), "Your train is booked.")


@pytest.fixture
def outage(travel):
    return travel("unreached", faults=[Fault.model(status=503)])
