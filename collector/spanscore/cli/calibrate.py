from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spanscore.analysis.caps import MAX_COST_USD
from spanscore.cli.options import DEFAULT_DB, Db, Json, Url, share
from spanscore.cli.reporting import ReportFiles, deliver
from spanscore.cli.terminal import counted, warn
from spanscore.errors import SpanscoreError

if TYPE_CHECKING:
    from spanscore.analysis.calibration import Settings
    from spanscore.analysis.calibration.ratings import Ratings
    from spanscore.store.api import Store


def calibrate(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Runs. [default: the newest with labels]")
    ] = None,
    humans: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="People's labels, in place of a run.")
    ] = None,
    judges: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Judges' labels on the same items.")
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the first]")] = None,
    type_: Annotated[
        Literal["pass_fail", "label", "labels", "number", "text"] | None,
        typer.Option("--type", help="What the files' labels are. [default: by their look]"),
    ] = None,
    against: Annotated[
        Literal["each", "majority"] | None, typer.Option(help="Which people. [default: each]")
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(parser=share, metavar="E", help="The lead allowed to people. [default: 0.2]"),
    ] = None,
    labels: Annotated[
        Literal["all", "random"] | None, typer.Option(help="Which stored labels. [default: all]")
    ] = None,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare free texts by meaning too.")
    ] = None,
    max_cost: Annotated[
        float, typer.Option(min=0, metavar="USD", help="The cap on that.")
    ] = MAX_COST_USD,
    save: Annotated[bool, typer.Option("--save", help="Keep these settings in the store.")] = False,
    report: ReportFiles = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Rank judges by how well they agree with people, and say which can stand in for them."""
    from spanscore.analysis import calibration
    from spanscore.analysis.calibration import from_files, from_store
    from spanscore.analysis.calibration.settings import saved_settings
    from spanscore.analysis.reports.files import check_reports
    from spanscore.evals.runs.naming import resolve_run
    from spanscore.store.sharing import open_store

    check_reports(report or [], [db, *(humans or ()), *(judges or ())])
    options = {
        "against": against,
        "epsilon": epsilon,
        "labels": labels,
        "embedding_model": embedding_model,
    }
    given = {name: value for name, value in options.items() if value is not None}

    def show(ratings: "Ratings", settings: "Settings", store: "Store | None", run_id: str) -> None:
        from spanscore.analysis.calibration.meaning import similarity_by, texts_to_embed

        meaning = None
        if (model := settings.embedding_model) and (texts := texts_to_embed(ratings)):
            warn(f"Embedding {counted(len(texts), 'text')} with {model}, within ${max_cost:g}.")
            meaning = similarity_by(model, texts, store, run_id, max_cost=max_cost)
        found = calibration.calibrate(ratings, settings, meaning)
        deliver(calibration.calibration_report(found), as_json=json, files=report)
        for note in found.notes if json else ():
            warn(note)

    if humans or judges:
        if runs or save or labels or not (humans and judges):
            raise SpanscoreError(
                "--humans and --judges go together, with no run, --labels or --save."
            )
        ratings = from_files.ratings_in(humans, judges, task, type_)
        return show(ratings, calibration.Settings.model_validate(given), None, "")
    if type_:
        raise SpanscoreError("--type is for files. A run's tasks have their types from its pack.")
    with open_store(db, url, create=False) as store:
        run_ids = list(dict.fromkeys(resolve_run(store, name) for name in runs or ()))
        labelled = from_store.labelled_runs(store)
        first = from_store.chosen(labelled, run_ids[0] if run_ids else None, task)
        shelf = saved_settings(store, first.pack)
        settings = (shelf.get(first.task) or calibration.Settings()).model_copy(update=given)
        ratings = from_store.stored_ratings(store, run_ids or [first.run_id], first.task, settings)
        others = [one.task for one in labelled if one.run_id == first.run_id and one != first]
        if others and not task:
            ratings.notes.append(f"Choose another task with --task: {', '.join(others)}.")
        show(ratings, settings, store, first.run_id)
        if save:
            shelf.put(first.task, settings)
    return None
