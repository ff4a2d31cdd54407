"""Tests for AI agents and the tools they use: MCP servers, command lines and functions."""


# Every pytest run imports this package, so a module is loaded only when a name of it is asked for.
def __getattr__(name: str) -> object:
    from ._public import attribute

    return attribute(name)


def __dir__() -> object:
    return __getattr__("__all__")
