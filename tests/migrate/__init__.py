"""`aitest migrate`: what it writes, and how that runs."""
