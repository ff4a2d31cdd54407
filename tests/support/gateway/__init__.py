"""Clients that drive the gateway, and readers of what it answers and records."""
