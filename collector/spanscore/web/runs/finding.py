"""What a browser names is looked for in the store, and never on the disk."""

import json
from datetime import datetime
from typing import NamedTuple

from fastapi import Response

from spanscore.evals.runs.naming import runs_named
from spanscore.store.api import Store
from spanscore.web.workbench import Workbench

_RUN = """
SELECT run_id, pack, pack_version, started_at, live, finished_at IS NOT NULL AS finished,
    campaign_id, variant::TEXT AS variant,
    (SELECT arg_max(o.run_id, o.started_at) FROM runs o
        WHERE o.pack = r.pack AND o.started_at < r.started_at AND o.finished_at IS NOT NULL
        AND o.rerun_of IS NULL AND o.variant::TEXT IS NOT DISTINCT FROM r.variant::TEXT) AS previous
FROM runs r WHERE run_id = $run"""


class RunHeading(NamedTuple):
    run_id: str
    pack: str
    pack_version: str
    started_at: datetime
    live: bool
    finished: bool
    campaign_id: str | None
    variant: dict[str, str]
    previous: str | None  # the last finished run of its pack and variant


def run_heading(store: Store, name: str) -> RunHeading | None:
    """The run is named as on the command line, so `latest` works."""
    if len(found := runs_named(store, name)) != 1:
        return None
    [row] = store.query(_RUN, {"run": found[0]}).to_pylist()
    return RunHeading(**row | {"variant": json.loads(row["variant"] or "{}")})


def not_found(bench: Workbench, kind: str, name: str) -> Response:
    advice = f"There is no {kind} “{name[:200]}”. It may have been deleted, or be in another store."
    return bench.problem("Not found", advice, 404)
