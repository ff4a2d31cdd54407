"""Faults, policy, budgets, conversations and sessions."""
