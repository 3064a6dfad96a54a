"""Cases in a file: a new one, or one that people may have edited since."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from spanscore.analysis.dataset.cases import METADATA
from spanscore.drafts import draft_of_file, publish
from spanscore.errors import DataError, refuse
from spanscore.evals.datasets import read_items, write_table
from spanscore.evals.datasets.columns import METADATA_PREFIX, PARTS
from spanscore.evals.datasets.table import BadRow
from spanscore.evals.datasets.values import plain
from spanscore.evals.item import Item

# With no `output`, a run that lacks a target cannot score the old answers by mistake.
_PARTS = ("id", "input", "expected_output")
_OF_TEXT_CELLS = (".csv", ".tsv", ".xlsx")  # where only a prefixed column is read back as JSON
_ANOTHER_FILE = "Write the new cases to another file: a run takes several."


def json_lines(cases: Iterable[Item]) -> Iterator[bytes]:
    for case in cases:
        try:
            row = dict(zip((*_PARTS, *METADATA), map(plain, _values(case)), strict=True))
        except BadRow as bad:
            raise DataError(f"The trace {case.id} cannot be written: {bad}") from None
        yield orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)


def write_cases(
    path: Path, cases: Iterable[Item], parts: Sequence[str] = _PARTS, keys: Sequence[str] = METADATA
) -> None:
    prefix = METADATA_PREFIX if path.suffix.lower() in _OF_TEXT_CELLS else ""
    columns = [*parts, *(prefix + key for key in keys)]
    write_table(path, columns, (_values(case, parts, keys) for case in cases))


def cases_in(path: Path) -> list[Item]:
    """Those of a file that is to be added to. Raises if that could lose any of it."""
    suffix = path.suffix.lower()
    if not (path.exists() and path.stat().st_size):
        return []
    if suffix == ".xlsx":
        raise DataError(f"{path}: adding to it would lose its formats and sheets. {_ANOTHER_FILE}")
    known = list(read_items(path, on_problem=refuse))
    if suffix != ".jsonl" and not any("observed_outcome" in case.metadata for case in known):
        raise DataError(
            f"{path}: `spanscore dataset` did not write it, and would change its layout. "
            + _ANOTHER_FILE
        )
    return known


def append_cases(path: Path, known: Sequence[Item], cases: Iterable[Item]) -> None:
    """JSON lines are added to the end; any other file is written again, with all its columns."""
    with draft_of_file(path) as draft:
        shutil.copy(path, draft)
        if path.suffix.lower() == ".jsonl":
            ended = draft.read_bytes().endswith(b"\n")
            with draft.open("ab") as file:
                file.writelines(chain([] if ended else [b"\n"], json_lines(cases)))
        else:
            parts = PARTS if any(case.output for case in known) else _PARTS
            keys = dict.fromkeys(chain(*(case.metadata for case in known), METADATA))
            write_cases(draft, chain(known, cases), parts, list(keys))
        if not _still_holds(draft, known):
            raise DataError(
                f"{path}: its rows would be read otherwise beside the new ones. Name its "
                f"columns {', '.join(_PARTS)}, and save it as UTF-8. Or: {_ANOTHER_FILE}"
            )
        shutil.copymode(path, draft)
        publish(draft, path)


def _still_holds(draft: Path, known: Sequence[Item]) -> bool:
    try:
        rows = [_values(case, PARTS, ()) for case in read_items(draft, on_problem=refuse)]
    except DataError:
        return False
    return rows[: len(known)] == [_values(case, PARTS, ()) for case in known]


def _values(case: Item, parts: Sequence[str] = _PARTS, keys: Sequence[str] = METADATA) -> list[Any]:
    return [*(getattr(case, part) for part in parts), *map(case.metadata.get, keys)]
