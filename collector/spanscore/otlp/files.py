"""Reads trace files, whose format is told from their content and never from their name."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from pydantic_core import from_json

from spanscore.errors import DataError
from spanscore.otlp.decoded import Decoded
from spanscore.otlp.documents import json_objects
from spanscore.otlp.formats import Piece, holds_traces, read_documents
from spanscore.otlp.from_protobuf import decode_protobuf
from spanscore.otlp.limits import MAX_DOCUMENT_BYTES, MIB
from spanscore.otlp.opening import InputFile, opened
from spanscore.otlp.refusals import Refusal
from spanscore.otlp.signals import LOGS, TRACES
from spanscore.otlp.window import Damage
from spanscore.trace.records import Batch

FORMATS = (
    "A trace file holds OTLP (JSON or protobuf), a download from Jaeger, Tempo, Zipkin or "
    "Langfuse, or the output of Python's console exporter."
)
_MAX_PROBLEMS_BEFORE_A_TRACE = 1000


def read_trace_files(
    files: Iterable[InputFile],
    *,
    on_problem: Callable[[str], None],
    on_progress: Callable[[int], None] | None = None,
) -> Iterator[Batch]:
    """Like `read_trace_file`, but a file with nothing to read is one more problem."""
    for file in files:
        try:
            yield from read_trace_file(file, on_problem=on_problem, on_progress=on_progress)
        except DataError as error:
            on_problem(str(error))


def read_trace_file(
    path: InputFile,
    *,
    on_problem: Callable[[str], None],
    on_progress: Callable[[int], None] | None = None,
) -> Iterator[Batch]:
    """Yield a batch for each document or message of the file.

    Damaged parts and rejected records go to `on_problem`, and the rest is still read. A file
    with no spans or logs to read raises DataError. `on_progress` is told of each read, in bytes.
    """
    problems: list[str] = []  # held back until the file proves to be a trace file
    recognised = has_records = False
    for place, piece in _read(path, on_progress):
        if isinstance(piece, str):
            problems.append(f"{path}:{place}: {piece}")
        else:
            recognised = True
            problems += [f"{path}:{place}: {problem}" for problem in piece.problems()]
        if recognised:
            for problem in problems:
                on_problem(problem)
            problems.clear()
        elif len(problems) > _MAX_PROBLEMS_BEFORE_A_TRACE:
            break
        if isinstance(piece, Decoded):
            has_records = has_records or bool(piece.batch or piece.rejected)
            if piece.batch:
                yield piece.batch
    if problems:
        raise DataError(f"{problems[0]}\nNothing in {path} could be read. {FORMATS}")
    if not has_records:
        raise DataError(f"{path}: it holds no spans or logs. {FORMATS}")


def looks_like_traces(path: InputFile) -> bool:
    """Whether the first MiB is of a trace file, sound or not. Raises DataError if unreadable."""
    recognised = False
    try:
        with opened(path) as file:
            recognised = _is_head_of_traces(file.peek())
    except DataError:
        if not recognised:  # Otherwise it is cut short, and worth reading as far as it goes.
            raise
    return recognised


def _is_head_of_traces(head: bytes) -> bool:
    if _is_request(head) or _is_length_prefixed(head):
        return True
    text = head.decode(json.detect_encoding(head), errors="replace")
    return any(
        holds_traces(_beginning(document) if isinstance(document, Damage) else document)
        for _, document in json_objects(io.StringIO(text, newline=None))
    )


def _beginning(damage: Damage) -> dict[str, object]:
    with suppress(ValueError):
        if damage.text.startswith("{"):
            return dict(from_json(damage.text.rstrip(), allow_partial=True))
    return {}


def _read(path: InputFile, on_progress: Callable[[int], None] | None) -> Iterator[Piece]:
    with opened(path, on_progress) as file:
        head = file.peek()
        if _is_request(head):
            yield 1, _protobuf(file.read(MAX_DOCUMENT_BYTES + 1))
        elif _is_length_prefixed(head):
            yield from _length_prefixed(file)
        else:
            text = io.TextIOWrapper(file, json.detect_encoding(head), errors="surrogateescape")
            yield from read_documents(json_objects(text))


def _is_request(head: bytes) -> bool:
    # A request opens with 0x0A, which is also a newline. But a control character soon follows,
    # the tag of its list of scopes or of an attribute's value, and JSON has none.
    return head[:1] == b"\n" and b"\x12" in head[:1024]


def _is_length_prefixed(head: bytes) -> bool:
    return _is_request(head[4:1028]) and head[0] < 0x20


def _length_prefixed(file: io.BufferedReader) -> Iterator[Piece]:
    """What the OpenTelemetry Collector's file exporter writes with `format: proto`."""
    number = 0
    while prefix := file.read(4):
        number += 1
        size = int.from_bytes(prefix)
        if len(prefix) < 4 or size > MAX_DOCUMENT_BYTES or len(message := file.read(size)) < size:
            yield number, "the file is cut short or damaged from this message on; export it again"
            return
        yield number, _protobuf(message)


def _protobuf(message: bytes) -> Decoded | str:
    """Protobuf does not say which signal it holds, but a span has ids where a log has times."""
    if len(message) > MAX_DOCUMENT_BYTES:
        return f"this message is over {MAX_DOCUMENT_BYTES // MIB} MiB; split it into several"
    try:
        traces = decode_protobuf(TRACES, message)
        if traces.batch:
            return traces
        logs = decode_protobuf(LOGS, message)
    except Refusal:
        return "this message holds millions of tiny values; split it into several"
    except DataError as error:
        return f"{error}; export it again"
    return logs if any(log.time_ns or log.observed_ns for log in logs.batch.logs) else traces
