"""A campaign in a terminal: what `run` and `show` do with a pack's matrix."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spanscore.cli import users_code
from spanscore.cli.delivery import Destinations
from spanscore.cli.gating import EXIT_CODES
from spanscore.cli.reading import Problems
from spanscore.cli.reporting import deliver
from spanscore.cli.running import ASK_ABOVE_USD, ask_about_cost, in_words
from spanscore.cli.terminal import counted, dollars, one_line, progress, warn
from spanscore.errors import SpanscoreError

if TYPE_CHECKING:
    from spanscore.evals.campaigns import CampaignRunner, Cell
    from spanscore.evals.packs import Pack
    from spanscore.evals.runs.job import Job
    from spanscore.store.api import Store

Variants = Annotated[
    list[str] | None,
    typer.Option("--variant", metavar="AXIS=LABEL", help="Only these cells of the pack's matrix."),
]

_COULD_NOT_RUN = 2


def run_campaign(
    job: "Job",
    pack: "Pack",
    store: "Store",
    *,
    dry_run: bool,
    agreed: bool,
    as_json: bool,
    reports: Sequence[Path],
    campaign_id: str | None = None,
) -> int:
    """Returns the exit code: the worst of the cells', in the order 2, 1, 3, 0."""
    from spanscore.analysis.campaign import campaign_report, plan_report
    from spanscore.analysis.reports.files import check_reports
    from spanscore.evals.campaigns import CampaignRunner, stored_campaign
    from spanscore.llm.client import check_names

    problems = Problems()
    resumed = stored_campaign(store, campaign_id) if campaign_id else None
    with users_code.contained():
        runner = CampaignRunner(job, pack, store, on_problem=problems.report, resumed=resumed)
        problems.insist_on_none()
        check_reports(reports, list(runner.inputs))
        for warning in runner.warnings:
            warn(warning)
        if pack.reporting:
            warn("The pack's reporting is for one run. For a campaign's report, use --report FILE.")
        if not dry_run:
            _carry_out(runner, agreed=agreed)
    if dry_run:
        if not job.offline:
            check_names(model for due in runner.due for model in due.estimate.models)
        deliver(plan_report(runner), as_json=as_json)
        if not as_json:
            print(f"\nEstimate: {in_words(runner.estimate)}")
        return 0
    report = campaign_report(store, runner.campaign.campaign_id)
    deliver(report, as_json=as_json, files=reports)
    states = {cell.state for cell in runner.campaign.cells}
    if "capped" in states:
        cap = f"{dollars(job.caps.usd)} or {job.caps.unpriced_calls:,} unpriced calls"
        warn(f"The campaign's cap of {cap} is reached. Raise --max-cost or --max-calls.")
    if states != {"done"}:
        warn(f"To try the unfinished cells again: {_resume(runner)}")
    problems.insist_on_none()
    return _COULD_NOT_RUN if "error" in states else EXIT_CODES[report.data["gate"]["passed"]]


def show_campaign(store: "Store", name: str, files: Destinations, *, as_json: bool) -> bool:
    """False if no campaign has this id."""
    from spanscore.evals.campaigns import stored_campaign

    if campaign := stored_campaign(store, name):
        from spanscore.analysis.campaign import campaign_report

        reports = only_reports(files)
        deliver(campaign_report(store, campaign.campaign_id), as_json=as_json, files=reports)
    return bool(campaign)


def only_reports(files: Destinations) -> Sequence[Path]:
    if files.exports or files.junit or files.summary or files.baseline:
        raise SpanscoreError(
            "A campaign writes only --report files. For the others, run one cell, with a "
            "--variant AXIS=LABEL for every axis, or give its run's id to: spanscore show"
        )
    return files.reports


def names_its_data(job: "Job") -> bool:
    """Whether the pack has suites, and so needs no store to be there already."""
    from spanscore.evals.packs import matrix

    with users_code.contained():
        labels = job.load_pack().matrix
    return "suite" in labels or bool(matrix.details(labels).suite)


def _carry_out(runner: "CampaignRunner", *, agreed: bool) -> None:
    campaign, estimate, told = runner.campaign, runner.estimate, len(runner.warnings)
    said = f"{campaign.campaign_id}: {counted(len(runner.due), 'cell')} to run"
    paying = any(due.planned.pack.calls_models for due in runner.due) and not campaign.job.offline
    warn(f"{said}, {in_words(estimate)}" if paying else f"{said}.")
    if paying and estimate.likely_usd > ASK_ABOVE_USD and not agreed:
        ask_about_cost(estimate)

    def tell(cell: "Cell") -> None:
        place = f"{campaign.cells.index(cell) + 1}/{len(campaign.cells)}"
        labels = " ".join(f"{axis}={label}" for axis, label in cell.variant.items())
        warn(one_line(f"{place} {labels}: {cell.state}, {cell.problem or f'run {cell.run_id}'}"))

    try:
        with progress("Scoring", runner.size) as advance:
            runner.run(advance, tell)
    except KeyboardInterrupt:
        warn(f"Stopped. To go on from the cell that was under way: {_resume(runner)}")
        raise
    for warning in runner.warnings[told:]:
        warn(warning)


def _resume(runner: "CampaignRunner") -> str:
    return f"spanscore run --resume {runner.campaign.campaign_id}"
