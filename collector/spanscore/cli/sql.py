import signal
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Url
from spanscore.cli.terminal import harmless, one_line, print_table, warn
from spanscore.errors import SpanscoreError

if TYPE_CHECKING:
    import pyarrow as pa

TIMEOUT_SECONDS = 600
TERMINAL_ROWS, TERMINAL_CELL_WIDTH = 200, 60


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    PARQUET = "parquet"


def sql(
    query: Annotated[str, typer.Argument(help="One statement; - reads stdin.")],
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.TABLE,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Query the store with read-only SQL. Try: show tables"""
    from spanscore.store import results
    from spanscore.store.sharing import open_store

    # DuckDB can sit out a Ctrl-C until the query ends, and there is nothing here to tidy up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    on_terminal = sys.stdout.isatty()
    if format is Format.PARQUET and on_terminal:
        raise SpanscoreError("Parquet is binary. Send it to a file: > result.parquet")
    abridged = format is Format.TABLE and on_terminal
    text = sys.stdin.read() if query == "-" else query
    with open_store(db, url, create=False) as store:
        max_rows = TERMINAL_ROWS + 1 if abridged else None
        table = store.query(text, max_rows=max_rows, timeout=TIMEOUT_SECONDS)

    if format is Format.TABLE:
        _print_table(table, abridged=abridged)
    else:
        content = results.as_file(table, format)
        sys.stdout.buffer.write(harmless(content.decode()).encode() if on_terminal else content)


def _print_table(table: "pa.Table", *, abridged: bool) -> None:
    from pyarrow import types

    from spanscore.store import results

    def cell(value: Any) -> str:
        text = "NULL" if value is None else results.to_text(value)
        return one_line(text, TERMINAL_CELL_WIDTH if abridged else None)

    rows = results.rows(table.slice(0, TERMINAL_ROWS) if abridged else table)
    numeric = (types.is_integer, types.is_floating, types.is_decimal)
    print_table(
        [one_line(name) for name in table.column_names],
        [[cell(value) for value in row] for row in rows],
        right={n for n, type_ in enumerate(table.schema.types) if any(f(type_) for f in numeric)},
    )
    if table.num_rows > len(rows):
        warn(f"Only the first {TERMINAL_ROWS} rows are shown. For all, add --format csv.")
