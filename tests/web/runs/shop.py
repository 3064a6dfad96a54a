"""A store with runs of each kind, made by the real commands."""

import csv
import json
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

from spanscore.evals.gates.verdict import Verdict
from spanscore.evals.run import Run
from spanscore.evals.runs.job import Job
from spanscore.evals.totals import Totals
from spanscore.store.api import Changes
from spanscore.store.local import LocalStore
from spanscore.store.rows import RunRow
from tests.agents import agent, tool, write_pack, write_traces
from tests.analysis.stored import item, row, save_run
from tests.command import command
from tests.support import ROOT, START_NS
from tests.web.support import BIG, HOSTILE

JUDGED = {
    "name": HOSTILE,
    "version": "1",
    "judge": {"model": "mock", "replies": {"": json.dumps({"reasoning": HOSTILE, "score": 0.8})}},
    "pipeline": [
        {"name": "right", "scorer": "exact_match"},
        {"name": "kind", "scorer": "llm_judge", "config": {"criteria": "The answer is kind."}},
    ],
}
ODD_ID = f"a/b?{HOSTILE}"
REMOTE = "![a](leak.png) <img src=leak.png>"
RIGHT = {"france": "It is Paris today.", "peru": "Lima", "sum": "=1+1", ODD_ID: HOSTILE}
OLD = RIGHT | {"peru": "Cusco"}
NEW = RIGHT | {"france": "It is Lyon today.", ODD_ID: f"{HOSTILE} {REMOTE}"}
NOTHING = json.dumps(Run("", "", "", Totals.of(Counter()), {}, Verdict(None, [])).to_dict())
TRACED = "{name: tools, pipeline: [{name: tools-work, scorer: no_errors}]}"


def write_answers(path, answers):
    with path.open("w", newline="") as file:
        rows = [(id_, f"Say {id_}, {BIG}", said, RIGHT[id_]) for id_, said in answers.items()]
        csv.writer(file).writerows([("id", "input", "output", "expected_output"), *rows])
    return path


def turn(number, version, *, fails=False):
    resource = {"resource": json.dumps({"service.name": "shop", "service.version": version})}
    asked = {"input.value": f"Question {number % 10}?"}
    status = {"status": "ERROR", "status_message": HOSTILE} if fails else {}
    return [
        tool(number, **status, **resource),
        agent(number, "Sorry." if fails else "Done.", more=asked, **resource),
    ]


def build(folder):
    db = folder / "store.duckdb"

    def run(pack, *more, expect=0):
        return command("run", pack, *more, "--db", db, "--json", expect=expect).json

    def answered(pack, answers):
        pack = write_pack(folder, json.dumps(pack))
        return run(pack, write_answers(folder / "answers.csv", answers), "--min-pass-rate", 0)[
            "run_id"
        ]

    made = SimpleNamespace(db=db, folder=folder)
    made.old, made.new = answered(JUDGED, OLD), answered(JUDGED, NEW)
    made.rescored = answered(JUDGED | {"version": "2", "pipeline": JUDGED["pipeline"][:1]}, NEW)
    spans = [*turn(11, "1"), *turn(12, "1"), *turn(21, "2"), *turn(22, "2", fails=True)]
    traces = write_traces(folder / "traces.json", spans)
    made.traced = run(write_pack(folder, TRACED), traces, "--min-pass-rate", 0)["run_id"]
    made.campaign = run(ROOT / "examples/campaign/pack.yaml", "--min-pass-rate", 0)["campaign_id"]
    with closing(LocalStore(db)) as store:
        outcomes = ["passed"] * 100 + ["failed"] * 15 + ["error"] * 4 + ["skipped"]
        many = [
            item(n, row(outcome, reason=f"Why {n}."), row(n % 2 == 0 or n < 100, stage="even"))
            for n, outcome in enumerate(outcomes)
        ]
        save_run(store, "many", many)
        for name, tries in {"steady": (True, True), "flaky": (True, False)}.items():
            said = [
                item("x", row(ok), repeat=n, output=f"{name} {n}") for n, ok in enumerate(tries)
            ]
            save_run(store, name, said)
        save_run(store, "cut-short", [item(1, row("error"))], finished=False)
        text = "{name: typed, pipeline: [{name: right, scorer: exact_match}]}"
        job = Job(pack_text=text, data=(folder / "answers.csv",), from_browser=True)
        stopped = RunRow("stopped", "typed", "1.0", False, "", text, None, START_NS)
        store.save(Changes(runs=[stopped._replace(request=job.to_json())]))
        for number in range(50):
            nightly = RunRow(f"nightly-{number}", "nightly", "1", False, "", "", None, number + 1)
            store.save(Changes(runs=[nightly._replace(finished_ns=100, summary=NOTHING)]))
    return made
