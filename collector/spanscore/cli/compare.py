import os
from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.gating import AllowChangedScoring
from spanscore.cli.options import DEFAULT_DB, Db, Json, Since, Url, Where
from spanscore.cli.reporting import ReportFiles, deliver


def compare(
    a: Annotated[str, typer.Argument(help="A run, a baseline file, or a slice: version=1.4.")],
    b: Annotated[str, typer.Argument(help="The newer one, of the same kind.")],
    pack: Annotated[
        str | None,
        typer.Option("--pack", metavar="PACK", help="Compare slices by this pack's scores."),
    ] = None,
    where: Where = None,
    since: Since = None,
    allow_changed_scoring: AllowChangedScoring = False,
    report: ReportFiles = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Say what changed between two runs, or two slices of traffic, and how sure that is."""
    from spanscore.analysis import comparison
    from spanscore.analysis.reports.files import check_reports
    from spanscore.evals.sources import Filter
    from spanscore.store.sharing import open_store, scratch_store

    check_reports(report or [], [db, *map(Path, filter(None, (a, b, pack)))])
    files_alone = all(map(os.path.isfile, (a, b)))
    with scratch_store() if files_alone else open_store(db, url, create=False) as store:
        sides = comparison.read_sides(store, a, b, pack=pack, within=Filter(where, since))
        found = comparison.compare(store, sides, allow_changed_scoring=allow_changed_scoring)
    deliver(comparison.comparison_report(found), as_json=json, files=report)
