"""Files as they arrive: told apart by their content, and kept."""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from spanscore.analysis.file_names import place_for
from spanscore.analysis.uploads import bbq, screening
from spanscore.analysis.uploads.upload import Choices, Kind, Upload, Uploads
from spanscore.errors import DataError, SpanscoreError
from spanscore.evals.wording import counted
from spanscore.otlp.files import looks_like_traces
from spanscore.store.privacy import in_force
from spanscore.trace.privacy import Privacy

MAX_BYTES = 100_000_000
MAX_FILES = MAX_UPLOADS = 200
TOO_MUCH = (
    f"An upload holds up to {MAX_FILES} files and {MAX_BYTES // 10**6} MB in all. "
    "Split it into several."
)

_USUAL_PACKS: dict[Kind, str] = {"traces": "agent-health", "bbq": "bbq"}


@contextmanager
def inbox(uploads: Uploads) -> Iterator[Path]:
    """A folder for files on their way in. What is not kept goes with it."""
    try:
        uploads.root.mkdir(0o700, exist_ok=True)
        with TemporaryDirectory(prefix=".incoming-", dir=uploads.root) as folder:
            yield Path(folder)
    except OSError as error:
        raise SpanscoreError(f"The server cannot keep the files: {error.strerror}.") from None


def keep(uploads: Uploads, folder: Path, choices: Choices, *, sample: bool = False) -> list[Upload]:
    """An upload for each spreadsheet, and one for all the files of each other kind."""
    arrived = sorted(folder.iterdir())
    if not sample and (privacy := in_force(uploads.store)):
        arrived = _screened(privacy, arrived, folder / ".screened")
    groups = _grouped(arrived)
    if not groups:
        raise DataError("Choose a file with the rows to grade.")
    with uploads.lock:
        if len(uploads.shelf.all()) + len(groups) > MAX_UPLOADS:
            raise DataError(f"The server keeps up to {MAX_UPLOADS} uploads. Delete some first.")
        return [_keep(uploads, kind, paths, choices, sample) for kind, paths in groups]


def _keep(
    uploads: Uploads, kind: Kind, paths: Sequence[Path], choices: Choices, sample: bool
) -> Upload:
    if choices.how == "criteria" and kind in _USUAL_PACKS:
        choices = replace(choices, how="pack", pack=_USUAL_PACKS[kind])
    names = [path.name for path in paths]
    name = names[0] + f" and {counted(len(names) - 1, 'more file')}" * (len(names) > 1)
    upload = Upload(secrets.token_hex(8), name, kind, names, datetime.now(UTC), choices, {}, sample)
    uploads.folder(upload).mkdir(parents=True)
    for path in paths:
        shutil.move(path, uploads.folder(upload))
    uploads.shelf.put(upload.id, upload)
    return upload


def _screened(privacy: Privacy, paths: Sequence[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    try:
        for path in paths:
            for name, pieces in screening.copies(privacy, _kind(path), path):
                with place_for(folder, _hidden(privacy, name)).open(
                    "w", encoding="utf-8", newline=""
                ) as copy:
                    copy.writelines(pieces)
    except DataError as error:
        said = privacy.redact(str(error).replace(f"{folder.parent}/", ""))
        raise DataError(f"Nothing was kept. {said}") from None
    return sorted(folder.iterdir())


def _hidden(privacy: Privacy, name: str) -> str:
    return f"{privacy.redact(Path(name).stem)}{Path(name).suffix}"


def _grouped(paths: Sequence[Path]) -> list[tuple[Kind, list[Path]]]:
    kinds: dict[Kind, list[Path]] = {}
    for path in paths:
        kinds.setdefault(_kind(path), []).append(path)
    tables = kinds.pop("table", [])
    if "bbq" in kinds:  # The tables beside it are its authors' targets, and answers to score.
        kinds["bbq"] = [*map(_as_json_lines, kinds["bbq"]), *tables]
        return list(kinds.items())
    return [*(("table", [path]) for path in tables), *kinds.items()]


def _as_json_lines(path: Path) -> Path:
    if path.suffix == bbq.SUFFIX:
        return path
    return path.rename(place_for(path.parent, path.stem + bbq.SUFFIX))


def _kind(path: Path) -> Kind:
    if path.suffix.lower() in (".md", ".markdown"):
        return "pages"
    with suppress(DataError):  # The reader of tables says what is wrong with it.
        if looks_like_traces(path):
            return "traces"
    return "bbq" if bbq.holds_examples(path) else "table"
