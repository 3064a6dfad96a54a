from pathlib import Path
from typing import Annotated, Literal

import typer

from spanscore.cli.backup import in_words
from spanscore.cli.options import DEFAULT_DB, Db, Url
from spanscore.cli.terminal import warn

app = typer.Typer(name="project", no_args_is_help=True, help="Move a whole store, as a folder.")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    format: Annotated[Literal["csv", "json", "parquet"], typer.Option()] = "parquet",
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Write everything in the store to a folder, with a file for each table."""
    from spanscore.store.project import export_project
    from spanscore.store.sharing import open_store

    with open_store(db, url, create=False) as store:
        contents = export_project(store, folder, format)
    warn(f"Exported {in_words(contents.rows)} to {folder}.")


@app.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(help="One that `project export` wrote.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Make a new store from an exported folder."""
    from spanscore.store.project import import_project

    contents = import_project(folder, db)
    warn(f"Imported {in_words(contents.rows)} into {db}.")
