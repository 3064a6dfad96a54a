"""A queue as it is stored."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from spanscore.evals.labels.records import Choice, ChosenBy, Subject
from spanscore.evals.packs.task import Task

MAX_ITEMS = 5000
MAX_OVERLAP = 20

Sampling = Literal["random", "stratified", "uncertain"]
Size = Annotated[int, Field(ge=1, le=MAX_ITEMS)]


class Plan(BaseModel):
    """What its maker chooses."""

    name: str
    run_id: str
    sampling: Sampling = "random"
    strata: str = "verdict"  # or service, environment, version, or a key of the items' metadata
    condition: str = ""  # on `traces`
    overlap: Annotated[int, Field(ge=1, le=MAX_OVERLAP)] = 1  # how many people label each item


@dataclass(frozen=True)
class Drawn:
    about: Subject
    run_id: str  # which, for live traffic, is that of the pack's version at the time
    repeat: int
    stratum: str | None
    stratum_size: int | None
    until_ns: int | None


class Queue(Plan):
    pack: str
    live: bool
    tasks: list[Task]
    seed: str
    items: list[Drawn] = []  # in the order in which they are handed out

    def choice_of(self, item: Drawn, task: Task) -> Choice:
        # A verdict that people may leave out is given where they see fit, which is no sample.
        is_picked = task.gives_a_verdict and not task.required and len(self.tasks) > 1
        chosen_by: ChosenBy = "picked" if is_picked else self.sampling
        drawn = item.stratum, item.stratum_size, item.until_ns
        return Choice(chosen_by, self.name, self.run_id, self.condition or None, *drawn)
