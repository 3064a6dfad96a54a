"""A few made-up rows or traces for each built-in pack. A model wrote them."""

from importlib.resources import files

from spanscore.analysis.uploads.receiving import inbox, keep
from spanscore.analysis.uploads.upload import Choices, Upload, Uploads
from spanscore.errors import DataError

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
