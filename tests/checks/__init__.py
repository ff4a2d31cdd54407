"""Predicates, `expect` and snapshots."""
