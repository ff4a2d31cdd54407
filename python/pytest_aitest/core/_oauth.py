"""How to get a token for a remote server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._arguments import suggest_fields
from .._engine import bridge
from .._reprs import describe

__tracebackhide__ = True


@suggest_fields
@dataclass(frozen=True, kw_only=True, repr=False)
class OAuth:
    """How to get a token for a server. `${VAR}` expands in the client's id and secret.

    `on_authorize(url)` gets the page that a person would open, and follows it to its redirect, for
    which aitest listens on loopback. With a secret and no `on_authorize` it is client credentials.
    With neither, it is the token that `aitest login` has kept.
    """

    client_id: str | None = None
    client_secret: str | None = None
    scopes: Sequence[str] | str | None = None
    client_metadata_url: str | None = None
    on_authorize: Callable[[str], object] | None = None
    redirect_port: int | None = None

    def __post_init__(self) -> None:
        bridge.note_secrets([{"client_secret": self.client_secret}])

    def __repr__(self) -> str:
        return describe(self, client_id=self.client_id, scopes=self.scopes)
