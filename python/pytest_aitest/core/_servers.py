"""Servers that give an agent its tools."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from enum import Enum
from os import PathLike
from typing import Any, Literal, Self, TypeAlias

from .._arguments import suggest_fields, suggest_keywords
from .._engine import bridge, wire
from .._guards import other_spellings
from .._reprs import describe, without_credentials
from ._oauth import OAuth
from ._provider import Duration, Model
from ._records import Elicitation

__tracebackhide__ = True

StrPath: TypeAlias = str | PathLike[str]
Transport: TypeAlias = Literal["stdio", "sse", "streamable-http", "http"]
Scope: TypeAlias = Literal["run", "function", "class", "module", "session"]
Replay: TypeAlias = Literal["live", "recorded"]
_Answer: TypeAlias = Mapping[str, Any] | Literal["cancel", "decline"] | None
_PageAnswer: TypeAlias = _Answer | Literal["accept"] | bool


class UnsetTransport(str):
    """The default of `MCPServer.transport`. It reads as "stdio", but lets a URL decide."""


_UNSET_TRANSPORT: Any = UnsetTransport("stdio")


class Filled(str):
    """Text with a host's placeholders filled in. The engine gets `template`, in which a variable
    that is set outranks each."""

    template: str


class WaitStrategy(Enum):
    """What shows that a server is ready."""

    READY = "ready"
    LOG = "log"
    TOOLS = "tools"
    SECONDS = "seconds"


@suggest_fields
@dataclass(frozen=True)
class Wait:
    """How to tell that a server has started. Running out of time is a `ServerStartError`."""

    strategy: WaitStrategy
    pattern: str | None = None
    tools: tuple[str, ...] | None = None
    timeout_ms: int = 30000
    _: KW_ONLY
    seconds: Duration | None = None

    @classmethod
    @suggest_keywords
    def ready(cls, timeout_ms: int = 30000) -> Self:
        """Waits for the server to answer the handshake."""
        return cls(WaitStrategy.READY, timeout_ms=timeout_ms)

    @classmethod
    @suggest_keywords
    def for_log(cls, pattern: str, timeout_ms: int = 30000) -> Self:
        """Waits for `pattern` to appear on the server's stderr."""
        return cls(WaitStrategy.LOG, pattern=pattern, timeout_ms=timeout_ms)

    @classmethod
    @suggest_keywords
    def for_tools(cls, tools: Sequence[str], timeout_ms: int = 30000) -> Self:
        """Waits until the server lists all of `tools`."""
        names = (tools,) if isinstance(tools, str) else tuple(tools)
        return cls(WaitStrategy.TOOLS, tools=names, timeout_ms=timeout_ms)

    @classmethod
    @suggest_keywords
    def for_seconds(cls, seconds: Duration, timeout_ms: int = 30000) -> Self:
        """Waits for a fixed time."""
        return cls(WaitStrategy.SECONDS, seconds=seconds, timeout_ms=timeout_ms)


DEFAULT_WAIT = Wait.ready()


