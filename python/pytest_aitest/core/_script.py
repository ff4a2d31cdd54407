"""A model whose replies are written in the test."""

import functools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from .._arguments import list_of, refuse_unknown, suggest_fields
from .._engine import active
from .._errors import ConfigError
from .._reprs import describe
from ._records import Message, ToolInfo

__tracebackhide__ = True


@dataclass(frozen=True)
class Call:
    """What `call` returns."""

    name: str
    arguments: Mapping[str, Any] | str


def call(tool: str, arguments: Mapping[str, Any] | str | None = None, /, **keywords: Any) -> Call:
    """A tool call, for a script to make or for `expect` to look for.

    A mapping gives arguments whose names are not identifiers. In a script, a string is sent as the
    model's raw arguments, valid JSON or not.
    """
    if not isinstance(arguments, str):
        return Call(tool, {**(arguments or {}), **keywords})
    if keywords:
        raise ConfigError(f"call({tool!r}, ...) takes raw arguments or keywords, not both.")
    return Call(tool, arguments)


@suggest_fields
@dataclass(frozen=True)
class Reply:
    """One scripted reply in full. `usage` has the keys `prompt` and `completion`."""

    text: str = ""
    calls: Sequence[Call] = ()
    usage: Mapping[str, int] | None = None


@dataclass(frozen=True, repr=False)
class ScriptRequest:
    """What a script was asked. `output_schema` is set when a judge wants JSON of that shape."""

    system_prompt: str
    messages: list[Message]
    tools: list[ToolInfo]
    output_schema: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return describe(self, messages=len(self.messages), tools=[tool.name for tool in self.tools])


Answer: TypeAlias = str | Call | Sequence[Call] | Reply
Respond: TypeAlias = Callable[[ScriptRequest], Answer | Awaitable[Answer]]
Steps: TypeAlias = Sequence[Answer | Respond] | Respond
Route: TypeAlias = list[Reply | Respond] | Respond


class _Progress:
    """How far the current test has come through a script, or through one of its routes."""

    def __init__(self, script: "Script", key: str | None) -> None:
        self._script = script
        self._key = key

    @property
    def requests(self) -> list[ScriptRequest]:
        """What it was asked in this test."""
        lab = active.open_lab()
        return lab.script_requests(self._script, self._key) if lab else []

    @property
    def turns_consumed(self) -> int:
        """How many replies it has given in this test."""
        lab = active.open_lab()
        return lab.script_consumed(self._script, self._key) if lab else 0

    @property
    def turns_remaining(self) -> int | None:
        """How many steps this test has not reached; None for a function, which never runs out."""
        routes = [route for key, route in self._script._routes.items() if self._key in (None, key)]
        lengths = [len(route) for route in routes if isinstance(route, list)]
        return sum(lengths) - self.turns_consumed if len(lengths) == len(routes) else None


class Script(_Progress):
    """A model that answers from a list. It serves wherever a provider does, and tools really run.

    A step is one reply: text, a `call`, a list of calls, a `Reply`, or a function from the request
    to one of those. A function in place of the list answers every request. The position belongs to
    the test, so tests can share a script.
    """

    model = "script"

    def __init__(self, steps: Steps) -> None:
        super().__init__(self, None)
        self._routes: dict[str | None, Route] = {None: _as_route(steps)}

    @classmethod
    def by_system_prompt(cls, routes: Mapping[str, Steps]) -> Self:
        """Answers each request from the route whose key appears in its system prompt."""
        script = cls([])
        script._routes = {key: _as_route(steps) for key, steps in routes.items()}
        return script

    def route(self, key: str) -> _Progress:
        """One route's `requests`, `turns_consumed` and `turns_remaining`."""
        if None in self._routes:
            raise ConfigError("this script has no routes. Make it with Script.by_system_prompt.")
        refuse_unknown([key], [str(known) for known in self._routes], "this script", noun="route")
        return _Progress(self, key)

    @functools.cached_property
    def _fixed_steps(self) -> int:
        """How many steps it has, or 0 if one is a function."""
        routes = [route if isinstance(route, list) else [route] for route in self._routes.values()]
        steps = [step for route in routes for step in route]
        return 0 if any(map(callable, steps)) else len(steps)

    def __repr__(self) -> str:
        listed = sum(len(route) for route in self._routes.values() if isinstance(route, list))
        return describe(self, steps=listed or None, routes=[key for key in self._routes if key])


def as_reply(step: Answer) -> Reply:
    match step:
        case Reply():
            list_of(step.calls, (Call,), "Reply.calls")
            refuse_unknown(step.usage or (), ["prompt", "completion"], "Reply.usage", noun="key")
            return step
        case str():
            return Reply(text=step)
        case Call():
            return Reply(calls=[step])
        case [*calls] if all(isinstance(item, Call) for item in calls):
            return Reply(calls=calls)
    raise ConfigError(
        "a script's step is text, a call(...), a list of calls, a Reply or a function that "
        f"returns one of those, not {step!r}."
    )


def _as_route(steps: Steps) -> Route:
    if callable(steps):
        return steps
    return [
        step if callable(step) else as_reply(step) for step in list_of(steps, (object,), "Script")
    ]
