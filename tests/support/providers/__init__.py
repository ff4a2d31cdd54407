"""Helpers for the tests of live providers."""
