from ._conversation import Conversation
from ._errors import WeakCheckWarning
from ._expect import Expectation, expect
from ._faults import Fault
from ._gateway import Gateway
from ._judges import AssertionResult, Judge, LLMAssert
from ._native import __version__ as __version__
from ._optimizer import InstructionSuggestion, optimize_instruction
from ._runner import AgentRunner
from ._scoring import LLMScore, ScoreResult, ScoringDimension, assert_score
from ._tools.function import ToolError, tool
from ._trials import Trials
from .core import (
    Agent,
    AgentResult,
    AITestError,
    Assertion,
    ClarificationDetection,
    ClarificationLevel,
    ClarificationStats,
    CLIServer,
    ConfigError,
    EngineTimeoutError,
    ImageContent,
    JudgeError,
    MCPServer,
    Prompt,
    Provider,
    ProviderError,
    RateLimitError,
    ReplayError,
    ScriptError,
    ServerStartError,
    Skill,
    SkillError,
    SkillInfo,
    SkillMetadata,
    SubagentInvocation,
    ToolCall,
    ToolInfo,
    Turn,
    Wait,
    WaitStrategy,
    load_prompt,
    load_prompts,
    load_skill,
    load_system_prompts,
)
from .core._controls import Budget, Policy
from .core._host import Host
from .core._oauth import OAuth
from .core._records import Elicitation, HostInfo, Injection
from .core._script import Reply, Script, ScriptRequest, call
from .core._servers import ServerPrompt
from .core._user import User

__all__ = [
    "AITestError",
    "Agent",
    "AgentResult",
    "AgentRunner",
    "Assertion",
    "AssertionResult",
    "Budget",
    "CLIServer",
    "ClarificationDetection",
    "ClarificationLevel",
    "ClarificationStats",
    "ConfigError",
    "Conversation",
    "Elicitation",
    "EngineTimeoutError",
    "Expectation",
    "Fault",
    "Gateway",
    "Host",
    "HostInfo",
    "ImageContent",
    "Injection",
    "InstructionSuggestion",
    "Judge",
    "JudgeError",
    "LLMAssert",
    "LLMScore",
    "MCPServer",
    "OAuth",
    "Policy",
    "Prompt",
    "Provider",
    "ProviderError",
    "RateLimitError",
    "ReplayError",
    "Reply",
    "ScoreResult",
    "ScoringDimension",
    "Script",
    "ScriptError",
    "ScriptRequest",
    "ServerPrompt",
    "ServerStartError",
    "Skill",
    "SkillError",
    "SkillInfo",
    "SkillMetadata",
    "SubagentInvocation",
    "ToolCall",
    "ToolError",
    "ToolInfo",
    "Trials",
    "Turn",
    "User",
    "Wait",
    "WaitStrategy",
    "WeakCheckWarning",
    "assert_score",
    "call",
    "expect",
    "load_prompt",
    "load_prompts",
    "load_skill",
    "load_system_prompts",
    "optimize_instruction",
    "tool",
]
