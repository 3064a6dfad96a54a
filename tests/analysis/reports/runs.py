from spanscore.errors import refuse
from spanscore.evals.runs.job import Job
from spanscore.evals.runs.runner import Runner
from tests.agents import write_pack

SAYS = """
from spanscore import Score

def says(item):
    word = item.output.split(",")[item.repeat % len(item.output.split(","))]
    if word == "error":
        raise ValueError(item.input)
    return Score.skip("no need") if word == "skip" else Score(word == "pass", reason=item.input)
"""


def run(store, pack, *files, items=None, **more):
    job = Job(pack=str(pack), data=files, **more)
    with Runner(job, job.load_pack(), store, on_problem=refuse, objects=items) as runner:
        return runner.run().run_id


def run_as_told(store, folder, items, **more):
    """Each item's output is its outcomes, one for each try, and its input is the reason."""
    pack = write_pack(folder, "{name: p, pipeline: [{name: s, scorer: 'checks.py:says'}]}", SAYS)
    return run(store, pack, items=items, **more)
