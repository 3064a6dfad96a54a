"""Runs with chosen scores, put straight into a store, and commands run in this process."""

import json
from contextlib import closing
from itertools import count

from spanscore.analysis.stored_run import find_run
from spanscore.evals.digests import digest
from spanscore.evals.manifest import AXES, Manifest
from spanscore.evals.result import Result
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from spanscore.store.rows import ItemRow, RunRow, ScoreRow
from tests.support import START_NS

_hours = count()


def query(db, text):
    with closing(LocalStore(db)) as store:
        return store.query(text).to_pylist()


def row(passed, score=None, reason="No.", *, stage="check", label=None, details=None):
    outcome = passed if isinstance(passed, str) else "passed" if passed else "failed"
    score = float(passed) if score is None and not isinstance(passed, str) else score
    return Result(stage, None, outcome, score, label, reason, None, None, details)


def item(id_, *rows, repeat=0, session=None, output="out", **metadata):
    return ItemRow(
        "", str(id_), repeat, None, session, f"question {id_}", output, None, json.dumps(metadata),
        *[None] * 6,
    ), rows  # fmt: skip


def save_run(store, run_id, items, *, finished=True, variant=None, rerun_of=None, **facts):
    """`facts` are those of the manifest, by axis."""
    started = START_NS + next(_hours) * 3600 * 10**9
    facts = {axis: facts.get(axis, {}) for axis in AXES}
    manifest = Manifest(fingerprints={axis: digest(facts[axis]) for axis in AXES}, facts=facts)
    run = RunRow(
        run_id, "shop", "1", False, "", "", None, started, manifest=manifest.model_dump_json(),
        variant=variant and json.dumps(variant), rerun_of=rerun_of,
    )  # fmt: skip
    changes = Changes(runs=[run])
    for one, rows in items:
        changes.items.append(one._replace(run_id=run_id))
        for stage, _, *verdict, details in rows:
            place = run_id, "shop", "1", stage, one.item_id, one.repeat, None, None, None
            details = details and json.dumps(details, separators=(",", ":"))
            changes.scores.append(
                ScoreRow(*place, *verdict, details, started + len(changes.scores))
            )
    store.save(changes)
    if finished:
        summary = json.dumps(find_run(store, run_id).summary)
        store.save(Changes(runs=[run._replace(finished_ns=started + 1, summary=summary)]))
