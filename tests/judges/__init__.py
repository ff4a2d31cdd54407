"""Checks that a model grades."""
