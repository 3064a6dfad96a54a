"""An upload's rows as they now stand: the file's, then what a model wrote, then corrections."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from spanscore.analysis.uploads.reading import Row
from spanscore.analysis.uploads.upload import WRITABLE, Part, Upload, Uploads
from spanscore.evals.datasets.table import Grid
from spanscore.evals.item import Item
from spanscore.store.api import Changes
from spanscore.store.privacy import in_force
from spanscore.store.results import rows

CORRECTED = "corrected"


class Cell(NamedTuple):
    text: str | None
    source: Literal["file", "model", "person"]
    model: str | None = None  # that wrote it, here or before the file was uploaded

    @property
    def is_empty(self) -> bool:
        return not (self.text or "").strip()

    @property
    def is_open(self) -> bool:
        """Whether a model may write it: it never replaces the file's words, or a person's."""
        return self.source == "model" or self.is_empty


@dataclass(frozen=True)
class Taken:
    """Which rows a run was given. It lies beside them, and is part of the store's format."""

    rows: dict[str, tuple[str, int | None]]  # by item's id: the row's key and line
    grid: Grid | None
    columns: list[str]
    problems: list[tuple[int | None, str]]
    written: dict[Part, dict[str, str]]  # by item's id: a model's name, or CORRECTED
    answers_in: str = ""  # the column, and its sheet if there are several

    def save(self, folder: Path) -> None:
        (folder / "taken").write_bytes(_TAKEN.dump_json(self))

    @staticmethod
    def load(folder: Path) -> "Taken | None":
        path = folder / "taken"
        return _TAKEN.validate_json(path.read_bytes()) if path.exists() else None


_TAKEN = TypeAdapter(Taken)


def mark(part: Part) -> str:
    return f"{part}_generated_by"


class Cells:
    def __init__(self, uploads: Uploads, upload: Upload) -> None:
        self._store, self._shelf = uploads.store, uploads.corrections(upload)
        self._corrected = self._shelf.all()
        self._generated: dict[tuple[str, Part], Cell] = {}
        for run_id, step in upload.runs.items():
            if step != "grade" and (taken := Taken.load(uploads.run_folder(upload, run_id))):
                query = (
                    f"SELECT item_id, {step}, metadata ->> '{mark(step)}' AS model FROM items"
                    f" WHERE run_id = $id AND model IS NOT NULL AND {step} IS NOT NULL"
                )
                for id_, text, model in rows(self._store.query(query, {"id": run_id})):
                    self._generated[taken.rows[id_][0], step] = Cell(text, "model", model)

    def of(self, row: Row, part: Part) -> Cell:
        if (typed := self._corrected.get(f"{row.key}.{part}")) is not None:
            return Cell(typed or None, "person")
        return self._uncorrected(row, part)

    def item(self, row: Row) -> Item:
        output, expected = cells = [self.of(row, part) for part in WRITABLE]
        metadata = dict(row.item.metadata)
        for part, cell in zip(WRITABLE, cells, strict=True):
            metadata.pop(mark(part), None)
            metadata |= {mark(part): cell.model} if cell.model else {}
        gap = row.item.output_gap if output.text is None else None
        item = replace(row.item, output=output.text, expected_output=expected.text)
        return replace(item, metadata=metadata, output_gap=gap)

    def correct(self, typed: Mapping[tuple[Part, str], str], among: list[Row]) -> None:
        """By part and row's key. To type a cell back to what it was takes the correction away."""
        by_key = {row.key: row for row in among}
        saved, redact = [], in_force(self._store).redact
        for (part, key), text in typed.items():
            was = self._uncorrected(by_key[key], part).text if key in by_key else None
            same = key in by_key and text == as_typed(was)
            saved.append(self._shelf.row(f"{key}.{part}", None if same else redact(text)))
        self._store.save(Changes(saved=saved))

    def reopen(self, part: Part) -> None:
        """Before a model writes, so that cells which were emptied show what it wrote."""
        emptied = (key for key, text in self._corrected.items() if not text.strip())
        saved = [self._shelf.row(key, None) for key in emptied if key.endswith(f".{part}")]
        self._store.save(Changes(saved=saved))

    def _uncorrected(self, row: Row, part: Part) -> Cell:
        text, model = getattr(row.item, part), row.item.metadata.get(mark(part))
        own = Cell(text, "file", str(model) if model else None)
        return self._generated.get((row.key, part), own) if own.is_open else own


def as_typed(text: str | None) -> str:
    """What a browser's text box makes of it."""
    return (text or "").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
