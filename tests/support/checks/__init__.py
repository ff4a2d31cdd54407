"""Helpers for the tests of predicates, `expect` and snapshots."""
