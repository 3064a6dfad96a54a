"""Writing to a terminal. Users' text never reaches it as control codes or as markup."""

import logging
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import typer

from spanscore.analysis.reports.figures import dollars as dollars
from spanscore.analysis.reports.text import harmless as harmless
from spanscore.analysis.reports.text import one_line as one_line
from spanscore.errors import SpanscoreError
from spanscore.evals.wording import counted as counted

_COLOURS = {"passed": 32, "failed": 31, "error": 35, "skipped": 33, "heading": 1}
_PLAIN_PROGRESS_SECONDS = 5.0


def coloured(text: str, outcome: str | None) -> str:
    if not outcome or not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_COLOURS[outcome]}m{text}\x1b[0m"


def warn(message: str) -> None:
    print(harmless(message), file=sys.stderr, flush=True)


def ask_first(said: str, mend: str, declined: str) -> None:
    """Raises SpanscoreError unless somebody at the terminal agrees to go on."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise SpanscoreError(f"{said} To agree to that, {mend}.")
    with suppress(typer.Abort):
        if typer.confirm(f"{said} Go on?", err=True):
            return
    raise SpanscoreError(declined)


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], *, right: Collection[int] = ()
) -> None:
    """Cells have to be harmless and on one line. Columns numbered in `right` are aligned so."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in right else cell + padding

    for row in (header, ["─" * width for width in widths], *rows):
        print("  ".join(padded(column, cell) for column, cell in enumerate(row)).rstrip())


@contextmanager
def progress(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to advance by. A bar on a terminal; elsewhere a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(doing, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    done, told_at = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, told_at
        done += amount
        if time.monotonic() - told_at > _PLAIN_PROGRESS_SECONDS:
            told_at = time.monotonic()
            warn(f"{doing}: {done / total:.0%}" if total else f"{doing}: {done:,}")

    yield advance


class LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return harmless(super().format(record))
