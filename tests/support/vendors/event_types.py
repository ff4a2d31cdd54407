"""Strict validation of a stream's events against the classes in an SDK's union."""

from typing import Any, get_args

from .steps import Json


class EventTypes:
    def __init__(self, annotated_union: Any) -> None:
        members = get_args(get_args(annotated_union)[0])
        self._classes = {get_args(cls.model_fields["type"].annotation)[0]: cls for cls in members}

    def check(self, event: Json) -> Json:
        self._classes[event["type"]].model_validate(event, strict=True, extra="forbid")
        return event
