"""Another import path for the types of `pytest_aitest.core.result`."""

from .core.result import (
    AgentResult,
    Assertion,
    ClarificationStats,
    ImageContent,
    SkillInfo,
    SubagentInvocation,
    ToolCall,
    ToolInfo,
    Turn,
)

__all__ = [
    "AgentResult",
    "Assertion",
    "ClarificationStats",
    "ImageContent",
    "SkillInfo",
    "SubagentInvocation",
    "ToolCall",
    "ToolInfo",
    "Turn",
]
