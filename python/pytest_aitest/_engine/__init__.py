"""The way to the Rust engine: what is sent, what comes back, and the wait in between."""
