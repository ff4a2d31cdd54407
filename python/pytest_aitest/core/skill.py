"""Agent Skills."""

from .._errors import SkillError
from ._skill import Skill, SkillMetadata, load_skill

__all__ = ["Skill", "SkillError", "SkillMetadata", "load_skill"]
