from pathlib import Path
from typing import Annotated, Literal

import typer

from spanscore.cli.options import DEFAULT_DB, Db, Url
from spanscore.cli.terminal import counted, warn

app = typer.Typer(name="labels", no_args_is_help=True, help="Import or export labels.")

_MOST_PROBLEMS = 20


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(help="With columns item_id, rater and label.")],
    run: Annotated[str, typer.Option("--run", metavar="RUN", help="It has the items.")] = "",
    task: Annotated[str | None, typer.Option(metavar="NAME", help="If rows name none.")] = None,
    rater: Annotated[str | None, typer.Option(metavar="NAME", help="If rows name none.")] = None,
    source: Annotated[
        Literal["human", "model", "script"], typer.Option(help="Who or what gave the labels.")
    ] = "human",
    random: Annotated[
        bool, typer.Option("--random", help="The items are a random sample of the run's.")
    ] = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Store the labels in files."""
    from spanscore.analysis.labels.importing import Origin, import_labels
    from spanscore.evals.runs.naming import newest_run, resolve_run
    from spanscore.store.sharing import open_store

    origin, problems = Origin(task, rater, source, random), list[str]()
    with open_store(db, url, create=False) as store:
        run_id = resolve_run(store, run) if run else newest_run(store)
        for file in files:
            stored, notes = import_labels(store, file, run_id, origin, problems.append)
            for note in notes:
                warn(note)
            warn(f"Stored {counted(stored, 'label')} from {file}, on the run {run_id}.")
    for problem in problems[:_MOST_PROBLEMS]:
        warn(problem)
    if problems:
        warn(f"Left out: {counted(len(problems), 'row')}. Mend those, and import the file again.")
        raise typer.Exit(2)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx, .json or .parquet to write.")],
    run: Annotated[str, typer.Option("--run", metavar="RUN", help="Only those of its items.")] = "",
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Only this task's.")] = None,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Write the stored labels to a file."""
    from spanscore.analysis.labels.exporting import export_labels
    from spanscore.evals.runs.naming import resolve_run
    from spanscore.store.sharing import open_store

    with open_store(db, url, create=False) as store:
        written = export_labels(store, file, resolve_run(store, run) if run else None, task)
    warn(f"Wrote {counted(written, 'label')} to {file}.")
