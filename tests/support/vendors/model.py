"""What the mocks of every wire format share."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from .conversation import Turn, check_answered, check_unchanged
from .server import Mock, Request, require
from .steps import Call, Drop, Hang, Json, Raw, Reply, Stream
from .tokens import TokenEndpoint

API_KEY = "test-key-0123456789abcdef"


class ModelMock(Mock):
    """Answers each request with the next step.

    A step is text, a `Call`, a list of calls, a `Reply`, `Raw`, `Stream`, `Drop`, `Hang`, or a
    function from the request's body to one of those. `respond` is such a function, for when the
    queue is empty.

    Requests must carry `api_key` (None turns the check off) or a token that `tokens` issued.
    Fields named in `tolerate` are hidden from the SDK's types, at any depth.
    """

    #: What the vendor's SDK expects a base URL to end with.
    base_path = ""
    #: The vendor's words for "stop", "calls", "length" and "refused".
    finishes: ClassVar[dict[str, str]]

    def __init__(
        self,
        *steps: Any,
        respond: Callable[[Json], Any] | None = None,
        api_key: str | None = API_KEY,
        tokens: TokenEndpoint | None = None,
        tolerate: Collection[str] = (),
    ) -> None:
        super().__init__(*steps)
        self.base_url = self.url + self.base_path
        self.respond = respond
        self.api_key = api_key
        self.tokens = tokens
        self.tolerate = tolerate
        self._issued: list[Turn] = []
        self._serial = itertools.count(1)

    @abstractmethod
    def check_request(self, request: Request) -> None:
        """Checks the route, the credentials, the types and the vendor's own rules."""

    @abstractmethod
    def turns(self, body: Json) -> list[Turn]:
        """Reads a request's conversation."""

    @abstractmethod
    def encode(self, reply: Reply, request: Request) -> Json:
        """Writes a reply as the vendor's body."""

    @abstractmethod
    def reply_turn(self, body: Json) -> Turn:
        """Reads a reply as the turn that should come back."""

    def check(self, request: Request) -> None:
        self.check_request(request)
        turns = self.turns(request.body)
        check_answered(turns)
        check_unchanged(turns, self._issued)

    def answer(self, request: Request, step: Any) -> Raw | Stream | Drop | Hang:
        step = self.respond if step is None else step
        step = step(request.body) if callable(step) else step
        require(step is not None, "no reply is queued for this request")
        if not isinstance(step, Raw | Stream | Drop | Hang):
            return self._build(_as_reply(step), request)
        if isinstance(step, Raw) and step.status == 200:
            self._remember(step.body)
        return step

    def deliver(self, reply: Reply, body: Json, request: Request) -> Raw | Stream:
        return Raw(200, body)

    def _remember(self, body: Json) -> None:
        # A raw or edited body may be broken on purpose.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            self._issued.append(self.reply_turn(body))

    def _build(self, reply: Reply, request: Request) -> Raw | Stream:
        finish = reply.finish or ("calls" if reply.calls else "stop")
        body = self.encode(replace(reply, finish=self.finishes.get(finish, finish)), request)
        if reply.edit:
            reply.edit(body)
        self._closed.wait(reply.delay)
        self._remember(body)
        return self.deliver(reply, body, request)

    def new_id(self, prefix: str, given: str | None = None) -> str:
        return f"{prefix}_{next(self._serial)}" if given is None else given

    def check_key(self, request: Request, header: str) -> None:
        if self.api_key is not None:
            require(request.headers.get(header) == self.api_key, f"{header} is not the key")

    def check_bearer(self, request: Request) -> None:
        if self.api_key is not None:
            tokens = self.tokens.issued if self.tokens else [self.api_key]
            accepted = [f"Bearer {token}" for token in tokens]
            require(request.headers.get("authorization") in accepted, "no valid bearer token")

    def typed_part(self, value: Any) -> Any:
        """A copy of `value` without the tolerated fields."""
        if isinstance(value, dict):
            return {k: self.typed_part(v) for k, v in value.items() if k not in self.tolerate}
        return [self.typed_part(item) for item in value] if isinstance(value, list) else value


def _as_reply(step: str | Call | list[Call] | Reply) -> Reply:
    match step:
        case str():
            return Reply(step)
        case Call():
            return Reply(calls=[step])
        case list():
            return Reply(calls=step)
    return step
