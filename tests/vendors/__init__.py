"""Loopback stand-ins for the model vendors.

Nothing exported here imports an SDK. Each strict mock does, so it is imported from its own module.
"""

from .light_chat import LightChat
from .server import Request
from .steps import Call, Drop, Hang, Raw, Reply, Stream, Usage

__all__ = ["Call", "Drop", "Hang", "LightChat", "Raw", "Reply", "Request", "Stream", "Usage"]
