"""A report as a file, in the format that its suffix names."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from spanscore.analysis.reports.blocks import Report
from spanscore.analysis.reports.markdown import as_markdown
from spanscore.drafts import draft_of_file, publish
from spanscore.errors import DataError
from spanscore.evals.gates.baseline import is_baseline
from spanscore.store.location import Location

PDF_ADVICE = "For a PDF, open it in a browser and print it."


def check_reports(paths: Sequence[Path], inputs: Sequence[Location] = ()) -> None:
    """Raise now what writing would raise after a long run, or if it would destroy an input."""
    for path in paths:
        renderer(path)
        check_file(written_as(path), inputs)


def write_report(report: Report, path: Path) -> str | None:
    """Returns what the user has to be told, if anything."""
    write_file(written_as(path), renderer(path)(report))
    return None if written_as(path) == path else f"Wrote {written_as(path)}. {PDF_ADVICE}"


def written_as(path: Path) -> Path:
    return path.with_suffix(".html") if path.suffix.lower() == ".pdf" else path


def check_file(path: Path, inputs: Sequence[Location] = ()) -> None:
    with draft_of_file(path) as draft:
        draft.touch()
        refuse_to_destroy(path, inputs)


def refuse_to_destroy(path: Path, inputs: Sequence[Location]) -> None:
    if is_one_of(path, inputs):
        raise DataError(f"{path} is a file that this command reads. Write to another file.")
    if path.suffix.lower() == ".json" and is_baseline(path):
        raise DataError(f"{path} is a baseline. Write to another file.")


def is_one_of(path: Path, inputs: Sequence[Location]) -> bool:
    files = [one for one in inputs if isinstance(one, Path) and os.path.exists(one)]  # noqa: PTH110 (it can raise)
    return path.exists() and any(map(path.samefile, files))


def write_file(path: Path, text: str) -> None:
    """The file appears whole or not at all, in a folder that is made if need be."""
    with draft_of_file(path) as draft:
        draft.write_text(text, "utf-8", errors="backslashreplace", newline="\n")
        publish(draft, path)


def append_to_file(path: Path, text: str) -> None:
    """After an empty line, if the file has anything in it."""
    with draft_of_file(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(f"\n\n{text}" if file.tell() else text)


def renderer(path: Path) -> Callable[[Report], str]:
    match written_as(path).suffix.lower():
        case ".md" | ".markdown":
            return as_markdown
        case ".json":
            return as_json
        case ".html" | ".htm":
            from spanscore.analysis.reports.page import as_html  # Jinja is slow to import

            return as_html
    raise DataError(f"{path}: a report's name must end in .html, .md, .json or .pdf")


def as_json(report: Report) -> str:
    return json.dumps({**report.data, **report.appendix}, indent=2) + "\n"
