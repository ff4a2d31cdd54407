"""The pytest plugin and the Python types, as a user meets them."""
