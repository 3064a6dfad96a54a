"""A few made-up rows or traces for each built-in pack. A model wrote them."""

from importlib.resources import files

from spanscore.analysis.uploads.receiving import inbox, keep
from spanscore.analysis.uploads.upload import Choices, Upload, Uploads
from spanscore.errors import DataError
from spanscore.evals.datasets import write_table
from spanscore_scorers.benchmarks.fdl_dataset import fdl_rows

_TRACES = ("library-agent-traces.jsonl",)
SAMPLES = {
    "task-completion": ("office-requests.csv",),
    "rag": ("lease-questions.csv",),
    "safety": ("risky-requests.csv",),
    "data-leaks": ("support-replies.csv",),
    "fdl": ("adviser-choices.csv",),
    "bbq": ("Hobby.jsonl", "hobby-answers.csv"),
    "agent-health": _TRACES,
    "tool-use": _TRACES,
    "conversation": _TRACES,
}


def upload_sample(uploads: Uploads, pack: str, judge: str) -> Upload:
    if pack not in SAMPLES:
        raise DataError(f"There are samples for {', '.join(SAMPLES)}. Choose one.")
    with inbox(uploads) as folder:
        for name in SAMPLES[pack]:
            (folder / name).write_bytes((files(__package__) / "sample_files" / name).read_bytes())
        return keep(uploads, folder, Choices(how="pack", pack=pack, judge=judge), sample=True)[0]


def upload_fdl(uploads: Uploads) -> Upload:
    """All the duty-of-loyalty questions, as `spanscore fdl` writes them."""
    rows = list(fdl_rows(0))
    with inbox(uploads) as folder:
        write_table(folder / "duty-of-loyalty.xlsx", list(rows[0]), ([*r.values()] for r in rows))
        return keep(uploads, folder, Choices(how="pack", pack="fdl"), sample=True)[0]
