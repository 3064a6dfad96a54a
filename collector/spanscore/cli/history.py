from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Json, Url
from spanscore.cli.reporting import ReportFiles, deliver


def history(
    pack: Annotated[str, typer.Argument(help="A pack's name or file.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="AXIS", help="Group by this. [default: scoring, data and variant]"),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs to follow.")] = 200,
    report: ReportFiles = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Follow a pack's scores over time, and flag regressions and unstable judges."""
    from spanscore.analysis.history import history_report, pack_history
    from spanscore.analysis.reports.files import check_reports
    from spanscore.store.sharing import open_store

    check_reports(report or (), [db, Path(pack)])
    with open_store(db, url, create=False) as store:
        found = pack_history(store, pack, by=by or (), limit=limit)
    deliver(history_report(found), as_json=json, files=report)
