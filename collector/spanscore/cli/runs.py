from typing import Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Json, Url
from spanscore.cli.reporting import deliver


def runs(
    pack: Annotated[str | None, typer.Argument(help="A pack's name or file.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 20,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """List the stored runs, newest first."""
    from spanscore.analysis.listing import list_runs, listing_report
    from spanscore.store.sharing import open_store

    with open_store(db, url, create=False) as store:
        listing = list_runs(store, pack, limit=limit)
    deliver(listing_report(listing), as_json=json)
