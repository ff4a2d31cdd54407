"""Agent Skills: instructions and reference documents that go with an agent."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Self

from .._arguments import suggest_fields
from .._engine import bridge, wire
from .._reprs import describe
from ._servers import StrPath

__tracebackhide__ = True


@suggest_fields
@dataclass(frozen=True)
class SkillMetadata:
    """The front matter of a SKILL.md. Values that the specification forbids raise `SkillError`."""

    name: str
    description: str
    version: str | None = None
    license: str | None = None
    tags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        bridge.send("validate_skill", **wire.fields_of(self))

    @classmethod
    def _unchecked(cls, fields: dict[str, Any]) -> Self:
        """For a loaded skill: loading only warns of some things that validation refuses."""
        metadata = cls.__new__(cls)
        vars(metadata).update(fields, tags=tuple(fields.get("tags") or ()))
        return metadata


@suggest_fields
@dataclass(repr=False)
class Skill:
    """A skill: its instructions in `content`, its `references`, and its other text `files`."""

    path: Path
    metadata: SkillMetadata
    content: str
    references: dict[str, str] = field(default_factory=dict)
    _: KW_ONLY
    files: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name in the front matter."""
        return self.metadata.name

    @property
    def description(self) -> str:
        """The description in the front matter."""
        return self.metadata.description

    @property
    def has_references(self) -> bool:
        """Whether the skill has any reference document."""
        return bool(self.references)

    @classmethod
    def from_path(cls, path: StrPath) -> Self:
        """Reads a skill from its folder or its SKILL.md."""
        found = bridge.load("load_skill", path)
        bridge.warn_of_each(found["warnings"])
        metadata = SkillMetadata._unchecked(found["metadata"])
        return cls(
            Path(found["path"]),
            metadata,
            found["content"],
            found["references"],
            files=found["files"],
        )

    def __repr__(self) -> str:
        return describe(self, name=self.name, references=[*self.references])


def load_skill(path: StrPath) -> Skill:
    """Reads a skill from its folder or its SKILL.md."""
    return Skill.from_path(path)
