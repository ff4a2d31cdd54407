"""The errors that aitest raises."""

from .._errors import (
    AITestError,
    ConfigError,
    EngineTimeoutError,
    JudgeError,
    ProviderError,
    RateLimitError,
    ReplayError,
    ScriptError,
    ServerStartError,
    SkillError,
)

__all__ = [
    "AITestError",
    "ConfigError",
    "EngineTimeoutError",
    "JudgeError",
    "ProviderError",
    "RateLimitError",
    "ReplayError",
    "ScriptError",
    "ServerStartError",
    "SkillError",
]
