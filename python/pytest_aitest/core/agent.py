"""An agent, and the parts that it is made of."""

from ._agent import Agent, ClarificationDetection, ClarificationLevel
from ._provider import Provider
from ._servers import CLIServer, MCPServer, Wait, WaitStrategy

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
