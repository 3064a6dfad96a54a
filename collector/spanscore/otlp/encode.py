"""Turns records back into OTLP. Decoding the result gives the same records, in the same order."""

import base64
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import orjson
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from spanscore.otlp.building import SPAN_KINDS, STATUSES
from spanscore.otlp.signals import LOGS, TRACES, Signal
from spanscore.trace.records import Batch, LogRecord, SpanRecord

Fields = dict[str, Any]  # of a protobuf message, as its constructor takes them

_SCALARS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def protobuf_requests(batch: Batch) -> Iterator[tuple[Signal, Message]]:
    """A request for the logs, if any, and then one for the spans, whose root ends a trace."""
    if batch.logs:
        resources: Any = _grouped(batch.logs, "scope_logs", "log_records", _log)
        yield LOGS, ExportLogsServiceRequest(resource_logs=resources)
    if batch.spans:
        resources = _grouped(batch.spans, "scope_spans", "spans", _span)
        yield TRACES, ExportTraceServiceRequest(resource_spans=resources)


def request_body(signal: Signal, records: list[Any]) -> bytes:
    """Spans or log records as one request in protobuf, which is empty if they are."""
    batch = Batch(logs=records) if signal is LOGS else Batch(records)
    return b"".join(request.SerializeToString() for _, request in protobuf_requests(batch))


def json_documents(batch: Batch) -> Iterator[dict[str, Any]]:
    """The same requests in OTLP/JSON."""
    for _, request in protobuf_requests(batch):
        document = MessageToDict(request, use_integers_for_enums=True)
        _spell_ids_in_hex(document)
        yield document


def _spell_ids_in_hex(message: dict[str, Any]) -> None:
    for key, value in message.items():
        if key in ("traceId", "spanId", "parentSpanId"):
            message[key] = base64.b64decode(value).hex()
        elif isinstance(value, list) and key != "attributes":
            for member in value:
                _spell_ids_in_hex(member)


def _grouped(
    records: Sequence[Any], scopes_key: str, members_key: str, encode: Callable[[Any], Fields]
) -> list[Fields]:
    def scope_group(text: str, members: Iterator[Any]) -> Fields:
        scope = orjson.loads(text)
        return {
            "schema_url": scope.pop("schema_url", None),
            "scope": _with_pairs(scope),
            members_key: [encode(member) for member in members],
        }

    return [
        {
            "resource": {"attributes": _pairs(orjson.loads(resource))},
            "schema_url": url,
            scopes_key: [scope_group(*run) for run in groupby(members, attrgetter("scope"))],
        }
        for (resource, url), members in groupby(
            records, attrgetter("resource", "resource_schema_url")
        )
    ]


def _span(span: SpanRecord) -> Fields:
    return {
        "trace_id": _id(span.trace_id),
        "span_id": _id(span.span_id),
        "parent_span_id": _id(span.parent_span_id),
        "trace_state": span.trace_state,
        "flags": span.flags,
        "name": span.name,
        "kind": SPAN_KINDS.index(span.otel_kind),
        "start_time_unix_nano": span.start_ns,
        "end_time_unix_nano": span.end_ns,
        "attributes": _pairs(orjson.loads(span.attributes)),
        "events": [_with_pairs(event) for event in orjson.loads(span.events)],
        "links": [_link(link) for link in orjson.loads(span.links)],
        "status": {"code": STATUSES.index(span.status), "message": span.status_message},
        "dropped_attributes_count": span.dropped_attributes_count,
        "dropped_events_count": span.dropped_events_count,
        "dropped_links_count": span.dropped_links_count,
    }


def _link(link: Fields) -> Fields:
    return _with_pairs(link) | {"trace_id": _id(link["trace_id"]), "span_id": _id(link["span_id"])}


def _log(log: LogRecord) -> Fields:
    return {
        "trace_id": _id(log.trace_id),
        "span_id": _id(log.span_id),
        "time_unix_nano": log.time_ns,
        "observed_time_unix_nano": log.observed_ns,
        "event_name": log.event_name,
        "severity_number": log.severity_number,
        "severity_text": log.severity_text,
        "body": _value(orjson.loads(log.body)) if log.body else None,
        "attributes": _pairs(orjson.loads(log.attributes)),
        "flags": log.flags,
        "dropped_attributes_count": log.dropped_attributes_count,
    }


def _id(digits: str | None) -> bytes:
    return bytes.fromhex(digits or "")


def _with_pairs(fields: Fields) -> Fields:
    return fields | {"attributes": _pairs(fields.get("attributes", {}))}


def _pairs(attributes: dict[str, Any]) -> list[Fields]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> Fields:
    if scalar := _SCALARS.get(type(value)):
        return {scalar: value}
    if isinstance(value, list):
        return {"array_value": {"values": [_value(member) for member in value]}}
    if isinstance(value, dict):
        return {"kvlist_value": {"values": _pairs(value)}}
    return {}
