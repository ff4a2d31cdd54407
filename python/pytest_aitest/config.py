"""Another import path for the types of `pytest_aitest.core.agent`."""

from .core.agent import (
    Agent,
    ClarificationDetection,
    ClarificationLevel,
    CLIServer,
    MCPServer,
    Provider,
    Wait,
    WaitStrategy,
)

__all__ = [
    "Agent",
    "CLIServer",
    "ClarificationDetection",
    "ClarificationLevel",
    "MCPServer",
    "Provider",
    "Wait",
    "WaitStrategy",
]
