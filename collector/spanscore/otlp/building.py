"""Builds records from plain Python values, for the reader of any format.

Equal telemetry gives equal records, byte for byte, and every record can be stored. A reader
hands over ids as bytes or text, and attribute values that are JSON already: `plain` makes them so.
"""

import base64
import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from spanscore.errors import DataError
from spanscore.otlp.limits import MAX_NESTING
from spanscore.trace.dialects import kind_of
from spanscore.trace.records import LogRecord, SpanRecord
from spanscore.trace.values import well_formed

# Each name stands at its number in OTLP.
SPAN_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
STATUSES = ("UNSET", "OK", "ERROR")

INT32, INT64 = range(-(2**31), 2**31), range(-(2**63), 2**63)
UINT32, UINT64 = range(2**32), range(2**64)

BAD_TIME = "a time is not a whole number of nanoseconds since 1970"
BAD_COUNT = "flags, a severity or a dropped count is not a 32-bit whole number"

_HEX_ID = re.compile("(?:[0-9a-fA-F]{16}){1,2}")
_BASE64_ID = re.compile("[A-Za-z0-9+/_-]{11}=|[A-Za-z0-9+/_-]{22}==")

Attributes = dict[str, Any]
Id = bytes | str


class BadRecord(DataError):
    """One span or log record is unusable. The message is a fixed phrase, so it can be counted."""


class Source(NamedTuple):
    """What the records of one resource and scope share."""

    service: str | None
    resource: str
    resource_schema_url: str | None
    scope: str = '{"name":""}'

    def in_scope(
        self,
        name: str,
        version: str = "",
        attributes: Attributes | None = None,
        schema_url: str = "",
        dropped_attributes_count: int = 0,
    ) -> "Source":
        scope = {"name": name} | _those_set(
            version=version,
            attributes=attributes,
            schema_url=schema_url,
            dropped_attributes_count=_count(dropped_attributes_count),
        )
        return self._replace(scope=_json(scope))


def source(resource: Attributes, schema_url: str = "") -> Source:
    service = _text_or_none(resource.get("service.name"))
    return Source(service, _json(resource), _text_or_none(schema_url))


def event(
    name: str, time_ns: int, attributes: Attributes, dropped_attributes_count: int = 0
) -> dict[str, Any]:
    always = {"name": name, "time_unix_nano": _time(time_ns), "attributes": attributes}
    return always | _those_set(dropped_attributes_count=_count(dropped_attributes_count))


def link(
    trace_id: Id,
    span_id: Id,
    attributes: Attributes,
    trace_state: str = "",
    flags: int = 0,
    dropped_attributes_count: int = 0,
) -> dict[str, Any]:
    """OTLP allows a link with no valid ids, for the sake of its attributes. They become null."""
    always = {"trace_id": valid_trace_id(trace_id), "span_id": valid_span_id(span_id)}
    return (always | {"attributes": attributes}) | _those_set(
        trace_state=trace_state,
        flags=_count(flags),
        dropped_attributes_count=_count(dropped_attributes_count),
    )


def span_record(
    source: Source,
    *,
    trace_id: Id,
    span_id: Id,
    parent_span_id: Id,
    name: str,
    start_ns: int,
    end_ns: int,
    attributes: Attributes,
    otel_kind: int = 0,
    status: int = 0,
    status_message: str = "",
    events: Sequence[dict[str, Any]] = (),
    links: Sequence[dict[str, Any]] = (),
    trace_state: str = "",
    flags: int = 0,
    dropped_attributes_count: int = 0,
    dropped_events_count: int = 0,
    dropped_links_count: int = 0,
) -> SpanRecord:
    trace, span, parent = (
        valid_trace_id(trace_id),
        valid_span_id(span_id),
        valid_span_id(parent_span_id),
    )
    if not trace:
        raise BadRecord("the trace id must be 16 bytes (32 hex digits) and not all zero")
    if not span:
        raise BadRecord("the span id must be 8 bytes (16 hex digits) and not all zero")
    if not parent and parent_span_id and _hex(parent_span_id) != "0" * 16:
        raise BadRecord("the parent span id must be 8 bytes (16 hex digits) or empty")
    name = well_formed(name)
    return SpanRecord(
        trace,
        span,
        parent,
        name,
        _text_or_none(kind_of(name, attributes)),
        SPAN_KINDS[otel_kind if 0 <= otel_kind < len(SPAN_KINDS) else 0],
        source.service,
        _time(start_ns),
        _time(end_ns),
        STATUSES[status if 0 <= status < len(STATUSES) else 0],
        _text_or_none(status_message),
        _json(attributes),
        _json(events) if events else "[]",
        _json(links) if links else "[]",
        source.resource,
        source.scope,
        source.resource_schema_url,
        _text_or_none(trace_state),
        _count(flags),
        _count(dropped_attributes_count),
        _count(dropped_events_count),
        _count(dropped_links_count),
    )


