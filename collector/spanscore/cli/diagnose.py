from typing import Annotated

import typer

from spanscore.analysis.caps import MAX_COST_USD
from spanscore.cli.options import DEFAULT_DB, Db, Json, Url
from spanscore.cli.reporting import ReportFiles, deliver
from spanscore.cli.running import in_words
from spanscore.cli.terminal import warn
from spanscore.errors import SpanscoreError


def diagnose(
    runs: Annotated[list[str], typer.Argument(help="Runs' or campaigns' ids, or latest.")],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Have it propose new stages and cases."),
    ] = None,
    max_cost: Annotated[
        float, typer.Option(min=0, metavar="USD", help="The cap on that.")
    ] = MAX_COST_USD,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show its prompt and the cost; call nothing.")
    ] = False,
    report: ReportFiles = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Group runs' failures by cause, and show what sets the failing items apart."""
    from spanscore.analysis.diagnosis import diagnose_runs, diagnosis_report
    from spanscore.analysis.reports.files import check_reports
    from spanscore.store.sharing import open_store

    if not (model or "").strip() and (dry_run or model is not None):
        raise SpanscoreError("Name the model that is to make proposals, with --model MODEL.")
    check_reports(report or (), [db])
    proposals = None
    with open_store(db, url, create=False) as store:
        found = diagnose_runs(store, runs)
        try:
            if model and found.causes:
                from spanscore.analysis.diagnosis.proposals import Proposer

                proposer = Proposer(store, found, model, max_cost=max_cost)
                estimate = proposer.estimate()
                warn(f"Proposals: {in_words(estimate)}")
                if not dry_run:
                    proposals = proposer.propose()
                elif estimate.first:
                    for message in estimate.first[1].messages:
                        warn(f"\n[{message['role']}]\n{message['content']}")
        except SpanscoreError:  # the diagnosis stands without the model
            deliver(diagnosis_report(found), as_json=json, files=report)
            raise
    deliver(diagnosis_report(found, proposals), as_json=json, files=report)
