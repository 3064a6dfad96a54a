"""Which sections each edition of a run's report has, and in what order."""

from collections.abc import Iterable, Iterator

from spanscore.analysis.reports.blocks import Block, Heading, Report, Text
from spanscore.analysis.reports.run import findings, totals
from spanscore.analysis.reports.run.distributions import distributions
from spanscore.analysis.reports.run.item_details import item_details
from spanscore.analysis.reports.run.items import read_items
from spanscore.analysis.reports.run.origin import origin
from spanscore.analysis.stored_run import RunReport, find_run
from spanscore.errors import SpanscoreError
from spanscore.evals.wording import counted
from spanscore.store.api import Store

_FEW_PROBLEMS, _MANY_PROBLEMS = 5, 20  # of each stage and outcome


def run_report(store: Store, run_id: str) -> Report:
    found = stored_run(store, run_id, _MANY_PROBLEMS)
    run = found.summary
    broken = [one["id"] for one in (run.get("baseline") or {}).get("broken", ())]
    items, left_out = read_items(store, run_id, first=broken)
    blocks = [
        *_overview(store, found),
        *_section("Manifest", origin(store, run)),
        *_section("Items", item_details(run, items, left_out)),
    ]
    return Report(*_titles(found), blocks, run, {"results": items, "results_left_out": left_out})


def page_blocks(store: Store, run_id: str) -> tuple[list[Block], list[Block]]:
    """For the workbench, which lists the items itself: what changes as a run goes, and the rest."""
    found = stored_run(store, run_id)
    rest = Text("These are the first few of each stage. The list of items has them all.")
    figures = [
        rest if isinstance(one, Text) and one.hint else one for one in _overview(store, found)
    ]
    return figures, list(_section("Manifest", origin(store, found.summary)))


def _overview(store: Store, found: RunReport) -> list[Block]:
    run = found.summary
    return [
        *findings.conclusion(found),
        totals.scorecard(run),
        *(Text(warning, warning=True) for warning in run["warnings"]),
        *_section("Gate", findings.checks(run)),
        *_section("Against the baseline", findings.baseline(run)),
        *_section("Stages", totals.stage_chart(run), totals.stages(run)),
        *_section("Failures, errors and skips", findings.problems(found, short_ids=True)),
        *_section("Repeats", totals.repeats(run), findings.flaky(run)),
        *_section("Scores", distributions(store, run)),
        *totals.aggregates(run),
        *_section("Time and cost", totals.usage(run), totals.spending(run)),
    ]


def terminal_report(store: Store, run_id: str) -> Report:
    """The conclusion comes last, where the eye lands."""
    found = stored_run(store, run_id)
    run = found.summary
    blocks = [
        *totals.stages(run),
        *totals.aggregates(run),
        *totals.repeats_in_brief(run),
        *totals.spending(run),
        *findings.problems(found),
        *findings.baseline(run),
        *findings.conclusion(found),
    ]
    return Report(*_titles(found), blocks, run)


def pull_request_report(store: Store, run_id: str) -> Report:
    found = stored_run(store, run_id)
    run = found.summary
    blocks = [
        *findings.conclusion(found),
        totals.scorecard(run),
        *_section("Against the baseline", findings.baseline(run)),
        *_section("Stages", totals.stages(run), totals.repeats_in_brief(run), totals.spending(run)),
        *_section("Failures, errors and skips", findings.problems(found)),
    ]
    return Report(*_titles(found), blocks, run)


def stored_run(store: Store, run_id: str, problems: int = _FEW_PROBLEMS) -> RunReport:
    if found := find_run(store, run_id, problems_per_stage=problems):
        return found
    raise SpanscoreError(f"No run has the id {run_id!r}. List them with: spanscore runs")


def _titles(found: RunReport) -> tuple[str, str]:
    run = found.summary
    size = counted(run["items"], "item")
    if repeats := run.get("repeats"):
        size += f" × {repeats['count']:,} tries"
    return f"{run['pack']} {run['pack_version']}", f"{size}, run {run['run_id']}"


def _section(heading: str, *parts: Iterable[Block]) -> Iterator[Block]:
    if blocks := [block for part in parts for block in part]:
        yield Heading(heading)
        yield from blocks
