"""A stored run of rows, with judges that are patterns and raters that are rules."""

import json

from spanscore import Item
from spanscore.errors import refuse
from spanscore.evals.packs import parse_pack
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner

# A row is truly good from grade 3 up.
ROWS = [
    Item(id=str(n), input=f"Question {n}", output=f"grade {n % 10}", metadata={"rare": n < 10})
    for n in range(100)
]
PACK = {
    "name": "graded",
    "tasks": [{"name": "good", "question": "Is it good?", "stages": ["lenient", "exact"]}],
    "pipeline": [
        {"name": "lenient", "scorer": "regex", "config": {"pattern": "[1-9]"}},
        {"name": "exact", "scorer": "regex", "config": {"pattern": "[3-9]"}},
    ],
}


def stored_run(store, items=ROWS, **keys):
    pack = parse_pack(json.dumps(PACK | keys), None)
    with Runner(Job(), pack, store, on_problem=refuse, objects=items) as runner:
        return runner.run().run_id


def write_labels(path, rows, header="item_id,rater,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path
