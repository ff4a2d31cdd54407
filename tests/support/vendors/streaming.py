"""What the mocks that can stream share."""

import json
from abc import abstractmethod
from collections.abc import Iterable

from .model import ModelMock
from .server import Request
from .steps import Json, Raw, Reply, Stream


class StreamingMock(ModelMock):
    """Sends a `Reply` as server-sent events when the request asks for them."""

    @abstractmethod
    def events(self, body: Json, request: Request) -> Iterable[Json | str]:
        """The events that add up to a finished body. Text is sent as it is."""

    def deliver(self, reply: Reply, body: Json, request: Request) -> Raw | Stream:
        if not request.body.get("stream"):
            return super().deliver(reply, body, request)
        frames = [frame(event) for event in self.events(body, request)]
        return Stream(reply.relay(frames) if reply.relay else frames)


def frame(event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def pieces(text: str | None) -> list[str]:
    """Short enough to cut words, and escapes in JSON, apart."""
    return [text[start : start + 5] for start in range(0, len(text), 5)] if text else []
