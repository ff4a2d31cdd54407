"""Where an agent's or a judge's replies come from."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any, Literal, TypeAlias

from .._arguments import suggest_fields
from .._engine import bridge
from .._errors import ConfigError
from .._guards import other_spellings
from .._reprs import describe, without_credentials
from ._script import Script

__tracebackhide__ = True

# Seconds, or text such as "2s".
Duration: TypeAlias = float | str | timedelta


class UnsetApi(str):
    """The default of `Provider.api`. It reads as "chat", but leaves the choice to the engine."""


_UNSET_API: Any = UnsetApi("chat")


@other_spellings()
@suggest_fields
@dataclass(repr=False)
class Provider:
    """A live model, named as `"openai/gpt-6.1-terra"`. With no name it is `--aitest-model`.

    Keys and addresses default to the vendor's usual environment variables, and `${VAR}` in a
    value expands at the first live request. `rpm` and `tpm` limit requests and tokens per minute.
    With `api` unset, a model that takes no tools on Chat is asked on Responses.
    """

    model: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    rpm: int | None = None
    tpm: int | None = None
    _: KW_ONLY
    api_key: str | None = None
    api_base: str | None = None
    api_version: str | None = None
    aws_region_name: str | None = None
    timeout: Duration | None = None
    max_retries: int = 2
    api: Literal["chat", "responses"] | None = _UNSET_API
    headers: dict[str, str] = field(default_factory=dict)
    extra_body: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.api_key or self.api_base or self.headers or self.extra_body:
            bridge.note_secrets(
                [{"api_key": self.api_key}, self.api_base, self.headers, self.extra_body]
            )

    def __repr__(self) -> str:
        return describe(
            self,
            model=self.model,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            rpm=self.rpm,
            tpm=self.tpm,
            api_base=without_credentials(self.api_base),
        )


Model: TypeAlias = Provider | Script | str


def as_provider(model: Model) -> Provider | Script:
    if isinstance(model, str):
        return Provider(model)
    if isinstance(model, Provider | Script):
        return model
    raise ConfigError(
        f"a model must be a Provider, a Script or a name, not {type(model).__name__}. "
        "To plug in any other model, use Script(function)."
    )