@other_spellings(
    type=("transport", lambda self: self.transport), wait_for=("wait", lambda self: self.wait)
)
@suggest_fields
@dataclass(repr=False)
class MCPServer:
    """An MCP server: a `command` to start, or a `url`.

    It starts at its first run and lives for the test, or as long as the wider fixture that
    returned it; `scope` overrides both. Runs share a server by sharing this object.

    `on_elicitation` returns a mapping to accept a form, None to decline it, or "cancel".
    `on_url_elicitation` returns "accept" instead of a mapping. It, `on_sampling` and `roots` are
    offered to the server only if given. `instructions=False` leaves the server's own out, and a
    text takes their place. `resources` gives the model `list_resources` and `read_resource`.
    `volatile` and `unordered` say what in its results may differ from a recording.
    `type` and `wait_for` are other spellings of `transport` and `wait`.
    """

    command: Sequence[StrPath] | StrPath = field(default_factory=list)
    args: Sequence[StrPath] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    wait: Wait = DEFAULT_WAIT
    cwd: StrPath | None = None
    transport: Transport = _UNSET_TRANSPORT
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    _: KW_ONLY
    name: str | None = None
    server_delay: Duration | None = None
    allowed_tools: list[str] | None = None
    scope: Scope | None = None
    replay: Replay | None = None
    volatile: Sequence[str | re.Pattern[str]] = field(default_factory=list)
    unordered: Sequence[str] = field(default_factory=list)
    on_elicitation: Callable[[Elicitation], _Answer | Awaitable[_Answer]] | None = None
    on_url_elicitation: Callable[[Elicitation], _PageAnswer | Awaitable[_PageAnswer]] | None = None
    on_sampling: Model | None = None
    roots: Sequence[StrPath] | None = None
    instructions: bool | str = True
    resources: bool = False
    auth: OAuth | None = None
    type: InitVar[Transport | None] = None
    wait_for: InitVar[Wait | None] = None

    def __post_init__(self, type: Transport | None, wait_for: Wait | None) -> None:
        transport = type or self.transport
        self.transport = "streamable-http" if transport == "http" else transport
        self.wait = wait_for or self.wait
        bridge.note_secrets([self.command, self.args, self.env, self.headers, self.url])

    @classmethod
    def from_config(cls, path: StrPath, inputs: Mapping[str, str] | None = None) -> dict[str, Self]:
        """Reads the servers of a host's configuration file, by name.

        `inputs` has a value for each `${input:NAME}`.
        """
        found = bridge.load("load_servers", path, inputs=inputs or {})
        bridge.warn_of_each(found["warnings"])
        servers = {}
        for fields in _with_filled(found["servers"], found["filled"]):
            timeout_ms = fields.pop("start_timeout_ms")
            wait = DEFAULT_WAIT if timeout_ms is None else Wait.ready(round(timeout_ms))
            servers[fields["name"]] = cls(**wire.set_fields(fields), wait=wait)
        return servers

    def prompt(self, name: str, /, **arguments: object) -> "ServerPrompt":
        """One of the server's prompts, to give to `aitest_run` in place of a text."""
        return ServerPrompt(self, name, arguments)

    def __repr__(self) -> str:
        url = without_credentials(self.url)
        return describe(self, name=self.name, command=_program(self.command), url=url)


@dataclass(frozen=True)
class ServerPrompt:
    """What `MCPServer.prompt` returns. The run fetches it from the server."""

    server: MCPServer
    name: str
    arguments: Mapping[str, object]


@other_spellings(working_dir=("cwd", lambda self: self.cwd))
@suggest_fields
@dataclass(repr=False)
class CLIServer:
    """A command line as tools.

    `command` gives one tool, `<tool_prefix>_execute(args)`. `tools` gives one for each template,
    as in `{"git_log": "git log -n {count:int}"}`. What the model writes is passed as data unless
    `allow_shell_syntax` is set. `working_dir` is another spelling of `cwd`.
    """

    name: str
    command: StrPath | None = None
    tool_prefix: str | None = None
    shell: str | None = None
    cwd: StrPath | None = None
    env: dict[str, str] = field(default_factory=dict)
    discover_help: bool = False
    help_flag: str = "--help"
    description: str | None = None
    timeout: Duration = 30.0
    _: KW_ONLY
    tools: dict[str, str] = field(default_factory=dict)
    allow_shell_syntax: bool = False
    allowed_tools: list[str] | None = None
    replay: Replay | None = None
    working_dir: InitVar[StrPath | None] = None

    def __post_init__(self, working_dir: StrPath | None) -> None:
        self.cwd = working_dir or self.cwd
        bridge.note_secrets([self.command, self.env])

    def __repr__(self) -> str:
        return describe(self, name=self.name, command=_program(self.command), tools=[*self.tools])


def _program(command: Sequence[StrPath] | StrPath | None) -> str:
    """A command less its arguments, which may hold a token."""
    if isinstance(command, PathLike):
        return str(command)
    words = command.split() if isinstance(command, str) else command or []
    return " ".join([*map(str, words[:1]), *(["..."] if len(words) > 1 else [])])


def _with_filled(value: Any, filled: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_filled(item, filled) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_filled(item, filled) for item in value]
    if not isinstance(value, str) or value not in filled:
        return value
    text = Filled(filled[value])
    text.template = value
    return text
