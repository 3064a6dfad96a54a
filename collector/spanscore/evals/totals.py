"""Counting outcomes and summing up scores."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from spanscore.evals.result import OUTCOMES, Result, overall
from spanscore.stats.describe import mean, quantile
from spanscore.stats.intervals import clustered_wilson, wilson

# For ordering rows of `scores`, with the outcome that decides first.
WORST_FIRST_SQL = f"list_position({list(OUTCOMES)}, outcome)"
# `overall`, as an aggregate over an item's rows in `scores`.
OVERALL_SQL = f"arg_min(outcome, {WORST_FIRST_SQL})"


@dataclass(frozen=True)
class Totals:
    """The four outcomes. The pass rate leaves out what was skipped and what erred."""

    passed: int
    failed: int
    skipped: int
    errors: int
    pass_rate: float | None
    ci95: tuple[float, float] | None
    mean: float | None
    p10: float | None
    p90: float | None

    @classmethod
    def of(cls, outcomes: Counter[str], scores: Iterable[float] = ()) -> "Totals":
        passed, judged = outcomes["passed"], outcomes["passed"] + outcomes["failed"]
        ascending = sorted(scores)
        return cls(
            passed=passed,
            failed=outcomes["failed"],
            skipped=outcomes["skipped"],
            errors=outcomes["error"],
            pass_rate=passed / judged if judged else None,
            ci95=wilson(passed, judged),
            mean=mean(ascending),
            p10=quantile(ascending, 0.1),
            p90=quantile(ascending, 0.9),
        )


class Tally:
    """A run's running totals: of items, and of each stage's score rows.

    With `repeated`, each try at an item counts, and intervals allow for its tries being alike.
    """

    def __init__(self, stages: Iterable[str], *, repeated: bool = False) -> None:
        self._items: Counter[str] = Counter()
        self._outcomes: dict[str, Counter[str]] = {stage: Counter() for stage in stages}
        self._scores = {stage: array("d") for stage in self._outcomes}
        self._lacked_evidence: set[str] = set()
        self._repeated = repeated
        self._by_item: defaultdict[str | None, Counter[tuple[str, str]]] = defaultdict(Counter)
        self.capped: Counter[str] = Counter()  # items that a cap left unfinished, by their outcome
        self.capped_scores: Counter[str] = Counter()  # by stage

    def add(self, item_id: str, results: Sequence[Result]) -> None:
        self._items[outcome := overall(results)] += 1
        if capped := [result.stage for result in results if result.skipped_for == "cap"]:
            self.capped[outcome] += 1
            self.capped_scores.update(capped)
        if self._repeated:
            self._by_item[None][item_id, outcome] += 1
        for result in results:
            self._outcomes.setdefault(result.stage, Counter())[result.outcome] += 1
            if result.score is not None:
                self._scores.setdefault(result.stage, array("d")).append(result.score)
            if result.skipped_for == "evidence":
                self._lacked_evidence.add(result.stage)
            if self._repeated:
                self._by_item[result.stage][item_id, result.outcome] += 1

    def merge(self, other: "Tally") -> None:
        self._items.update(other._items)
        for stage, outcomes in other._outcomes.items():
            self._outcomes.setdefault(stage, Counter()).update(outcomes)
        for stage, scores in other._scores.items():
            self._scores.setdefault(stage, array("d")).extend(scores)
        for counted, tries in other._by_item.items():
            self._by_item[counted].update(tries)
        self._lacked_evidence |= other._lacked_evidence
        self.capped.update(other.capped)
        self.capped_scores.update(other.capped_scores)

    def items(self) -> Totals:
        return self._totals(None, self._items)

    def stages(self) -> dict[str, Totals]:
        return {stage: self._totals(stage, outcomes) for stage, outcomes in self._outcomes.items()}

    def scores(self, stage: str | None = None) -> Sequence[float]:
        if stage is None:
            return list(chain.from_iterable(self._scores.values()))
        return self._scores.get(stage, ())

    def blind_stages(self) -> list[str]:
        """The stages that lacked evidence wherever they were due to run."""
        return [
            stage
            for stage, outcomes in self._outcomes.items()
            if stage in self._lacked_evidence and outcomes.total() == outcomes["skipped"]
        ]

    def _totals(self, stage: str | None, outcomes: Counter[str]) -> Totals:
        totals = Totals.of(outcomes, self.scores(stage))
        if not self._repeated:
            return totals
        counts = self._by_item[stage]
        judged = {id_ for id_, outcome in counts if outcome in ("passed", "failed")}
        clusters = [
            (passed := counts[id_, "passed"], passed + counts[id_, "failed"])
            for id_ in sorted(judged)
        ]
        return replace(totals, ci95=clustered_wilson(clusters))
