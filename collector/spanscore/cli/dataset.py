import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Since, Url, Where
from spanscore.cli.terminal import counted, progress, warn
from spanscore.errors import SpanscoreError
from spanscore.evals.wording import left_unsettled


def dataset(
    ids: Annotated[list[str] | None, typer.Argument(help="Traces' ids, or their starts.")] = None,
    where: Where = None,
    since: Since = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only traces that failed.")] = False,
    pack: Annotated[
        str | None, typer.Option("--pack", metavar="PACK", help="Only traces that it scored.")
    ] = None,
    stage: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only traces that this stage scored.")
    ] = None,
    expect: Annotated[
        bool, typer.Option("--expect", help="Only good traces; expect their calls and answers.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most this many cases, the newest.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not JSONL to stdout."),
    ] = None,
    append: Annotated[bool, typer.Option("--append", help="Add what FILE lacks to it.")] = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Turn stored traces into a dataset of test cases."""
    from spanscore.analysis import dataset as datasets
    from spanscore.evals.sources import Filter
    from spanscore.store.sharing import open_store

    path = None if str(output) == "-" else output
    _check_output(path, append=append)
    known = datasets.cases_in(path) if path else []
    selection = datasets.Selection(ids or (), Filter(where, since), failed, pack, stage)
    with open_store(db, url, create=False) as store:
        made = datasets.Dataset(store, selection, expect=expect, limit=limit, known=known)
        if (not ids or where or since) and (unsettled := store.unsettled()):
            warn(left_unsettled(unsettled))
        with progress("Reading", len(made.trace_ids)) as advance:
            cases = made.cases(advance)
            if not path:
                sys.stdout.buffer.writelines(datasets.json_lines(cases))
                sys.stdout.flush()
            elif (first := next(cases, None)) and known:
                datasets.append_cases(path, known, chain([first], cases))
            elif first:
                datasets.write_cases(path, chain([first], cases))
    for note in made.notes():
        warn(note)
    if not made.written:
        warn(f"Wrote nothing: {counted(len(made.trace_ids), 'trace')} chosen, and no new case.")
        return
    warn(f"Wrote {counted(made.written, 'case')}{f' to {path}' if path else ''}.")
    if not expect:
        advice = "." if failed else ", or add --expect to take them from good traces."
        warn(f"They expect nothing yet. Fill in expected_output and expected_tools{advice}")


def _check_output(path: Path | None, *, append: bool) -> None:
    from spanscore.evals.datasets import check_writable

    if not path:
        if append:
            raise SpanscoreError("--append adds to a file. Name it with -o FILE.")
        return
    check_writable(path)
    if path.exists() and not append:
        raise SpanscoreError(
            f"{path} exists already. Add the new cases with --append, or name another file."
        )
