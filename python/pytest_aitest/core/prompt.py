"""Prompts kept in files."""

from ._prompt import Prompt, load_prompt, load_prompts, load_system_prompts

__all__ = ["Prompt", "load_prompt", "load_prompts", "load_system_prompts"]
