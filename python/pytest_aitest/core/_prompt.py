"""Prompts kept in files. A relative path is tried from the working directory, then the caller."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

from .._arguments import suggest_fields
from .._engine import bridge, wire
from .._guards import other_spellings
from .._reprs import describe
from ._servers import StrPath

__tracebackhide__ = True


@other_spellings()
@suggest_fields
@dataclass(repr=False)
class Prompt:
    """A system prompt, a template for the user's prompt with its `variables`, or both."""

    name: str
    system_prompt: str = ""
    version: str = "1.0"
    description: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    prompt: str = ""
    variables: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_yaml(cls, path: StrPath) -> Self:
        """Reads a prompt file."""
        return cls(**_fields(bridge.load("load_prompt", path)))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Makes a prompt from the keys that a prompt file has."""
        return cls(**_fields(bridge.send("prompt_from_fields", fields=data)))

    def __repr__(self) -> str:
        return describe(self, name=self.name, version=self.version)


def load_prompt(path: StrPath) -> Prompt:
    """Reads a prompt file."""
    return Prompt.from_yaml(path)


def load_prompts(directory: StrPath) -> list[Prompt]:
    """Reads a folder's prompt files, sorted by name."""
    return [Prompt(**_fields(found)) for found in bridge.load("load_prompts", directory)]


def load_system_prompts(directory: StrPath) -> dict[str, str]:
    """Reads the system prompts in a folder's YAML and Markdown files, by name."""
    prompts = map(_fields, bridge.load("load_system_prompts", directory))
    return {prompt["name"]: prompt["system_prompt"] for prompt in prompts}


def _fields(found: wire.Json) -> wire.Json:
    bridge.warn_of_each(found.pop("warnings"))
    return wire.set_fields(found)
