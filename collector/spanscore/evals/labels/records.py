"""Labels as they are stored, and the tasks that a stored run knows."""

import json
import time
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from spanscore.errors import DataError
from spanscore.evals.datasets.values import plain
from spanscore.evals.packs.task import Answer, Task
from spanscore.evals.wording import storable
from spanscore.store.api import Store
from spanscore.store.rows import LabelRow

# Who or what gave a label. Feedback is from the agent's own users.
Source = Literal["human", "model", "script", "feedback"]
SOURCES = {"human": "human", "model": "model-made", "script": "scripted"}  # in words
# How its item came to be labelled.
ChosenBy = Literal["random", "stratified", "uncertain", "picked"]
FAIR = ("random", "stratified")
WHOLE_RUN = "the whole run"  # the stratum of a random sample that was drawn elsewhere

LONGEST_NAME = 100

_TASKS = TypeAdapter(list[Task])


class Subject(NamedTuple):
    """What is labelled: these columns of `items`. Only the first says which thing it is."""

    subject: str
    item_id: str
    trace_id: str | None = None
    session_id: str | None = None


class Choice(NamedTuple):
    """How an item was chosen, and from which."""

    chosen_by: ChosenBy = "picked"
    queue: str = ""
    run_id: str | None = None  # a live run stands for all the live traffic of its pack
    condition: str | None = None  # on `traces`, if it narrowed that
    stratum: str | None = None
    stratum_size: int | None = None
    drawn_until_ns: int | None = None  # live traffic that started later could not be drawn


def meeting(condition: str | None) -> str:
    """SQL that holds for an item whose trace, or any trace of whose session, meets it."""
    keys = "unnest([trace_id, 'session:' || session_id])"
    found = f"coalesce(trace_id, subject) IN (SELECT {keys} FROM traces WHERE ({condition}\n))"
    return found if condition else "true"


def label_row(
    subject: Subject,
    task: Task,
    answer: Answer | None,
    *,
    rater: str,
    source: Source,
    choice: Choice,
    note: str | None = None,
) -> LabelRow:
    """It replaces that rater's answer in that queue, and None withdraws it."""
    return LabelRow(
        **subject._asdict(),
        task=task.name,
        rater=storable(rater),
        source=source,
        value=None if answer is None else json.dumps(plain(answer), ensure_ascii=False),
        passed=None if answer is None else task.passes(answer),
        note=storable(note) if note else None,
        **choice._asdict(),
        labelled_ns=time.time_ns(),
    )


def tasks_of(store: Store, run_id: str) -> list[Task]:
    query = "SELECT tasks::TEXT FROM runs WHERE run_id = $run AND tasks IS NOT NULL"
    found = store.query(query, {"run": run_id})[0].to_pylist()
    return _TASKS.validate_json(found[0]) if found else []


def tidy_name(typed: str, of: str) -> str:
    """Raises DataError for one that is empty, long or unprintable."""
    name = " ".join(typed.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise DataError(f"Give {of} a name, of up to {LONGEST_NAME} printable characters.")
    return name
