import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Since, Url, Where
from spanscore.cli.terminal import counted, progress, warn
from spanscore.errors import SpanscoreError
from spanscore.evals.wording import left_unsettled


def export(
    ids: Annotated[list[str] | None, typer.Argument(help="Traces' ids, or their starts.")] = None,
    where: Where = None,
    since: Since = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here; gzipped if named .gz."),
    ] = None,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Write stored traces, with their log records, as OTLP/JSON lines."""
    from spanscore.analysis.export import Export, json_lines
    from spanscore.analysis.reports.files import is_one_of
    from spanscore.evals.sources import Filter
    from spanscore.store.sharing import open_store

    if output and is_one_of(output, [db]):
        raise SpanscoreError(f"{output} is the store itself. Name another file with -o.")
    wanted, spans, logs = Filter(where, since), 0, 0
    with open_store(db, url, create=False) as store:
        chosen = Export(store, ids or [], wanted)
        if any(wanted) and (unsettled := store.unsettled()):
            warn(left_unsettled(unsettled))
        with _writing(output) as file, progress("Exporting", len(chosen.trace_ids)) as advance:
            for batch in chosen.batches():
                file.writelines(json_lines(batch))
                spans, logs = spans + len(batch.spans), logs + len(batch.logs)
                advance(1)
    traces = counted(len(chosen.trace_ids), "trace")
    warn(f"Exported {counted(spans, 'span')} and {counted(logs, 'log record')} of {traces}.")


@contextmanager
def _writing(path: Path | None) -> Iterator[BinaryIO | gzip.GzipFile]:
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        with gzip.open(path, "wb", 6) if path.suffix == ".gz" else path.open("wb") as file:
            yield file
    except OSError as error:
        raise SpanscoreError(f"Cannot write {path}: {error.strerror}.") from None
