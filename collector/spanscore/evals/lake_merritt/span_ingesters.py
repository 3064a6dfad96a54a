"""The ingesters for OpenTelemetry traces. Their items keep the trace that they came from."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from spanscore.errors import DataError
from spanscore.evals.datasets.values import as_text, find
from spanscore.evals.item import Item
from spanscore.evals.lake_merritt.problems import with_problems
from spanscore.evals.packs.schema import SpanKind
from spanscore.evals.scorer import ingester
from spanscore.evals.sources import traces_in
from spanscore.evals.wording import counted
from spanscore.otlp.encode import json_documents
from spanscore.otlp.files import read_trace_file
from spanscore.trace.records import Batch
from spanscore.trace.span import Span
from spanscore.trace.trace import Trace

_NO_EXPECTED_OUTPUT = "No expected output specified"


@ingester
def generic_otel(
    path: Path,
    *,
    input_field: str = "attributes.input",
    output_field: str = "attributes.output",
    expected_output_field: str | None = None,
    default_expected_output: str = _NO_EXPECTED_OUTPUT,
    id_field: str = "trace_id",
    include_trace_context: bool = True,
    span_kind_filter: tuple[SpanKind, ...] | None = None,
    metadata_fields: Mapping[str, str] | None = None,
) -> Iterator[Item | DataError]:
    """An item for each trace. Each field is from the first span in the file that has it."""
    made = left_out = 0
    for trace in _traces(path):
        if isinstance(trace, DataError):
            yield trace
            continue
        in_file = (trace.span(record.span_id) for record in trace._records.spans)
        spans = [s for s in in_file if s and (not span_kind_filter or s.kind in span_kind_filter)]
        if not (text := as_text(_first(spans, input_field))):
            left_out += 1
            continue
        metadata = {"trace_id": trace.trace_id, **_fields(spans, metadata_fields)}
        if include_trace_context:
            metadata["otel_trace"] = {"resourceSpans": [{"scopeSpans": [{"spans": _otlp(trace)}]}]}
        expected = expected_output_field and as_text(_first(spans, expected_output_field))
        made += 1
        yield Item(
            id=as_text(_first(spans, id_field)) or trace.trace_id,
            input=text,
            output=as_text(_first(spans, output_field)) or "",
            expected_output=expected or default_expected_output,
            metadata=metadata,
            trace=trace,
        )
    kinds = f"{' or '.join(span_kind_filter)} " if span_kind_filter else ""
    lack = f"no {kinds}span has {input_field!r}"
    if not made:
        raise DataError(f"{path}: {lack}; set input_field, or remove ingestion from the pack")
    if left_out:
        note = f"{path}: left out {counted(left_out, 'trace')}, in which {lack}."
        logging.getLogger(__name__).warning(note)


@ingester
def openinference(
    path: Path,
    *,
    span_kind_filter: tuple[SpanKind, ...] | None = None,
    metadata_fields: Mapping[str, str] | None = None,
    default_expected_output: str | None = None,
) -> Iterator[Item | DataError]:
    """An item for each span that has a kind."""
    for trace in _traces(path):
        if isinstance(trace, DataError):
            yield trace
            continue
        for span in trace.steps:
            if not span_kind_filter or span.kind in span_kind_filter:
                place = {"trace_id": span.trace_id, "span_id": span.span_id, "span_kind": span.kind}
                yield replace(
                    Item.of(trace, span),
                    expected_output=default_expected_output,
                    metadata={**place, **_fields([span], metadata_fields)},
                )


def _traces(path: Path) -> Iterator[Trace | DataError]:
    return with_problems(
        lambda report: map(Trace, traces_in(read_trace_file(path, on_problem=report)))
    )


def _fields(spans: list[Span], paths: Mapping[str, str] | None) -> dict[str, Any]:
    return {key: _first(spans, path) for key, path in (paths or {}).items()}


def _first(spans: list[Span], path: str) -> Any:
    values = (_value(span, path) for span in spans)
    return next((value for value in values if value is not None), None)


def _value(span: Span, path: str) -> Any:
    """An attribute, or else what is at a dotted path in the span's OTLP/JSON."""
    if path.startswith("attributes."):
        return span.attributes.get(path.removeprefix("attributes."))
    if path in ("trace_id", "span_id", "name"):
        return getattr(span, path)
    camel_case = ".".join(to_camel(part) if "_" in part else part for part in path.split("."))
    return find(_otlp(Trace(Batch([span._record])))[0], camel_case)


def _otlp(trace: Trace) -> list[dict[str, Any]]:
    [document] = json_documents(Batch(trace._records.spans))
    scopes = (scope for resource in document["resourceSpans"] for scope in resource["scopeSpans"])
    return [span for scope in scopes for span in scope["spans"]]
