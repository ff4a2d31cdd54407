"""Helpers for the tests under load."""
