"""All that a pack is made from, so that another process can make the very same one."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from spanscore.errors import PackError
from spanscore.evals.digests import code_digest, digest
from spanscore.evals.item_sql import Sql
from spanscore.evals.registry import in_file, installed
from spanscore.evals.scorer import Scorer
from spanscore.evals.wording import suggestion

T = TypeVar("T")

NO_SQL = "a member's pack cannot hold SQL. An admin can save it under Packs, for all to use."


@dataclass(frozen=True)
class Overrides:
    """What a command's options change in a pack."""

    references: Path | None = None
    judge: str | None = None
    model: str | None = None
    context: Path | None = None
    fields: tuple[tuple[str, str], ...] = ()
    outputs_given: bool = False
    variant: tuple[tuple[str, str], ...] = ()  # a cell of its matrix: each axis, and a label on it
    confined: bool = False  # its author may not use this machine's code, files or addresses
    without_sql: bool = False  # its author is a member, who may write none


NO_OVERRIDES = Overrides()


class Files:
    """The files that a pack names, as they were when it was loaded."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}
        self._loaded: dict[Path, Any] = {}
        self._answers: dict[tuple[str, Path], Any] = {}

    @property
    def digests(self) -> list[str]:
        return list(self._digests.values())

    def __iter__(self) -> Iterator[Path]:
        return iter(self._loaded)

    def recall(self, question: str, path: Path, look: Callable[[Path], T]) -> T:
        """What the disk said the first time, since another machine's would say otherwise."""
        if (question, path) not in self._answers:
            self._answers[question, path] = look(path)
        answer: T = self._answers[question, path]
        return answer

    def edited(self, edit: Callable[[str], str]) -> "Files":
        """A copy, with what `edit` makes of each text."""
        other = copy(self)
        other._loaded = {
            file: edit(held) if isinstance(held, str) else held
            for file, held in self._loaded.items()
        }
        return other

    def read_prompt(self, file: Path) -> str:
        """A prompt is the target's, so it is left out of the pack's own digests."""
        is_known = file in self._digests
        text = self.load(file, partial(Path.read_text, encoding="utf-8-sig"))
        if not is_known:
            self._digests.pop(file, None)
        return text

    def load(self, file: Path, read: Callable[[Path], T]) -> T:
        """What `read` made of the file the first time. It has to be fit for pickling."""
        if file not in self._loaded:
            try:
                with file.open("rb") as opened:
                    self._digests[file] = hashlib.file_digest(opened, "sha256").hexdigest()
                self._loaded[file] = read(file)
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise PackError(f"cannot read {file}: {cause}") from None
        loaded: T = self._loaded[file]
        return loaded


@dataclass
class Surroundings:
    """Finds what a pack names: beside it, or else beside a pack that it extends."""

    files: Files
    folders: list[Path]
    without_sql: bool = False
    # What each name that was looked up stands for, whatever the file is called or where it lies.
    contents: dict[str, str] = field(default_factory=dict)

    def locate(self, file: str, other_choices: Iterable[str] = ()) -> Path:
        if not self.folders:
            raise PackError(f"{file} cannot be used, because this pack is not in a file")
        for path in (folder / file for folder in self.folders):
            if path in self.files or self.files.recall("is file", path, os.path.isfile):
                return path
        hint = suggestion(file, other_choices) or "; the path starts at the pack"
        raise PackError(f"cannot read {self.folders[0] / file}: there is no such file{hint}")

    def read_text(self, file: str) -> str:
        text = self.files.load(self.locate(file), partial(Path.read_text, encoding="utf-8-sig"))
        self.contents[file] = digest(text)
        return text

    def find(self, reference: str, kind: str) -> Scorer:
        """Every scorer comes by here, also one that is named in another's config."""
        found = self._find(reference, kind)
        if self.without_sql and Sql in found.handed_in.values():
            raise PackError(f"{found.name}: {NO_SQL}")
        return found

    def _find(self, reference: str, kind: str) -> Scorer:
        file, _, function = reference.rpartition(":")
        if reference.endswith(".py") or (file and not file.endswith(".py")):
            raise PackError(f"write a function of your own as FILE.py:FUNCTION, not {reference!r}")
        if not file:
            return installed(reference, kind)
        path = self.locate(file)
        source = self.files.load(path, Path.read_bytes)
        found = in_file(path, source, function.strip())
        self.contents[reference] = f"{function.strip()} in {code_digest(source)}"
        return found


class PackSource(NamedTuple):
    text: str
    path: Path | None  # absolute; None for a built-in pack
    overrides: Overrides
    files: Files
