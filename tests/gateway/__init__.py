"""The gateway, driven by unmodified clients."""
