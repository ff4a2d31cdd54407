"""The pytest plugin.

Every pytest run loads it, so these modules import the rest of aitest only once a test needs it.
"""

import pytest

from . import (
    async_tests,
    fixtures,
    hookspecs,
    lifecycle,
    markers,
    options,
    plan,
    redaction,
    reporting,
    scopes,
    standby,
    termination,
    trials,
)
from .options import pytest_addoption, pytest_load_initial_conftests

__all__ = [
    "pytest_addhooks",
    "pytest_addoption",
    "pytest_configure",
    "pytest_load_initial_conftests",
]

_PER_TEST = ("async", "lifecycle", "termination", "trials", "reporter")


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_configure(config: pytest.Config) -> None:
    markers.declare(config)
    options.configure(config)
    config.stash[scopes.KEY] = scopes.ServerScopes()
    census = plan.Census()
    parts: dict[str, object] = {
        "async": async_tests,
        "fixtures": fixtures,
        "lifecycle": lifecycle,
        "markers": markers,
        "plan": plan.Planner(census),
        "redaction": redaction,
        "scopes": config.stash[scopes.KEY],
        "termination": termination.Termination(config),
        "trials": trials,
    }
    if options.is_experiment():
        from . import experiment

        parts["experiment"] = experiment
    if config.option.aitest_prune:
        parts["census"] = census
    if hasattr(config, "workerinput"):
        from .distributed import Worker

        parts["worker"] = Worker()
    else:
        parts["reporter"] = config.stash[reporting.KEY] = reporting.Reporter(config)
        if config.getoption("dist", "no") != "no":
            from .distributed import Controller

            parts["controller"] = Controller(config)
    parts["standby"] = standby.Standby([parts[name] for name in _PER_TEST if name in parts])
    for name, part in parts.items():
        config.pluginmanager.register(part, f"aitest-{name}")
