"""An OTLP/HTTP receiver and a reader of OTLP/JSON, both on OpenTelemetry's own protobuf types."""

import base64
import json
from dataclasses import dataclass, field

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from support.vendors import Raw
from support.vendors.server import Mock, require

PROTOBUF = "application/x-protobuf"


def accepted(**fields):
    return Raw(
        200, ExportTraceServiceResponse(**fields).SerializeToString(), {"content-type": PROTOBUF}
    )


class Collector(Mock):
    def check(self, request):
        require(request.media_type == PROTOBUF, f"the content type is {request.media_type}")
        ExportTraceServiceRequest.FromString(request.content)

    def answer(self, request, step):
        return step or accepted()

    def error_body(self, message):
        return {"message": message}

    def exports(self):
        return [ExportTraceServiceRequest.FromString(request.content) for request in self.requests]


def from_json(text):
    """OTLP/JSON is protobuf's JSON, but for ids in hex and enums that must be numbers."""
    document = json.loads(text)
    for resource in document["resourceSpans"]:
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            assert isinstance(span["kind"], int)
            for key in ["traceId", "spanId", "parentSpanId"]:
                span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    return json_format.ParseDict(document, ExportTraceServiceRequest())


def attributes(holder):
    def plain(value):
        given = getattr(value, value.WhichOneof("value"))
        return [plain(item) for item in given.values] if value.HasField("array_value") else given

    return {pair.key: plain(pair.value) for pair in holder.attributes}


@dataclass
class Span:
    raw: object
    children: list["Span"] = field(default_factory=list)

    def __post_init__(self):
        self.name, self.fields = self.raw.name, attributes(self.raw)
        self.start, self.end = (
            self.raw.start_time_unix_nano / 1e9,
            self.raw.end_time_unix_nano / 1e9,
        )
        self.evaluations = [
            attributes(event)
            for event in self.raw.events
            if event.name == "gen_ai.evaluation.result"
        ]

    def outline(self):
        below = [child.outline() for child in self.children]
        return {self.name: below} if below else self.name

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


def traces(exports):
    """The root of each trace. Every other span must have its parent in its own trace."""
    scopes = [scope for e in exports for each in e.resource_spans for scope in each.scope_spans]
    raw = [span for scope in scopes for span in scope.spans]
    assert {(len(span.trace_id), len(span.span_id)) for span in raw} <= {(16, 8)}
    spans = {(span.trace_id, span.span_id): Span(span) for span in raw}
    assert len(spans) == len(raw)
    for (trace, _), span in spans.items():
        if span.raw.parent_span_id:
            spans[trace, span.raw.parent_span_id].children.append(span)
    return [span for span in spans.values() if not span.raw.parent_span_id]
