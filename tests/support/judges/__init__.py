"""Helpers for the tests of checks that a model grades."""
