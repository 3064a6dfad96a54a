"""The stored runs, newest first."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from spanscore.analysis.reports.blocks import Block, Cell, Link, Report, Table, Text
from spanscore.analysis.reports.figures import OUTCOMES, UNKNOWN, outcomes, written
from spanscore.analysis.stored_run import find_run
from spanscore.errors import SpanscoreError
from spanscore.evals.packs.document import Document
from spanscore.evals.packs.finding import read_pack
from spanscore.evals.wording import counted, listed, suggestion
from spanscore.store.api import Store

_COUNTS = ("items", "passed", "failed", "skipped", "errors")
_GATES = {
    True: Cell("passed", "passed"),
    False: Cell("failed", "failed"),
    None: Cell("open", "skipped"),
}


class ListedRun(NamedTuple):
    run_id: str
    started_at: datetime
    pack: str
    pack_version: str
    variant: dict[str, str]
    state: Literal["finished", "unfinished", "live"]
    manifest: dict[str, Any]  # empty if the run has none
    summary: Mapping[str, Any]  # as `run --json` prints it; so far, if the run has not finished
    campaign_id: str | None = None

    @property
    def git(self) -> Mapping[str, Any]:
        return self.manifest.get("git") or {}

    @property
    def variant_in_words(self) -> str:
        return ", ".join(f"{axis}={label}" for axis, label in self.variant.items())

    def to_dict(self) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "started_at": self.started_at.isoformat(),
            "pack": self.pack,
            "pack_version": self.pack_version,
            "variant": self.variant,
            "campaign_id": self.campaign_id,
            "state": self.state,
            **{key: self.summary[key] for key in (*_COUNTS, "pass_rate", "ci95")},
            "gate": self.summary["gate"],
            "git": self.git or None,
        }


class Listing(NamedTuple):
    runs: list[ListedRun]
    older: int  # how many the limit left out


def list_runs(
    store: Store, pack: str | None = None, *, limit: int | None = None, skip: int = 0
) -> Listing:
    """Runs that only tried another's broken items again are not listed."""
    rows = store.query(
        "SELECT run_id, started_at, pack, pack_version, variant, live, manifest, summary,"
        " campaign_id, count(*) OVER () AS total FROM runs"
        " WHERE rerun_of IS NULL AND pack = coalesce($pack, pack)"
        f" ORDER BY started_at DESC, run_id DESC OFFSET {skip:d}",
        {"pack": pack and stored_pack(store, pack)},
        max_rows=limit,
    ).to_pylist()
    older = rows[0]["total"] - skip - len(rows) if rows else 0
    return Listing([_listed(store, row) for row in rows], older)


def packs_with_runs(store: Store) -> list[str]:
    return list(store.query("SELECT DISTINCT pack FROM runs ORDER BY pack")[0].to_pylist())


def stored_pack(store: Store, given: str) -> str:
    """The name under which a pack's runs are stored, from that name or the pack's file."""
    names = packs_with_runs(store)
    if given not in names and given.lower().endswith((".yaml", ".yml", ".json")):
        pack = Document(read_pack(Path(given)), given).data
        given = str(pack.get("name", given)).strip() if isinstance(pack, dict) else given
    if given not in names:
        hint = suggestion(given, names) or ". List the runs with: spanscore runs"
        raise SpanscoreError(f"The store has no run of a pack named {given!r}{hint}")
    return given


def _listed(store: Store, row: dict[str, Any]) -> ListedRun:
    if row["summary"]:
        summary = json.loads(row["summary"])
    else:
        so_far = find_run(store, row["run_id"])
        assert so_far
        summary = so_far.summary
    return ListedRun(
        row["run_id"],
        row["started_at"].astimezone(UTC),
        row["pack"],
        row["pack_version"],
        json.loads(row["variant"] or "{}"),
        "live" if row["live"] else "finished" if row["summary"] else "unfinished",
        json.loads(row["manifest"] or "{}"),
        summary,
        row["campaign_id"],
    )


def listing_report(listing: Listing) -> Report:
    rows = [cells(run) for run in listing.runs]
    blocks: list[Block] = [table_of(rows)] if rows else [Text("There is no run yet.")]
    if campaigns := list(dict.fromkeys(filter(None, (run.campaign_id for run in listing.runs)))):
        blocks.append(Text(f"Campaigns, for `spanscore show`: {listed(campaigns, most=3)}."))
    if listing.older:
        blocks.append(Text(f"Not shown: {counted(listing.older, 'older run')}. Raise --limit."))
    data = {"runs": [run.to_dict() for run in listing.runs], "older": listing.older}
    return Report("Runs", "newest first", blocks, data)


def cells(run: ListedRun) -> dict[str, str | Cell]:
    """A run's row, by heading. A cell is empty where there is nothing to say."""
    summary, commit = run.summary, (run.git.get("commit") or "")[:7]
    interval = summary["ci95"] and " ({:.0%}-{:.0%})".format(*summary["ci95"])
    gate = _GATES[summary["gate"]["passed"]] if summary["gate"]["reasons"] else ""
    return {
        "run": Cell(run.run_id, link=Link("run", run.run_id)),
        "when (UTC)": f"{run.started_at:%b %d %H:%M}",
        "pack": f"{run.pack} {run.pack_version}",
        "variant": run.variant_in_words,
        "items": f"{summary['items']:,}",
        OUTCOMES: outcomes(summary),
        "pass rate": written(summary["pass_rate"], "rate") + (interval or ""),
        "gate": gate if run.state == "finished" else run.state,
        "commit": commit + "*" * bool(commit and run.git.get("dirty")),
    }


def table_of(rows: list[dict[str, str | Cell]]) -> Table:
    """Without the columns that are empty in every row."""
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(
        header,
        [[row[name] or UNKNOWN for name in header] for row in rows],
        numeric=[n for n, name in enumerate(header) if name in ("items", OUTCOMES, "pass rate")],
    )
