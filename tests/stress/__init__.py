"""Load, interruption, a full disk, other plugins and the limits."""
