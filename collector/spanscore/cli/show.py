from typing import Annotated

import typer

from spanscore.cli.campaign import show_campaign
from spanscore.cli.delivery import Destinations
from spanscore.cli.gating import Junit, SaveBaseline, Summary
from spanscore.cli.options import DEFAULT_DB, Db, Export, Json, Url
from spanscore.cli.reporting import ReportFiles
from spanscore.cli.terminal import warn
from spanscore.errors import SpanscoreError


def show(
    id: Annotated[str, typer.Argument(help="A session's id, or the start of a trace's or run's.")],
    export: Export = None,
    report: ReportFiles = None,
    junit: Junit = None,
    summary: Summary = None,
    save_baseline: SaveBaseline = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Show a trace as a tree, a session, a run or a campaign, with its scores."""
    from spanscore.analysis.lookup import find_session, find_trace, resolve
    from spanscore.cli.summary import print_run
    from spanscore.cli.tree import print_session, print_trace
    from spanscore.store.sharing import open_store

    files = Destinations(export or (), report or (), junit, summary, save_baseline)
    files.check([db])
    with open_store(db, url, create=False) as store:
        if show_campaign(store, id, files, as_json=json):
            return
        session = find_session(store, id)
        found = "" if session else resolve(store, id)
        trace = None if session else find_trace(store, found)
        if any(files) and (session or trace):
            raise SpanscoreError("Only a run has files to write. For traces, use: spanscore export")
        if session:
            print_session(session, as_json=json)
        elif trace:
            print_trace(trace, as_json=json)
        else:
            notes = files.write(store, found)
            print_run(store, found, as_json=json)
            for note in notes:
                warn(note)
