"""Decodes OTLP's protobuf encoding. This is the hottest path there is: measure any change."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spanscore.otlp import building, wire
from spanscore.otlp.building import Attributes, Source
from spanscore.otlp.crowding import check_events, crowded, is_crowded_protobuf
from spanscore.otlp.decoded import Decoded, Reader
from spanscore.otlp.signals import METRICS, TRACES, Signal
from spanscore.trace.records import LogRecord, SpanRecord


def decode_protobuf(signal: Signal, request: bytes, into: Decoded | None = None) -> Decoded:
    """Raises DataError if the request as a whole is unreadable, or a Refusal if crowded."""
    if is_crowded_protobuf(signal, request):
        raise crowded()
    decoded = into or Decoded()
    read_record = _span if signal is TRACES else _log
    reader = Reader(signal, _resource, _scope, attrgetter("spans"), read_record)
    for resource in wire.parse_envelope(request).resource_spans:
        if signal is METRICS:
            decoded.dropped_metrics += sum(len(scope.spans) for scope in resource.scope_spans)
        else:
            decoded.add(reader, resource, resource.scope_spans)
    return decoded


def _resource(group: Any) -> Source:
    attributes = _attributes(wire.parse(Resource, group.resource).attributes)
    return building.source(attributes, group.schema_url.decode(errors="replace"))


def _scope(source: Source, group: Any) -> Source:
    scope = wire.parse(InstrumentationScope, group.scope)
    return source.in_scope(
        scope.name,
        scope.version,
        _attributes(scope.attributes),
        group.schema_url.decode(errors="replace"),
        scope.dropped_attributes_count,
    )


def _span(source: Source, data: bytes) -> SpanRecord:
    span = wire.parse(Span, data)
    status, events, links = span.status, span.events, span.links
    check_events(events, links)
    return building.span_record(
        source,
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_span_id=span.parent_span_id,
        name=span.name,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        attributes=_attributes(span.attributes),
        otel_kind=span.kind,
        status=status.code,
        status_message=status.message,
        events=[_event(event) for event in events] if events else (),
        links=[_link(link) for link in links] if links else (),
        trace_state=span.trace_state,
        flags=span.flags,
        dropped_attributes_count=span.dropped_attributes_count,
        dropped_events_count=span.dropped_events_count,
        dropped_links_count=span.dropped_links_count,
    )


def _event(event: Span.Event) -> dict[str, Any]:
    return building.event(
        event.name,
        event.time_unix_nano,
        _attributes(event.attributes),
        event.dropped_attributes_count,
    )


def _link(link: Span.Link) -> dict[str, Any]:
    return building.link(
        link.trace_id,
        link.span_id,
        _attributes(link.attributes),
        link.trace_state,
        link.flags,
        link.dropped_attributes_count,
    )


def _log(source: Source, data: bytes) -> LogRecord:
    log = wire.parse(logs_pb2.LogRecord, data)
    return building.log_record(
        source,
        trace_id=log.trace_id,
        span_id=log.span_id,
        time_ns=log.time_unix_nano,
        body=_value(log.body, 0),
        attributes=_attributes(log.attributes),
        observed_ns=log.observed_time_unix_nano,
        event_name=log.event_name,
        severity_number=log.severity_number,
        severity_text=log.severity_text,
        flags=log.flags,
        dropped_attributes_count=log.dropped_attributes_count,
    )


def _attributes(pairs: Iterable[KeyValue], depth: int = 0) -> Attributes:
    # Most values are strings or integers, and reading them is cheaper than asking which is set.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value, depth)
        for pair in pairs
    }


def _value(value: AnyValue, depth: int) -> Any:
    match which := value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value":
            return getattr(value, which)
        case "double_value" | "bytes_value":
            return building.plain(getattr(value, which))
        case "array_value":
            depth = building.deeper(depth)
            return [_value(member, depth) for member in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, building.deeper(depth))
    return None
