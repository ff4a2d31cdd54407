"""The pytest plugin. Nothing in this package is for users to import.

Every pytest run loads it, so these modules import the rest of aitest only once a test needs it.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest


class _PlainImports:
    """Keeps pytest from rewriting our assertions, as it does those of every installed plugin.

    Where it cannot cache the result, that would add a fifth to pytest's start-up.
    """

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_aitest.") else None


sys.meta_path.insert(0, _PlainImports)

from . import (  # noqa: E402
    async_tests,
    fixtures,
    hookspecs,
    lifecycle,
    markers,
    options,
    plan,
    reporting,
    scopes,
    trials,
)
from .options import pytest_addoption, pytest_load_initial_conftests  # noqa: E402

__all__ = [
    "pytest_addhooks",
    "pytest_addoption",
    "pytest_configure",
    "pytest_load_initial_conftests",
]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_configure(config: pytest.Config) -> None:
    markers.declare(config)
    options.configure(config)
    config.stash[scopes.KEY] = scopes.ServerScopes()
    parts: dict[str, object] = {
        "async": async_tests,
        "fixtures": fixtures,
        "lifecycle": lifecycle,
        "markers": markers,
        "plan": plan.Planner(),
        "scopes": config.stash[scopes.KEY],
        "trials": trials,
    }
    if hasattr(config, "workerinput"):
        from .distributed import Worker

        parts["worker"] = Worker()
    else:
        parts["reporter"] = config.stash[reporting.KEY] = reporting.Reporter(config)
        if config.getoption("dist", "no") != "no":
            from .distributed import Controller

            parts["controller"] = Controller(config)
    for name, part in parts.items():
        config.pluginmanager.register(part, f"aitest-{name}")
