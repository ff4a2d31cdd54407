"""Helpers that start MCP servers and run calls against them."""
