import json as json_
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spanscore.cli import gating, options, users_code
from spanscore.cli.campaign import Variants, names_its_data, only_reports, run_campaign
from spanscore.cli.delivery import Destinations
from spanscore.cli.options import DEFAULT_DB, Db, Json, Url
from spanscore.cli.reading import Problems
from spanscore.cli.reporting import ReportFiles
from spanscore.cli.running import carry_out, dry_run_as_dict, print_dry_run
from spanscore.cli.terminal import progress, warn
from spanscore.errors import SpanscoreError

if TYPE_CHECKING:
    from spanscore.evals.runs.job import Job


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def run(
    pack: Annotated[str | None, typer.Argument(help="A path or a built-in's name.")] = None,
    data: Annotated[
        list[Path] | None,
        typer.Argument(help="Datasets, or trace files, folders or -. With none, stored traces."),
    ] = None,
    scorer: Annotated[list[str] | None, _option("NAME", "Use this in place of a pack.")] = None,
    where: options.Where = None,
    since: options.Since = None,
    field: Annotated[
        list[str] | None, _option("PART=COLUMN", "Map a column or attribute: output=reply.")
    ] = None,
    references: Annotated[
        Path | None, _option("FILE", "Join expected outputs and tools from this data file.")
    ] = None,
    outputs: Annotated[
        list[Path] | None, _option("FILE", "Score the answers in this file, joined by id.")
    ] = None,
    judge: options.Judge = None,
    model: options.Model = None,
    context: options.Context = None,
    variant: Variants = None,
    repeats: Annotated[int | None, _option("N", "Try each item this many times.")] = None,
    min_pass_rate: gating.MinPassRate = None,
    min_mean: gating.MinMean = None,
    min_item_pass_rate: gating.MinItemPassRate = None,
    baseline: gating.Baseline = None,
    margin: gating.Margin = None,
    rerun: gating.Rerun = None,
    allow_changed_scoring: gating.AllowChangedScoring = False,
    save_baseline: gating.SaveBaseline = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    concurrency: options.Concurrency = None,
    scorer_timeout: options.ScorerTimeout = 60,
    cluster: Annotated[
        str | None,
        typer.Option(
            envvar="SPANSCORE_CLUSTER",
            metavar="ADDRESS",
            help="Score stored traces on the Dask cluster with this scheduler.",
        ),
    ] = None,
    yes: options.Yes = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the first prompt and the cost; call nothing.")
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use cached replies alone.")] = False,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Ask the models again.")] = False,
    cache: Annotated[Path | None, _option("FILE", "Also keep and look for replies here.")] = None,
    resume: Annotated[str | None, _option("RUN", "Finish a run or a campaign.")] = None,
    export: options.Export = None,
    report: ReportFiles = None,
    junit: gating.Junit = None,
    summary: gating.Summary = None,
    json: Json = False,
    db: Db = DEFAULT_DB,
    url: Url = None,
) -> None:
    """Score datasets, trace files or stored traces with a pack.

    Exits 0 if done and any gate holds, 1 if the gate fails, 2 for bad usage, pack or data,
    and 3 if the result is open.
    """
    from spanscore.cli.summary import print_run
    from spanscore.evals.campaigns import campaign_to_resume, with_suite
    from spanscore.evals.packs import Overrides
    from spanscore.evals.runs.job import Job, stored_job
    from spanscore.evals.runs.runner import Runner
    from spanscore.llm.client import check_names
    from spanscore.store.sharing import exists, open_store

    paths = [*([Path(pack)] if scorer and pack else []), *(data or [])]
    fields = _pairs(field or [], "--field", "output=reply")
    labels = _pairs(variant or [], "--variant", "model=mock")
    job = Job(
        pack=None if scorer else pack,
        scorers=tuple(scorer or ()),
        data=tuple(paths),
        where=where,
        since=since,
        outputs=tuple(outputs or ()),
        overrides=Overrides(references, judge, model, context, fields, variant=labels),
        repeats=repeats,
        reuse_replies=not no_cache,
    )
    gate = gating.given(
        min_pass_rate=min_pass_rate,
        min_mean=min_mean,
        min_item_pass_rate=min_item_pass_rate,
        margin=margin,
        rerun=rerun,
    )
    _check_usage(job, resume, offline=offline)
    problems = Problems()
    with ExitStack() as parts:
        create = not resume and bool(paths or exists(db) or names_its_data(job))
        store = parts.enter_context(open_store(db, url, create=create))
        campaign = campaign_to_resume(store, resume) if resume else None
        job, resume = (campaign.job, None) if campaign else (job, resume)
        run_id, job, fingerprint = stored_job(store, resume) if resume else (None, job, None)
        job = options.with_limits(job, max_cost, max_calls, concurrency)
        job = replace(
            job,
            gate={**job.gate, **gate},
            baseline=baseline or job.baseline,
            allow_changed_scoring=allow_changed_scoring or job.allow_changed_scoring,
            cache_file=cache or job.cache_file,
            exports=tuple(export or job.exports),
            offline=offline,
            scorer_timeout=scorer_timeout,
            cluster=cluster,
        )
        with users_code.contained():
            loaded = job.load_pack()
            for warning in loaded.warnings:
                warn(warning)
            if fingerprint not in (None, loaded.fingerprint):
                raise SpanscoreError(
                    f"The pack or its models have changed since {run_id}. Start a new run: it "
                    "takes the replies that still fit from the cache."
                )
        agreed = yes or max_cost is not None
        files = Destinations(
            job.exports, report or (), junit, summary, save_baseline, loaded.reporting
        )
        if loaded.matrix or campaign:
            code = run_campaign(
                job,
                loaded,
                store,
                dry_run=dry_run,
                agreed=agreed,
                as_json=json,
                reports=only_reports(files),
                campaign_id=campaign.campaign_id if campaign else None,
            )
            raise typer.Exit(code)
        with users_code.contained():
            job = with_suite(job, loaded)
            watch = partial(progress, "Reading")
            runner = Runner(
                job, loaded, store, on_problem=problems.report, run_id=run_id, watch=watch
            )
            parts.enter_context(runner)
            files.check([db, *runner.inputs])
            estimate = runner.estimate if dry_run else None
            result = None if dry_run else carry_out(runner, agreed=agreed)
        if estimate and not job.offline:
            check_names(estimate.models)
        if estimate and json:
            print(json_.dumps(dry_run_as_dict(estimate), indent=2))
        elif estimate:
            print_dry_run(estimate)
        if result:
            if job.baseline and save_baseline and not result.gate.passed:
                files = files._replace(baseline=None)
                result.warnings.append("The gate does not hold, so no baseline was saved.")
            notes = files.write(store, result.run_id)
            print_run(store, result.run_id, as_json=json)
            for note in (*result.warnings, *notes):
                warn(note)
    problems.insist_on_none()
    raise typer.Exit(gating.EXIT_CODES[result.gate.passed] if result else 0)


def _pairs(written: list[str], option: str, example: str) -> tuple[tuple[str, str], ...]:
    pairs = [[part.strip() for part in one.split("=", 1)] for one in written]
    if odd := [pair for pair in pairs if len(pair) < 2 or not all(pair)]:
        raise SpanscoreError(f"{option} takes a pair such as {example}, not {'='.join(odd[0])!r}.")
    return tuple((part, column) for part, column in pairs)


def _check_usage(job: "Job", resume: str | None, *, offline: bool) -> None:
    if resume and job != type(job)():
        raise SpanscoreError(
            "--resume takes its pack, data and models from the run: leave them out."
        )
    if not (resume or job.pack or job.scorers):
        raise SpanscoreError("Name a pack or a --scorer, as in: spanscore run agent-health FILE")
    if offline and not job.reuse_replies:
        raise SpanscoreError("--offline has only the cache to go by, so it rules out --no-cache.")
