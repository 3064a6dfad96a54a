"""The report that a pack's `reporting` asks for."""

import os
from pathlib import Path

from spanscore.analysis.reports.blocks import Report
from spanscore.analysis.reports.files import PDF_ADVICE, renderer, write_file
from spanscore.evals.packs.schema import Reporting

_DEFAULT_NAME = "spanscore-report"
_SUFFIXES = {"markdown": ".md", "html": ".html", "pdf": ".html", "json": ".json"}
_FORMATS = {".md": "markdown", ".html": "html", ".htm": "html", ".pdf": "pdf", ".json": "json"}


def asks_for_file(reporting: Reporting) -> bool:
    """Most of Lake Merritt's packs say `format: markdown`, and expect no file from it."""
    return bool(reporting.format != "markdown" or reporting.template or reporting.output_path)


class PackReport:
    def __init__(self, reporting: Reporting) -> None:
        self._format = _format(reporting)
        suffix = _SUFFIXES[self._format]
        self.path = _path(reporting.output_path or "", suffix)
        self._render = renderer(Path(f"report{suffix}"))
        if reporting.template:
            from spanscore.analysis.reports.run.template import ReportTemplate  # Jinja is slow

            self._render = ReportTemplate(reporting.template, html=suffix == ".html").render

    def write(self, report: Report) -> str:
        """Returns what to tell the user."""
        write_file(self.path, self._render(report))
        return f"Wrote {self.path}.{f' {PDF_ADVICE}' if self._format == 'pdf' else ''}"


def _format(reporting: Reporting) -> str:
    """As it is set, or else as the names of the files show it: `mine.html.j2` makes HTML."""
    if "format" in reporting.model_fields_set:
        return reporting.format
    template = reporting.template.name if reporting.template else ""
    suffixes = [Path(reporting.output_path or "").suffix, *reversed(Path(template).suffixes)]
    return next(filter(None, (_FORMATS.get(one.lower()) for one in suffixes)), reporting.format)


def _path(written: str, suffix: str) -> Path:
    """A suffix that belongs to another format gives way, so that a name never misleads."""
    path = Path(os.path.expanduser(written))  # noqa: PTH111 (Path's raises for an unknown user)
    if written.endswith("/") or os.path.isdir(path):  # noqa: PTH112 (Path's can raise)
        return path / f"{_DEFAULT_NAME}{suffix}"
    named = _FORMATS.get(path.suffix.lower())
    return (
        path.with_suffix(suffix)
        if named == "pdf" or (named and _SUFFIXES[named] != suffix)
        else path
    )
