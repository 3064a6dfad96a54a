"""How a command hands over its report."""

import json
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
    from spanscore.analysis.reports.files import write_report
    from spanscore.cli.printing import print_report

    # Files come first, since a reader such as `head` may end the printing early.
    notes = [write_report(report, path) for path in files or ()]
    if as_json:
        print(json.dumps(report.data, indent=2))
    else:
        print_report(report)
    for note in filter(None, notes):
        warn(note)
