"""The files that a page gives for `?download=NAME`: the same as the commands write."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from fastapi import Response

from spanscore.analysis.reports.blocks import Report
from spanscore.analysis.reports.files import write_report
from spanscore.analysis.reports.outputs import write_run_reports
from spanscore.analysis.results import export_run
from spanscore.errors import SpanscoreError
from spanscore.evals.gates.baseline import save_baseline
from spanscore.store.api import Store
from spanscore.web import responses
from spanscore.web.workbench import Workbench

REPORT_FILES = {
    "report.html": "Report, as a web page",
    "report.md": "Report, as Markdown",
    "report.json": "Report, as JSON",
}
RUN_FILES = {
    "results.xlsx": "Results, for Excel",
    "results.csv": "Results, as CSV",
    "results.json": "Results, as JSON",
    "results.parquet": "Results, as Parquet",
    **REPORT_FILES,
    "summary.md": "Summary, for a pull request",
    "junit.xml": "JUnit XML",
    "baseline.json": "Baseline, for a gate",
}
ReportFile = Literal["report.html", "report.md", "report.json"]

# A larger run's file is written by another process, so that the server goes on taking spans.
_MOST_SCORES_AT_HOME = 20_000


def report_file(report: Report, of: str, name: ReportFile) -> Response:
    return responses.download(f"{of}-{name}", partial(write_report, report))


def run_file(bench: Workbench, run_id: str, name: str, saved_as: str = "") -> Response:
    if name not in RUN_FILES:
        raise SpanscoreError(f"A run has these files to download: {', '.join(RUN_FILES)}.")
    query = "SELECT count(*) FROM scores WHERE run_id = $run"
    write: Callable[[Path], None] = partial(_write, bench.store, run_id, name)
    if bench.store.query(query, {"run": run_id})[0][0].as_py() > _MOST_SCORES_AT_HOME:
        write = partial(bench.background.call, _write, run_id, name, timeout=600)
    return responses.download(saved_as or f"{run_id}-{name}", write)


def _write(store: Store, run_id: str, name: str, path: Path) -> None:
    match Path(name).stem:
        case "results":
            export_run(store, run_id, path)
        case "report":
            write_run_reports(store, run_id, files=[path])
        case "summary":
            write_run_reports(store, run_id, summary=path)
        case "junit":
            write_run_reports(store, run_id, junit=path)
        case "baseline":
            save_baseline(store, run_id, path)
            if not path.exists():
                raise SpanscoreError("No item of this run passed or failed, so it has no baseline.")
