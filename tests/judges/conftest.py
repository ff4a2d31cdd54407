import pytest

from pytest_aitest import Agent, Fault, Script, call
from support.vendors import LightChat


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


@pytest.fixture
def openai(serve, monkeypatch):
    """The mock that any `openai/` model reaches, here and in an inner run."""
    mock = serve(LightChat())
    monkeypatch.setenv("OPENAI_BASE_URL", mock.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "judge-key-0123456789")
    return mock
