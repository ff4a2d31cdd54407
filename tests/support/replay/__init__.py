"""Helpers that record, replay and read cassettes."""
