from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, STORES, Db, Url
from spanscore.cli.terminal import counted, warn
from spanscore.store.location import location_of

_NOUNS = {"spans": "span", "traces": "trace", "runs": "run", "scores": "score", "labels": "label"}


def backup(
    file: Annotated[Path, typer.Argument(help="A new file, or an earlier backup to replace.")],
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Copy the whole store to one file, even while it is being served."""
    from spanscore.store.backup import back_up
    from spanscore.store.sharing import open_store

    with open_store(db, url, create=False) as store:
        contents = back_up(store, file)
    warn(f"Backed up {in_words(contents.rows)} to {file}.")


def restore(
    file: Annotated[Path, typer.Argument(help="One that `backup` wrote.")], db: Db = DEFAULT_DB
) -> None:
    """Make a new store from a backup."""
    from spanscore.store import backup

    contents = backup.restore(file, db)
    warn(f"Restored {in_words(contents.rows)} into {db}.")


def copy(
    target: Annotated[str, typer.Argument(help=f"A new store: {STORES}.")],
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Copy the whole store into a new one, such as a lake."""
    from spanscore.store import backup
    from spanscore.store.sharing import open_store

    new = location_of(target)
    with open_store(db, url, create=False) as store:
        contents = backup.copy(store, new)
    warn(f"Copied {in_words(contents.rows)} into {new}.")


def in_words(rows: dict[str, int]) -> str:
    return ", ".join(counted(rows[table], noun) for table, noun in _NOUNS.items())
