"""Command lines, functions, sub-agents, scripts and the workspace."""
