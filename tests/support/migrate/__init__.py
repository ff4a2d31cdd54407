"""Helpers for the tests of `aitest migrate`."""
