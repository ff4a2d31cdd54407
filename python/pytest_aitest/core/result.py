"""What a run did, and its parts."""

from ._records import (
    Assertion,
    ClarificationStats,
    ImageContent,
    SkillInfo,
    ToolCall,
    ToolInfo,
    Turn,
)
from ._result import AgentResult, SubagentInvocation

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
