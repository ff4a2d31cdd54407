"""The README and docs/, held to the product."""
