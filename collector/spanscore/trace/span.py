"""One span: what was sent, its place in the tree, and what it says in plain terms."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from spanscore.trace import gaps
from spanscore.trace.content import Content
from spanscore.trace.dialects import fields, withheld
from spanscore.trace.lazy import lazy
from spanscore.trace.queries import Spans
from spanscore.trace.records import LogRecord, SpanRecord
from spanscore.trace.values import dig, label

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def time_of(ns: int) -> datetime | None:
    """OTLP's 0 stands for a time that is not known."""
    return _EPOCH + timedelta(microseconds=ns // 1000) if ns else None


def milliseconds(start_ns: int, end_ns: int) -> float | None:
    """The time between, or None if either is unset or they are the wrong way round."""
    return (end_ns - start_ns) / 1e6 if 0 < start_ns <= end_ns else None


class Span:
    """A span of a trace. Whatever is nested is parsed when it is first asked for."""

    def __init__(self, record: SpanRecord, logs: Sequence[LogRecord] = ()) -> None:
        self.trace_id = record.trace_id
        self.span_id = record.span_id
        self.parent_span_id = record.parent_span_id
        self.name = record.name
        self.kind = record.kind
        self.otel_kind = record.otel_kind
        self.service = record.service
        self.start_ns = record.start_ns
        self.end_ns = record.end_ns
        self.status = record.status
        self.status_message = record.status_message
        self.parent: Span | None = None
        self.children = Spans()
        # For this package alone: the span as it was sent, and as the dialects read it.
        self._record = record
        self._content = Content(record, logs)
        self._dropped = bool(record.dropped_attributes_count or record.dropped_events_count)
        self._all: Sequence[Span] = ()
        self._length_limits: Collection[int] = ()

    def __repr__(self) -> str:
        return f"<Span {self.span_id} {self.name!r} {self.kind or 'plain'}>"

    @property
    def start_time(self) -> datetime | None:
        return time_of(self.start_ns)

    @property
    def duration_ms(self) -> float | None:
        return milliseconds(self.start_ns, self.end_ns)

    @property
    def ancestors(self) -> Spans:
        """From its parent outwards."""
        found, span = Spans(), self.parent
        while span:
            found.append(span)
            span = span.parent
        return found

    @property
    def descendants(self) -> Spans:
        """All the spans below it, by start."""
        found = list(self.children)
        for span in found:  # which grows as it is read
            found += span.children
        return Spans(sorted(found, key=lambda span: span.start_ns))

    @property
    def before(self) -> Spans:
        """The spans that had ended when it started, leaving out those above and below it."""
        return self._unrelated(span for span in self._all if 0 < span.end_ns <= self.start_ns)

    @property
    def after(self) -> Spans:
        """The spans that started once it had ended, leaving out those above and below it."""
        return self._unrelated(span for span in self._all if 0 < self.end_ns <= span.start_ns)

    def _unrelated(self, spans: Iterable["Span"]) -> Spans:
        related = {self, *self.ancestors, *self.descendants}
        return Spans(span for span in spans if span not in related)

    @property
    def tool_name(self) -> str | None:
        """For a TOOL span, the tool that it ran."""
        if self.kind != "TOOL":
            return None
        return self._content.read(fields.TOOL_NAME) or self.name.removeprefix("execute_tool ")

    @property
    def attributes(self) -> dict[str, Any]:
        return self._content.attributes

    @property
    def events(self) -> list[dict[str, Any]]:
        """Each has `name`, `time_unix_nano` and `attributes`."""
        return self._content.events

    @property
    def logs(self) -> list[dict[str, Any]]:
        """The span's log records by time: like events, with `body` and `severity` as well."""
        return self._content.logs

    @lazy
    def links(self) -> list[dict[str, Any]]:
        return list(orjson.loads(self._record.links))

    @lazy
    def resource(self) -> dict[str, Any]:
        return dict(orjson.loads(self._record.resource))

    @lazy
    def scope(self) -> dict[str, Any]:
        return dict(orjson.loads(self._record.scope))

    @property
    def input(self) -> str | None:
        """The user's text, a tool's arguments or a query; failing that, the input as sent."""
        return self._content.input

    @property
    def output(self) -> str | None:
        """The assistant's text or a tool's result; failing that, the output as sent."""
        return self._content.output

    @property
    def input_gap(self) -> str | None:
        """Why the telemetry does not hold all of the input, if it does not."""
        found, content = self.input, self._content
        return self._gap("The input", found, self.kind != "TOOL" and content.sent_in_part)

    @property
    def output_gap(self) -> str | None:
        """As `input_gap`. A span that failed and gave nothing has no gap."""
        found, content = self.output, self._content
        if found is None and self.failed and withheld.SIGN not in self.attributes:
            return None
        in_part = self.kind != "TOOL" and content.reply_in_part and self.truncated
        return self._gap("The output", found, in_part)

    def _gap(self, what: str, found: str | None, in_part: bool = False) -> str | None:
        limits = self._length_limits
        # Plain text does not show that it was cut, but it is then as long as the JSON that was.
        if found is not None and len(found) in limits:
            return gaps.cut(what, [len(found)])
        if found is not None and not in_part:
            return None
        if self._dropped:
            return gaps.dropped(what, events=not self._content.lost_attributes)
        if lengths := self._content.cut_lengths():
            return gaps.cut(what, lengths)
        return gaps.not_captured(what, [self]) if found is None else None

    @lazy
    def truncated(self) -> bool:
        """Whether the sender dropped attributes or events, or cut a value short."""
        return self._dropped or bool(self._content.cut_lengths())

    @lazy
    def failed(self) -> bool:
        """An exception event alone is no failure, since handled exceptions are recorded too."""
        content = self._content
        if self.status == "ERROR" or content.read(fields.FAILED):
            return True
        if self.kind == "TOOL" and (content.result.error or (self.children and self._childs_error)):
            return True
        return self.status == "UNSET" and content.read(fields.ERROR_TYPE) is not None

    @property
    def _childs_error(self) -> str | None:
        errors = (child._content.read(fields.PARENTS_ERROR) for child in self.children)
        return next(filter(None, errors), None)

    @property
    def error_type(self) -> str | None:
        if not self.failed:
            return None
        return self._exception("exception.type") or self._content.read(fields.ERROR_TYPE)

    @property
    def error_message(self) -> str | None:
        if not self.failed:
            return None
        result = self.output if self.kind == "TOOL" else None
        reported = self._content.read(fields.ERROR_MESSAGE) or self._childs_error
        return self._exception("exception.message") or self.status_message or reported or result

    def _exception(self, key: str) -> str | None:
        for event in reversed((*self.logs, *self.events)):
            if found := label(dig(event, "attributes", key)):
                return found
        return None
