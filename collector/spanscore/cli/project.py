import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Url
from spanscore.cli.terminal import counted, warn
from spanscore.errors import DataError

app = typer.Typer(name="project", no_args_is_help=True, help="Move a whole store, as a folder.")

_UPLOADS = "uploads"
_NOUNS = {"traces": "trace", "runs": "run", "scores": "score", "labels": "label"}


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    format: Annotated[Literal["csv", "json", "parquet"], typer.Option()] = "parquet",
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Write everything in the store to a folder, with a file for each table."""
    from spanscore.analysis.uploads.upload import uploads_folder
    from spanscore.store.project import export_project
    from spanscore.store.sharing import open_store

    with open_store(db, url, create=False) as store:
        contents = export_project(store, folder, format)
    if not url:
        _copy(uploads_folder(db), folder / _UPLOADS)
    warn(f"Exported {_in_words(contents.rows)} to {folder}.")


@app.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(help="One that `project export` wrote.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Make a new store from an exported folder."""
    from spanscore.analysis.uploads.upload import uploads_folder
    from spanscore.store.project import import_project

    contents = import_project(folder, db)
    _copy(folder / _UPLOADS, uploads_folder(db))
    warn(f"Imported {_in_words(contents.rows)} into {db}.")


def _copy(uploads: Path, to: Path) -> None:
    try:
        if uploads.is_dir():
            shutil.copytree(uploads, to, dirs_exist_ok=True)
    except OSError as error:
        raise DataError(f"The uploaded files in {uploads} cannot be copied: {error}") from None


def _in_words(rows: dict[str, int]) -> str:
    return ", ".join(counted(rows[table], noun) for table, noun in _NOUNS.items())
