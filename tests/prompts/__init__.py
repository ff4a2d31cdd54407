"""Prompt files, templates and skills."""
