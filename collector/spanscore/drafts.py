"""Writing a file or a folder so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spanscore.errors import DataError


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A name in a hidden folder on the same disk. What is not published by the end is dropped."""
    try:
        nearest = next(filter(Path.exists, path.resolve().parents), path)
        with TemporaryDirectory(prefix=".spanscore-", dir=nearest) as folder:
            yield Path(folder, path.name or "draft")
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror or error}") from None


@contextmanager
def draft_of_file(path: Path) -> Iterator[Path]:
    with draft_of(path) as draft:
        if path.exists() and not path.is_file():
            raise DataError(f"{path}: this is not a plain file; choose another name")
        yield draft


def publish(draft: Path, path: Path) -> None:
    """Put it in its place, durably, in a folder that is made if need be."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    if os.name == "posix":  # Windows syncs no folder, and no file that is open only to read
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
