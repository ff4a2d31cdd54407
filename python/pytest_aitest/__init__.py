"""Tests for AI agents and the tools they use: MCP servers, command lines and functions."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._native import __version__ as __version__
    from ._public import *  # noqa: F403
else:
    # Every pytest run imports this package, so nothing is loaded until a name is asked for.
    def __getattr__(name):
        if name == "__version__":
            return import_module("._native", __name__).__version__
        if name == "__all__" or not name.startswith("_"):
            public = import_module("._public", __name__)
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted(__getattr__("__all__"))
