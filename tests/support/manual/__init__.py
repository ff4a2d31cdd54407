"""Helpers that read the manual and answer its examples' prompts."""
