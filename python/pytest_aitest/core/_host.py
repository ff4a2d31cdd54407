"""A coding agent that runs the loop in place of aitest's own."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from .._arguments import suggest_fields
from .._engine import bridge
from .._reprs import describe
from ._servers import StrPath

__tracebackhide__ = True


@suggest_fields
@dataclass(frozen=True, repr=False)
class Host:
    """One of "claude-code", "codex", "gemini-cli" and "opencode", for `Agent(host=...)`.

    `command` takes the place of its usual program, and `args` go after aitest's own. It inherits
    hardly any variables beyond `env`. With `own_tools` it may edit files and run commands.
    """

    name: str
    _: KW_ONLY
    command: Sequence[StrPath] | StrPath | None = None
    args: Sequence[StrPath] = field(default_factory=list)
    env: Mapping[str, StrPath] = field(default_factory=dict)
    own_tools: bool = False

    def __post_init__(self) -> None:
        bridge.note_secrets([self.command, self.args, self.env])

    def __repr__(self) -> str:
        return describe(self, name=self.name, own_tools=self.own_tools)
