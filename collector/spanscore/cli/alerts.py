from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Json, Since, Url, load_packs
from spanscore.cli.reporting import ReportFiles, deliver


def alerts(
    pack: Annotated[str, typer.Argument(help="A pack with alerts.")],
    rule: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Try only this rule.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="Use its scores. [default: the pack's newest]"),
    ] = None,
    since: Since = None,
    report: ReportFiles = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Try a pack's alert rules on stored history. Nothing is saved or sent."""
    from spanscore.analysis.alerts.trial import trial_report, try_rules
    from spanscore.analysis.reports.files import check_reports
    from spanscore.evals.runs.naming import resolve_run
    from spanscore.store.sharing import open_store

    check_reports(report or [], [db, Path(pack)])
    [loaded] = load_packs([pack])
    since_ns = max(0, int(min(since.timestamp(), 9e9) * 1e9)) if since else 0
    with open_store(db, url, create=False) as store:
        tried = try_rules(store, loaded, rule or (), run and resolve_run(store, run), since_ns)
    deliver(trial_report(loaded, tried), as_json=json, files=report)
