"""Decodes OTLP/JSON, and the ways in which real senders depart from it.

Keys may be snake_case, enums names, ids base64 and attributes a plain mapping. A value that is
not of the type it claims, such as `{"intValue": "n/a"}`, is kept as it was sent.
"""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

from spanscore.errors import DataError
from spanscore.otlp import building
from spanscore.otlp.building import BAD_TIME, Attributes, BadRecord, Source
from spanscore.otlp.crowding import check_events, crowded
from spanscore.otlp.decoded import Decoded, Reader
from spanscore.otlp.json_fields import (
    KIND_NUMBERS,
    STATUS_NUMBERS,
    Fields,
    as_object,
    enum_number,
    integer_at,
    list_at,
    objects_at,
    text_at,
    usual_name,
    whole_number,
)
from spanscore.otlp.limits import MAX_NESTING
from spanscore.otlp.signals import LOGS, TRACES
from spanscore.trace.records import LogRecord, SpanRecord
from spanscore.trace.values import is_crowded

Mend = Callable[[Fields], Fields]

TOO_DEEP = f"the JSON is nested too deeply; a value may have {MAX_NESTING} levels"

_TYPES = {f"{of}Value" for of in ("string", "bool", "int", "double", "bytes", "array", "kvlist")}
SEVERITY_NUMBERS = {name.rpartition("_")[2]: number for name, number in SeverityNumber.items()}


def decode_json(request: bytes, into: Decoded | None = None) -> Decoded:
    """Raises DataError if the request as a whole is unreadable, or a Refusal if crowded."""
    if is_crowded(request):
        raise crowded()
    try:
        document = orjson.loads(request)
    except orjson.JSONDecodeError:
        try:  # Slower, but it takes lone surrogates and a bare NaN.
            document = json.loads(request.decode("utf-8-sig", errors="replace"))
        except RecursionError:
            raise DataError(TOO_DEEP) from None
        except ValueError as error:
            raise DataError(f"this is not valid JSON: {error}") from None
    return decode_document(document, into)


def decode_document(
    document: object, into: Decoded | None = None, mend: Mend = lambda record: record
) -> Decoded:
    """Read the spans and logs of a parsed document, and count its metrics.

    `mend` may rewrite each span and log record first.
    """
    decoded = into or Decoded()
    request = as_object(document, "an OTLP request")
    spans = Reader(TRACES, _resource, _scope, partial(list_at, key="spans"), partial(_span, mend))
    for resource in objects_at(request, "resourceSpans"):
        decoded.add(spans, resource, objects_at(resource, "scopeSpans"))
    logs = Reader(LOGS, _resource, _scope, partial(list_at, key="logRecords"), partial(_log, mend))
    for resource in objects_at(request, "resourceLogs"):
        decoded.add(logs, resource, objects_at(resource, "scopeLogs"))
    for resource in objects_at(request, "resourceMetrics"):
        for scope in objects_at(resource, "scopeMetrics"):
            decoded.dropped_metrics += len(list_at(scope, "metrics"))
    return decoded


def _resource(group: Fields) -> Source:
    resource = as_object(group.get("resource") or {}, "`resource`")
    return building.source(_attributes(resource.get("attributes")), text_at(group, "schemaUrl"))


def _scope(source: Source, group: Fields) -> Source:
    scope = as_object(group.get("scope") or {}, "`scope`")
    return source.in_scope(
        text_at(scope, "name"),
        text_at(scope, "version"),
        _attributes(scope.get("attributes")),
        text_at(group, "schemaUrl"),
        integer_at(scope, "droppedAttributesCount"),
    )


