"""From a gate's checks to one verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from spanscore.evals.totals import Tally
from spanscore.evals.wording import counted

_LONGEST_ID = 48


@dataclass(frozen=True)
class Check:
    """It holds only with errors counted as failures, and fails only with them counted as passes."""

    name: str
    passed: bool | None
    reason: str


@dataclass(frozen=True)
class Verdict:
    passed: bool | None  # None when the result is open
    reasons: list[str]
    checks: list[Check] = field(default_factory=list)

    def __bool__(self) -> bool:
        """Or `assert run.gate` could never fail."""
        return self.passed is True


def brief_id(id_: str) -> str:
    """For a reason. Long ids, such as addresses, tend to differ at their ends."""
    half = _LONGEST_ID // 2
    return id_ if len(id_) <= _LONGEST_ID else f"{id_[: half - 1]}…{id_[-half:]}"


def decide(tally: Tally, checks: list[Check], faults: Sequence[str] = ()) -> Verdict:
    items = tally.items()
    doubts = list(faults)
    if capped := tally.capped.total():
        doubts.append(f"A cap on model calls left {counted(capped, 'item')} unfinished.")
    if items.passed + items.failed + items.errors == 0:
        why = "every item was skipped" if items.skipped else "no item was selected"
        return Verdict(None, [f"Nothing was scored: {why}.", *doubts])
    if failures := [check.reason for check in checks if check.passed is False]:
        return Verdict(False, failures, checks)
    if not checks and (errors := sum(stage.errors for stage in tally.stages().values())):
        doubts.insert(0, f"{errors} of the scores ended in an error.")
    if doubts := [*(check.reason for check in checks if check.passed is None), *doubts]:
        return Verdict(None, doubts, checks)
    return Verdict(True, [check.reason for check in checks], checks)
