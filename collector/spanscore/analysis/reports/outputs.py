"""All the files that a run is reported in."""

from collections.abc import Sequence
from pathlib import Path

from spanscore.analysis.reports.files import (
    append_to_file,
    check_file,
    check_reports,
    write_file,
    write_report,
    written_as,
)
from spanscore.analysis.reports.run import run_report
from spanscore.analysis.reports.run.junit import as_junit
from spanscore.analysis.reports.run.pack_report import PackReport, asks_for_file
from spanscore.analysis.reports.run.pull_request import as_summary
from spanscore.errors import DataError
from spanscore.evals.packs.schema import Reporting
from spanscore.store.api import Store
from spanscore.store.location import Location


def check_run_reports(
    *,
    files: Sequence[Path] = (),
    junit: Path | None = None,
    summary: Path | None = None,
    reporting: Reporting | None = None,
    inputs: Sequence[Location] = (),
    also_written: Sequence[Path] = (),
) -> None:
    """Raise before a run what `write_run_reports` would after it, or if an input would be lost."""
    check_reports(files, inputs)
    of_pack = _of_pack(reporting)
    others = [path for path in (junit, summary, of_pack and of_pack.path) if path]
    for path in others:
        check_file(path, inputs)
    targets = [path.resolve() for path in (*map(written_as, files), *others, *also_written)]
    for path in filter(None, (junit, summary, *also_written)):
        if targets.count(path.resolve()) > 1:
            raise DataError(f"{path} is named for two reports. Give each a file of its own.")


def write_run_reports(
    store: Store,
    run_id: str,
    *,
    files: Sequence[Path] = (),
    junit: Path | None = None,
    summary: Path | None = None,
    reporting: Reporting | None = None,
) -> list[str]:
    """Returns what to tell the user."""
    of_pack = _of_pack(reporting)
    notes = []
    if junit:
        write_file(junit, as_junit(store, run_id))
    if summary:
        append_to_file(summary, as_summary(store, run_id))
    if files or of_pack:
        report = run_report(store, run_id)
        notes += [write_report(report, path) for path in files]
        # Last, since a mistake in a template must not cost the others.
        notes += [of_pack.write(report)] if of_pack else []
    elif reporting:
        notes.append("The pack's reporting has no output_path. For a file, add --report FILE.md.")
    return [note for note in notes if note]


def _of_pack(reporting: Reporting | None) -> PackReport | None:
    return PackReport(reporting) if reporting and asks_for_file(reporting) else None
