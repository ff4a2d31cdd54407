"""The names that `pytest_aitest` exports. `__init__.pyi` repeats them for type checkers."""

from importlib import import_module

_EXPORTS = {
    "._conversation": ["Conversation"],
    "._errors": ["WeakCheckWarning"],
    "._expect": ["Expectation", "expect"],
    "._faults": ["Fault"],
    "._gateway": ["Gateway"],
    "._judges": ["AssertionResult", "Judge", "LLMAssert"],
    "._optimizer": ["InstructionSuggestion", "optimize_instruction"],
    "._runner": ["AgentRunner"],
    "._scoring": ["LLMScore", "ScoreResult", "ScoringDimension", "assert_score"],
    "._tools.function": ["ToolError", "tool"],
    "._trials": ["Trials"],
    ".core": [
        "AITestError",
        "Agent",
        "AgentResult",
        "Assertion",
        "CLIServer",
        "ClarificationDetection",
        "ClarificationLevel",
        "ClarificationStats",
        "ConfigError",
        "EngineTimeoutError",
        "ImageContent",
        "JudgeError",
        "MCPServer",
        "Prompt",
        "Provider",
        "ProviderError",
        "RateLimitError",
        "ReplayError",
        "ScriptError",
        "ServerStartError",
        "Skill",
        "SkillError",
        "SkillInfo",
        "SkillMetadata",
        "SubagentInvocation",
        "ToolCall",
        "ToolInfo",
        "Turn",
        "Wait",
        "WaitStrategy",
        "load_prompt",
        "load_prompts",
        "load_skill",
        "load_system_prompts",
    ],
    ".core._controls": ["Budget", "Policy"],
    ".core._host": ["Host"],
    ".core._user": ["User"],
    ".core._oauth": ["OAuth"],
    ".core._records": ["Elicitation", "HostInfo", "Injection"],
    ".core._script": ["Reply", "Script", "ScriptRequest", "call"],
    ".core._servers": ["ServerPrompt"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}


def attribute(name: str) -> object:
    if name == "__all__":
        return sorted(_MODULE_OF)
    module = "._native" if name == "__version__" else _MODULE_OF.get(name)
    if module is None:
        raise AttributeError(f"module 'pytest_aitest' has no attribute {name!r}")
    return getattr(import_module(module, __package__), name)
