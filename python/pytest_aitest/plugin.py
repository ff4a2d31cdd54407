"""The pytest plugin's entry point. The plugin itself is in `_plugin`."""

import sys as _sys
from importlib.machinery import PathFinder as _PathFinder
from typing import Any as _Any


class _PlainImports:
    """Keeps pytest from rewriting our assertions, as it does those of every installed plugin.

    Where it cannot cache the result, that would add a fifth to pytest's start-up.
    """

    @staticmethod
    def find_spec(name: str, path: _Any, target: object = None) -> _Any:
        return _PathFinder.find_spec(name, path) if name.startswith("pytest_aitest.") else None


_sys.meta_path.insert(0, _PlainImports)

from ._plugin import *  # noqa: E402, F403
