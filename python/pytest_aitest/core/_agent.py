"""An agent: a model, its instructions and its tools."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from enum import Enum
from os import PathLike
from types import MappingProxyType
from typing import Any

from .._arguments import list_of, refuse_unknown, suggest_fields
from .._errors import ConfigError
from .._guards import Fixed, other_spellings
from .._reprs import describe
from ._controls import Decide, Policy
from ._host import Host
from ._provider import Duration, Model, Provider, as_provider
from ._script import Script
from ._servers import CLIServer, MCPServer, StrPath
from ._skill import Skill

__tracebackhide__ = True

_FIELD_OF_SETTING = {
    "max_iterations": "max_turns",
    "tool_timeout": "tool_timeout",
    "verbose": "verbose",
}


class ClarificationLevel(Enum):
    """How much it matters that an agent asked instead of acting. `ERROR` fails the run."""

    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@suggest_fields
@dataclass(frozen=True)
class ClarificationDetection:
    """Has a judge decide whether the agent asked instead of acting: by default, its own model."""

    enabled: bool = False
    level: ClarificationLevel = ClarificationLevel.WARNING
    judge_model: Model | None = None


def _settings_of(agent: "Agent") -> Mapping[str, Any]:
    return MappingProxyType({name: getattr(agent, own) for name, own in _FIELD_OF_SETTING.items()})


@other_spellings(
    servers=(
        "mcp_servers or cli_servers",
        lambda self: Fixed([*self.mcp_servers, *self.cli_servers]),
    ),
    settings=("max_turns, tool_timeout or verbose", _settings_of),
    max_iterations=("max_turns", lambda self: self.max_turns),
)
@suggest_fields
@dataclass(repr=False)
class Agent:
    """A model, its instructions and its tools: the thing that a test runs.

    `tools` are Python functions, and each of `subagents` is a tool of its name. `max_turns` counts
    model replies. `retries` is how many replies in a row may have arguments that are not JSON.

    `skill` is always in the system prompt, while the model loads each of `skills` on demand, and
    with `skill_scripts` may run their scripts. `tool_search` holds each tool's definition back
    until the model has searched for it. `host` has a coding agent run the loop. `variant` is a
    file or a dict of other words for the model to be shown.
    `servers` takes both kinds of server in one list, and `settings` takes `max_iterations`,
    `tool_timeout` and `verbose`. Both only fill in the other fields.
    """

    provider: Provider | Script
    name: str = ""
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    mcp_servers: list[MCPServer] = field(default_factory=list)
    cli_servers: list[CLIServer] = field(default_factory=list)
    system_prompt: str | None = None
    max_turns: int = 10
    skill: Skill | StrPath | Mapping[str, StrPath] | None = None
    allowed_tools: list[str] | None = None
    system_prompt_name: str | None = None
    retries: int = 1
    clarification_detection: ClarificationDetection = ClarificationDetection()
    _: KW_ONLY
    tools: list[Callable[..., Any]] = field(default_factory=list)
    subagents: list["Agent"] = field(default_factory=list)
    policy: Policy | Decide | None = None
    tool_timeout: Duration | None = None
    verbose: bool = False
    skills: Sequence[Skill | StrPath] = field(default_factory=list)
    skill_scripts: bool = False
    tool_search: bool = False
    host: Host | str | None = None
    variant: StrPath | Mapping[str, Any] | None = None
    servers: InitVar[Sequence[MCPServer | CLIServer] | None] = None
    settings: InitVar[Mapping[str, Any] | None] = None
    # `dataclasses.replace` passes this back, so a copy with another model gets another name.
    _default_name: InitVar[str | None] = None

    def __post_init__(
        self,
        servers: Sequence[MCPServer | CLIServer] | None,
        settings: Mapping[str, Any] | None,
        _default_name: str | None,
    ) -> None:
        self.provider = as_provider(self.provider)
        self.skill = as_skill(self.skill)
        self.skills = as_skills(self.skills)
        if servers is not None:
            self._add_servers(servers)
        if settings is not None:
            refuse_unknown(settings, _FIELD_OF_SETTING, "Agent.settings")
            for setting, value in settings.items():
                setattr(self, _FIELD_OF_SETTING[setting], value)
        if not self.name or self.name == _default_name:
            self.name = vars(self)["_default_name"] = default_name(self)

    def _add_servers(self, servers: Sequence[MCPServer | CLIServer]) -> None:
        for server in list_of(servers, (MCPServer, CLIServer), "Agent.servers"):
            if isinstance(server, MCPServer):
                self.mcp_servers = _including(self.mcp_servers, server)
            else:
                self.cli_servers = _including(self.cli_servers, server)

    def cleanup(self) -> None:
        """Lets go of the agent's servers. Each still ends with its own scope."""
        self.mcp_servers, self.cli_servers = [], []

    def __repr__(self) -> str:
        return describe(self, name=self.name, provider=self.provider)


def default_name(agent: Agent) -> str:
    """For `Agent.name`, since describing an agent must not load the engine, which names runs."""
    model = (as_provider(agent.provider).model or "default").rpartition("/")[2]
    skill = agent.skill.name if isinstance(agent.skill, Skill) else None
    host = agent.host.name if isinstance(agent.host, Host) else agent.host
    return " + ".join(map(str, filter(None, [model, host, agent.system_prompt_name, skill])))


def as_skill(skill: Skill | StrPath | Mapping[str, StrPath] | None) -> Skill | None:
    if skill is None or isinstance(skill, Skill):
        return skill
    if isinstance(skill, Mapping):
        refuse_unknown(skill, ["path"], "Agent.skill")
    path = skill.get("path") if isinstance(skill, Mapping) else skill
    if not isinstance(path, str | PathLike):
        raise ConfigError('Agent.skill takes a Skill, a path or {"path": ...}.')
    return Skill.from_path(path)


def as_skills(skills: Sequence[Skill | StrPath]) -> list[Skill]:
    given = list_of(skills, (Skill, str, PathLike), "Agent.skills")
    return [skill if isinstance(skill, Skill) else Skill.from_path(skill) for skill in given]


def _including(servers: list[Any], server: object) -> list[Any]:
    return servers if any(other is server for other in servers) else [*servers, server]