def log_record(
    source: Source,
    *,
    trace_id: Id,
    span_id: Id,
    time_ns: int,
    body: Any,
    attributes: Attributes,
    observed_ns: int = 0,
    event_name: str = "",
    severity_number: int = 0,
    severity_text: str = "",
    flags: int = 0,
    dropped_attributes_count: int = 0,
) -> LogRecord:
    """As OTLP asks, a log record with an invalid id is kept, and belongs to no trace."""
    if severity_number not in INT32:
        raise BadRecord(BAD_COUNT)
    return LogRecord(
        trace_id=valid_trace_id(trace_id),
        span_id=valid_span_id(span_id),
        time_ns=_time(time_ns),
        observed_ns=_time(observed_ns),
        event_name=_text_or_none(event_name or attributes.get("event.name")),
        severity_number=severity_number,
        severity_text=_text_or_none(severity_text),
        service=source.service,
        body=None if body is None else _json(body),
        attributes=_json(attributes),
        resource=source.resource,
        scope=source.scope,
        resource_schema_url=source.resource_schema_url,
        flags=_count(flags),
        dropped_attributes_count=_count(dropped_attributes_count),
    )


def plain(value: Any, depth: int = 0) -> Any:
    """A value as records hold it: JSON, with 64-bit integers and within the nesting limit."""
    match value:
        case float() if math.isnan(value):
            return "NaN"
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case int() if value not in INT64:
            return str(value)
        case bytes():
            return base64.b64encode(value).decode()
        case list():
            depth = deeper(depth)
            return [plain(member, depth) for member in value]
        case dict():
            depth = deeper(depth)
            return {key: plain(member, depth) for key, member in value.items()}
    return value


def deeper(depth: int) -> int:
    """The depth inside one more array or map."""
    if depth >= MAX_NESTING:
        raise BadRecord(f"a value is nested more than {MAX_NESTING} levels deep; flatten it")
    return depth + 1


def _json(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        mended = well_formed(json.dumps(value, ensure_ascii=False))
        return orjson.dumps(orjson.loads(mended)).decode()


def _text_or_none(value: object) -> str | None:
    return well_formed(value) if value and isinstance(value, str) else None


def _those_set(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < UINT64.stop:
        raise BadRecord(BAD_TIME)
    return nanoseconds


def _count(number: int) -> int:
    if not 0 <= number < UINT32.stop:
        raise BadRecord(BAD_COUNT)
    return number


def _hex(sent: Id) -> str:
    if isinstance(sent, bytes):
        return sent.hex()
    if _HEX_ID.fullmatch(sent):
        return sent.lower()
    return base64.urlsafe_b64decode(sent).hex() if _BASE64_ID.fullmatch(sent) else ""


def valid_trace_id(sent: Id) -> str | None:
    digits = _hex(sent)  # Jaeger's and Zipkin's older clients make 64-bit trace ids.
    return digits.zfill(32) if len(digits) in (16, 32) and digits.strip("0") else None


def valid_span_id(sent: Id) -> str | None:
    digits = _hex(sent)
    return digits if len(digits) == 16 and digits.strip("0") else None
