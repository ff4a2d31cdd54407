"""Failures of the harness. What goes wrong for the agent is in its result instead."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.result import AgentResult


class AITestError(Exception):
    """The base of aitest's errors. `result` is the run up to the error, if one had started."""

    result: AgentResult | None = None


class ConfigError(AITestError, ValueError):
    """A setting or an argument cannot be used."""


class ServerStartError(AITestError):
    """A server did not start, or did not become ready."""


class ProviderError(AITestError):
    """The provider refused the credentials, or does not know the model."""


class RateLimitError(AITestError):
    """The provider's quota is used up."""


class ScriptError(AITestError):
    """A script ran out of steps, or has no single route for the request."""


class ReplayError(AITestError):
    """A cassette is missing or unreadable, or the run no longer matches it."""


class JudgeError(AITestError):
    """A judge gave no usable verdict."""


class SkillError(AITestError):
    """A skill cannot be loaded."""


class EngineTimeoutError(AITestError):
    """For suites that name it. A run that times out has the stop reason `timeout` instead."""


class UnknownKeywordError(ConfigError, TypeError):
    """A misspelt keyword, which Python itself would call a `TypeError`."""


class UnknownSettingError(ConfigError, AttributeError):
    """An assignment that would do nothing."""


class MissingFileError(AITestError, FileNotFoundError):
    """A file that the test named is not there."""


class WeakCheckWarning(UserWarning):
    """A check may have passed without showing anything. `--aitest-strict` makes it a failure."""

    __module__ = "pytest_aitest"


# So that a traceback shows the name to catch, and not this module's.
for _error in (AITestError, *AITestError.__subclasses__()):
    if _error is not MissingFileError:
        _error.__module__ = "pytest_aitest"
