"""Modules that are slow to load, and that are imported when an attribute is first read."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["asyncio", "native"]

if TYPE_CHECKING:
    import asyncio

    from .. import _native as native
else:

    class _LazyModule:
        def __init__(self, name):
            self._name = name

        def __getattr__(self, name):
            # Tools that inspect a module's globals probe for special names.
            if name.startswith("__"):
                raise AttributeError(name)
            value = vars(self)[name] = getattr(importlib.import_module(self._name), name)
            return value

    # A blocking run with no async callback needs no event loop.
    asyncio = _LazyModule("asyncio")
    # Describing an agent must not load the engine; only using one does.
    native = _LazyModule("pytest_aitest._native")