def _span(mend: Mend, source: Source, member: object) -> SpanRecord:
    span = mend(as_object(member, "a span"))
    status = as_object(span.get("status") or {}, "`status`")
    events, links = objects_at(span, "events"), objects_at(span, "links")
    check_events(events, links)
    return building.span_record(
        source,
        trace_id=text_at(span, "traceId"),
        span_id=text_at(span, "spanId"),
        parent_span_id=text_at(span, "parentSpanId"),
        name=text_at(span, "name"),
        start_ns=integer_at(span, "startTimeUnixNano", BAD_TIME),
        end_ns=integer_at(span, "endTimeUnixNano", BAD_TIME),
        attributes=_attributes(span.get("attributes")),
        otel_kind=enum_number(span.get("kind"), KIND_NUMBERS),
        status=enum_number(status.get("code"), STATUS_NUMBERS),
        status_message=text_at(status, "message"),
        events=[_event(event) for event in events],
        links=[_link(link) for link in links],
        trace_state=text_at(span, "traceState"),
        flags=integer_at(span, "flags"),
        dropped_attributes_count=integer_at(span, "droppedAttributesCount"),
        dropped_events_count=integer_at(span, "droppedEventsCount"),
        dropped_links_count=integer_at(span, "droppedLinksCount"),
    )


def _event(event: Fields) -> Fields:
    return building.event(
        text_at(event, "name"),
        integer_at(event, "timeUnixNano", BAD_TIME),
        _attributes(event.get("attributes")),
        integer_at(event, "droppedAttributesCount"),
    )


def _link(link: Fields) -> Fields:
    return building.link(
        text_at(link, "traceId"),
        text_at(link, "spanId"),
        _attributes(link.get("attributes")),
        text_at(link, "traceState"),
        integer_at(link, "flags"),
        integer_at(link, "droppedAttributesCount"),
    )


def _log(mend: Mend, source: Source, member: object) -> LogRecord:
    log = mend(as_object(member, "a log record"))
    return building.log_record(
        source,
        trace_id=text_at(log, "traceId"),
        span_id=text_at(log, "spanId"),
        time_ns=integer_at(log, "timeUnixNano", BAD_TIME),
        body=_value(log.get("body"), 0),
        attributes=_attributes(log.get("attributes")),
        observed_ns=integer_at(log, "observedTimeUnixNano", BAD_TIME),
        event_name=text_at(log, "eventName"),
        severity_number=enum_number(log.get("severityNumber"), SEVERITY_NUMBERS),
        severity_text=text_at(log, "severityText"),
        flags=integer_at(log, "flags"),
        dropped_attributes_count=integer_at(log, "droppedAttributesCount"),
    )


def _attributes(pairs: Any, depth: int = 0) -> Attributes:
    if isinstance(pairs, dict):
        return {
            key: (_value if _is_typed(value) else building.plain)(value, depth)
            for key, value in pairs.items()
        }
    attributes = {}
    try:
        for pair in pairs or ():
            key, value = pair.get("key"), pair.get("value")
            string = value.get("stringValue") if type(value) is dict else None
            attributes[key if type(key) is str else text_at(pair, "key")] = (
                string if type(string) is str else _value(value, depth)
            )
    except (AttributeError, TypeError):
        raise BadRecord("attributes must be a list of objects with a `key` and a `value`") from None
    return attributes


def _value(value: object, depth: int) -> Any:
    if not isinstance(value, dict):
        return building.plain(value, depth)
    for key, content in value.items():
        if content is None:
            continue
        match usual_name(key):
            case "stringValue":
                pass
            case "boolValue":
                content = content == "true" if content in ("true", "false") else content
            case "intValue":
                # JavaScript sends any whole number here, even 1e300.
                if (number := whole_number(content)) is not None and number in building.INT64:
                    return number
            case "doubleValue":
                with suppress(TypeError, ValueError, OverflowError):
                    content = float(content)
            case "bytesValue":
                with suppress(TypeError, ValueError):
                    content = base64.b64decode(_padded(content), b"-_", validate=True)
            case "arrayValue":
                depth = building.deeper(depth)
                members = list_at(as_object(content, "`arrayValue`"), "values")
                return [_value(member, depth) for member in members]
            case "kvlistValue":
                pairs = as_object(content, "`kvlistValue`").get("values")
                return _attributes(pairs, building.deeper(depth))
            case _:
                continue
        return building.plain(content, depth)
    return None


def _is_typed(value: object) -> bool:
    """In a plain mapping of attributes, a value may be `{"intValue": 1}` or a plain map itself."""
    return isinstance(value, dict) and len(value) == 1 and usual_name(*value) in _TYPES


def _padded(encoded: str) -> str:
    return encoded + "=" * (-len(encoded) % 4)
