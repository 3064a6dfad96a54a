"""How a command hands over its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanscore.cli.terminal import warn

if TYPE_CHECKING:
    from spanscore.analysis.reports.blocks import Report

ReportFiles = Annotated[
    list[Path] | None,
    typer.Option("--report", metavar="FILE", help="Write a report: .html, .md or .json."),
]


def deliver(report: "Report", *, as_json: bool, files: Sequence[Path] | None = None) -> None:
    """Prints the report's blocks or its data, and writes it to the files."""
    from spanscore.analysis.reports import files as report_files
    from spanscore.cli.printing import print_report

    report_files.check_reports(files or ())
    # Files come first, since a reader such as `head` may end the printing early.
    notes = [report_files.write_report(report, path) for path in files or ()]
    if as_json:
        print(report_files.as_json(report), end="")
    else:
        print_report(report)
    for note in filter(None, notes):
        warn(note)
