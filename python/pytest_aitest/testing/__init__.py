"""Servers to try an agent on. Run each module with `python -m`."""
