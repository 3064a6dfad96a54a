"""Redaction of every field of a span or a log record that can hold text."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import orjson

from spanscore.trace.privacy.redaction import Redaction
from spanscore.trace.records import Batch, LogRecord, SpanRecord

# The times, ids and counts of an event, a link or a scope, which make it what it is.
_FRAME = ("time_unix_nano", "trace_id", "span_id", "flags", "dropped_attributes_count")


def redacted(batch: Batch, redaction: Redaction) -> Batch:
    records = _Records(redaction)
    return Batch(list(map(records.span, batch.spans)), list(map(records.log, batch.logs)))


class _Records:
    def __init__(self, redaction: Redaction) -> None:
        self._redaction = redaction
        self._origin = cache(self._redacted_origin)  # a batch has few

    def span(self, span: SpanRecord) -> SpanRecord:
        changed = self._origin(span.service, span.resource, span.scope, span.resource_schema_url)
        texts = span.name, span.status_message, span.trace_state, span.attributes, span.links
        if self._redaction.may_apply("\n".join(filter(None, (*texts, span.events)))):
            redact = self._redaction.value
            span = span._replace(
                name=redact(span.name),
                status_message=redact(span.status_message),
                trace_state=redact(span.trace_state),
                attributes=self._json(span.attributes, redact),
                events=self._json(span.events, self._each_framed),
                links=self._json(span.links, self._each_framed),
            )
        if "},{" in span.events:
            span = span._replace(events=_rewritten(span.events, self._streamed))
        return span._replace(**changed) if changed else span

    def log(self, log: LogRecord) -> LogRecord:
        changed = self._origin(log.service, log.resource, log.scope, log.resource_schema_url)
        texts = log.event_name, log.severity_text, log.body, log.attributes
        if self._redaction.may_apply("\n".join(filter(None, texts))):
            redact = self._redaction.value
            log = log._replace(
                event_name=redact(log.event_name),
                severity_text=redact(log.severity_text),
                body=log.body and self._json(log.body, redact),
                attributes=self._json(log.attributes, redact),
            )
        return log._replace(**changed) if changed else log

    def _redacted_origin(
        self, service: str | None, resource: str, scope: str, schema_url: str | None
    ) -> dict[str, Any]:
        redact = self._redaction.value
        fields = {
            "service": redact(service, "service.name"),
            "resource": self._json(resource, redact),
            "scope": self._json(scope, self._framed),
            "resource_schema_url": redact(schema_url),
        }
        return {} if (*fields.values(),) == (service, resource, scope, schema_url) else fields

    def _json(self, document: str, change: Callable[[Any], Any]) -> str:
        return _rewritten(document, change) if self._redaction.may_apply(document) else document

    def _each_framed(self, listed: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return list(map(self._framed, listed))

    def _framed(self, fields: dict[str, Any]) -> dict[str, Any]:
        redact = self._redaction.value
        return {key: value if key in _FRAME else redact(value) for key, value in fields.items()}

    def _streamed(self, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Events of one name may each hold a chunk of one reply."""
        events = [{**event, "attributes": {**event["attributes"]}} for event in events]
        streams: defaultdict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        for event in events:
            for key, value in event["attributes"].items():
                if isinstance(value, str) and not value.startswith(('{"', '[{"')):
                    streams[event["name"], key].append(event["attributes"])
        for (_, key), holders in streams.items():
            if len(holders) > 1:
                chunks = self._redaction.chunks([holder[key] for holder in holders])
                for holder, chunk in zip(holders, chunks, strict=True):
                    holder[key] = chunk
        return events


def _rewritten(document: str, change: Callable[[Any], Any]) -> str:
    changed = change(value := orjson.loads(document))
    return document if changed == value else orjson.dumps(changed).decode()
