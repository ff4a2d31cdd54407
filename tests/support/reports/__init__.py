"""Helpers for the tests of the reports and the `aitest` program."""
