"""Loopback stand-ins for the model vendors."""

# Each strict mock imports an SDK, which is slow, so it is imported from its own module.
from .light_chat import LightChat
from .server import Request
from .steps import Call, Drop, Hang, Raw, Reply, Stream, Usage

__all__ = ["Call", "Drop", "Hang", "LightChat", "Raw", "Reply", "Request", "Stream", "Usage"]
