"""The fixtures. Those that hold no state are of session scope, so that any fixture can use them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._engine import active
from . import options, running

if TYPE_CHECKING:
    from .._judges import AssertionResult, Judge, LLMAssert
    from .._runner import AgentRunner
    from .._scoring import LLMScore
    from ..core import Agent, Provider, Skill

__tracebackhide__ = True


def _test_of(request: pytest.FixtureRequest) -> running.RunningTest:
    if running.KEY not in request.node.stash:
        active.current_test()
    test: running.RunningTest = request.node.stash[running.KEY]
    return test


@pytest.fixture
def aitest_run(request: pytest.FixtureRequest) -> AgentRunner:
    """Runs an agent: `aitest_run(agent, prompt)`. In an async test, await it."""
    from .._runner import AgentRunner

    return AgentRunner(_test_of(request))


@pytest.fixture
def aitest_workspace(request: pytest.FixtureRequest) -> Path:
    """This test's folder, which its servers know as `${AITEST_WORKSPACE}`."""
    return _test_of(request).lab().workspace()


@pytest.fixture(scope="session")
def judge() -> Judge:
    """The suite's judge: `judge(result_or_text, criterion)` and `judge.score(...)`."""
    from .._judges import Judge

    return Judge()


@pytest.fixture(scope="session")
def llm_assert() -> LLMAssert:
    """Has a model check a text: `assert llm_assert(content, criterion)`."""
    from .._judges import LLMAssert

    return LLMAssert()


@pytest.fixture(scope="session")
def llm_assert_image() -> Callable[..., AssertionResult]:
    """Has a model check an image: `assert llm_assert_image(image, criterion)`."""
    from .._judges import assert_image

    return assert_image


@pytest.fixture(scope="session")
def llm_score() -> LLMScore:
    """Has a model score a text: `llm_score(content, rubric)`."""
    from .._scoring import LLMScore

    return LLMScore()


@pytest.fixture(scope="session")
def provider_factory(pytestconfig: pytest.Config) -> Callable[..., Provider]:
    """Makes a `Provider`, whose model defaults to `--aitest-model`."""
    from ..core import Provider

    def make(model: str | None = None, **fields: Any) -> Provider:
        return Provider(model or pytestconfig.stash[options.SETTINGS].get("model"), **fields)

    return make


@pytest.fixture(scope="session")
def agent_factory(provider_factory: Callable[..., Provider]) -> Callable[..., Agent]:
    """Makes an `Agent` from a provider or a `model`, which defaults to `--aitest-model`."""
    from ..core import Agent, ConfigError

    def make(provider: Any = None, *, model: str | None = None, **fields: Any) -> Agent:
        if provider is not None and model is not None:
            raise ConfigError("agent_factory takes a provider or a model, not both.")
        return Agent(provider or provider_factory(model), **fields)

    return make


@pytest.fixture(scope="session")
def skill_factory() -> Callable[..., Skill]:
    """Loads a `Skill` from its path."""
    from ..core import load_skill

    return load_skill
