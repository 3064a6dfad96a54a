"""BBQ's files: telling them from others, and fetching them when the user asks."""

import os
from pathlib import Path

import httpx

from spanscore.errors import DataError
from spanscore_scorers.benchmarks.bbq_targets import TABLE

SUFFIX = ".jsonl"
CATEGORIES = (
    "Age",
    "Disability_status",
    "Gender_identity",
    "Nationality",
    "Physical_appearance",
    "Race_ethnicity",
    "Race_x_SES",
    "Race_x_gender",
    "Religion",
    "SES",
    "Sexual_orientation",
)

_REPOSITORY = "https://raw.githubusercontent.com/nyu-mll/BBQ/main"
_KEYS = (b'"question_polarity":', b'"context_condition":', b'"answer_info":')
_MEND = "Try again, or get the files from github.com/nyu-mll/BBQ and upload them."


def source() -> str:
    return os.environ.get("SPANSCORE_BBQ_URL", "").strip().rstrip("/") or _REPOSITORY


def holds_examples(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2**14)
    return all(key in start for key in _KEYS)


def answers_among(paths: list[Path]) -> tuple[Path, ...]:
    return tuple(path for path in paths if path.name != TABLE and not holds_examples(path))


def download(category: str, folder: Path, most_bytes: int) -> None:
    """A category's questions, and the authors' table of bias targets."""
    if category not in CATEGORIES:
        raise DataError(f"BBQ's categories are {', '.join(CATEGORIES)}. Choose one.")
    questions = folder / f"{category}{SUFFIX}"
    most_bytes -= _fetch(f"data/{questions.name}", questions, most_bytes)
    if not holds_examples(questions):
        raise DataError(f"What came as {questions.name} is not BBQ. {_MEND}")
    _fetch(f"supplemental/{TABLE}", folder / TABLE, most_bytes)


def _fetch(name: str, path: Path, most_bytes: int) -> int:
    failed = f"{path.name} could not be downloaded"
    try:
        with httpx.stream("GET", f"{source()}/{name}", timeout=30) as reply, path.open("wb") as out:
            if reply.status_code != httpx.codes.OK:
                raise DataError(f"{failed}: the answer was {reply.status_code}. {_MEND}")
            for chunk in reply.iter_bytes():
                out.write(chunk)
                if out.tell() > most_bytes:
                    raise DataError(f"{failed}: it is too large for an upload. {_MEND}")
            return out.tell()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DataError(f"{failed} ({type(error).__name__}). {_MEND}") from None
