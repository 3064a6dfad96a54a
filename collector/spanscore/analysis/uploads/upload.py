"""An upload: its files in `<db>.uploads/ID/`, and what was chosen for it in the store."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from spanscore.errors import NotFound
from spanscore.evals.datasets.pages import Split
from spanscore.store.api import Store
from spanscore.store.location import Location
from spanscore.store.saved import Shelf
from spanscore.store.snapshot import uploads_folder

Kind = Literal["table", "pages", "traces", "bbq"]
Part = Literal["output", "expected_output"]  # what a model can write, and a person correct
Step = Literal["grade", Part]
How = Literal["criteria", "exact", "pack", "scorers", "file"]

WRITABLE: tuple[Part, ...] = ("output", "expected_output")


@dataclass(frozen=True)
class Choices:
    """As typed, right or wrong, so that nothing is lost. They are checked when they are used."""

    sheet: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # by part; "" for none; {} to guess
    split: Split = "page"
    context: str = ""
    how: How = "criteria"
    criteria: str = ""
    pack: str = ""
    stages: list[dict[str, Any]] = field(default_factory=list)
    pack_file: str = ""
    pack_text: str = ""  # of that file
    judge: str = ""
    model: str = ""
    by_member: bool = False  # so they are held to a member's limits, whoever starts the run

    @property
    def written(self) -> tuple[object, ...]:
        """All that could hold SQL, or name code or an address."""
        return self.stages, self.pack_text, self.judge, self.model


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    kind: Kind
    files: list[str]
    created: datetime
    choices: Choices
    runs: dict[str, Step] = field(default_factory=dict)  # oldest first
    sample: bool = False

    @property
    def has_rows(self) -> bool:
        return self.kind in ("table", "pages")

    @property
    def graded(self) -> list[str]:
        """The runs that graded it, oldest first."""
        return [run_id for run_id, step in self.runs.items() if step == "grade"]


class Uploads:
    def __init__(self, store: Store, db: Location) -> None:
        self.store, self.shelf = store, Shelf(store, "upload", Upload)
        self.root = uploads_folder(db)
        self.lock = threading.RLock()

    def get(self, upload_id: str) -> Upload:
        if upload := self.shelf.get(upload_id):
            return upload
        raise NotFound("There is no such upload. It may have been deleted.")

    def choose(self, upload_id: str, change: Callable[[Choices], Choices]) -> Upload:
        with self.lock:
            upload = self.get(upload_id)
            self.shelf.put(upload.id, upload := replace(upload, choices=change(upload.choices)))
        return upload

    def corrections(self, upload: Upload) -> Shelf[str]:
        """What people typed, by `ROW.PART`."""
        return Shelf(self.store, f"corrections of {upload.id}", str)

    def folder(self, upload: Upload) -> Path:
        return self.root / upload.id / "files"

    def paths(self, upload: Upload) -> list[Path]:
        return [self.folder(upload) / name for name in upload.files]

    def run_folder(self, upload: Upload, run_id: str) -> Path:
        return self.root / upload.id / run_id

    def plainly(self, upload: Upload, message: object) -> str:
        """With files called by their names, and not by where the server keeps them."""
        folder = str(self.folder(upload))
        return str(message).replace(f"{folder}/", "").replace(folder, upload.name)
