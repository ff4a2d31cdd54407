"""What a mock can be told to answer, in no vendor's format."""

import json
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Call:
    """A tool call. OpenAI's formats send a string of arguments as it is, valid or not."""

    name: str
    arguments: Json | str = field(default_factory=dict)
    id: str | None = None

    @property
    def arguments_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Usage:
    """Buckets that do not overlap, except that `reasoning` is a part of `output`."""

    input: int = 10
    output: int = 5
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output


@dataclass
class Reply:
    """A well-formed answer."""

    text: str | None = None
    calls: list[Call] = field(default_factory=list)
    _: KW_ONLY
    reasoning: str | None = None
    signature: str | None = None
    usage: Usage = field(default_factory=Usage)
    #: "length", "refused" or one of the vendor's own values. By default, a normal end.
    finish: str | None = None
    #: The model that the reply names. By default, the one asked for.
    model: str | None = None
    delay: float = 0
    #: Changes the finished body in place, for what the SDK's types would refuse.
    edit: Callable[[Json], object] | None = None
    #: Stands between a stream's frames and the wire. A generator can hold, cut or break them.
    relay: "Callable[[list[bytes]], Iterable[bytes | Drop | Hang]] | None" = None


@dataclass
class Raw:
    """An HTTP answer, sent unchecked. A body that is neither text nor bytes is sent as JSON."""

    status: int
    body: Any = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Drop:
    """Closes the connection: at once, or `midway` through the body of a 200."""

    midway: bool = False


@dataclass
class Hang:
    """Sends nothing until the mock is closed or, inside a `Stream`, the client hangs up."""


@dataclass
class Stream:
    """A 200 of server-sent events. Each frame is sent before the next is asked for."""

    frames: Iterable[bytes | Drop | Hang]
