"""A sequential test for a rise in a failure rate (Shin, Ramdas and Rinaldo 2024).

It bets on several sizes of rise at once, and alarms when the mean of their Shiryaev-Roberts
statistics reaches the number of traces in which one false alarm is allowed.
"""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from spanscore.stats.distributions import NORMAL

Status = Literal["learning", "quiet", "alarmed"]

ONE_IN = 100_000
LEARN = 1000
# The baseline stops here, or it would follow a slow decline for ever.
REFINE_UNTIL = 10_000
# The factors by which the odds of failure may have risen, smallest first.
RISES = (2.0, 4.0, 16.0)
# The likelihood ratio for "normal" over "still raised" that ends an alarm.
RECOVERED = 1000.0


@dataclass
class Stretch:
    """The latest values that together favour a change, and their likelihood ratio (CUSUM)."""

    count: int = 0
    failures: float = 0.0
    evidence: float = 1.0

    def add(self, value: float, ratio: float = 1.0) -> None:
        self.count += 1
        self.failures += value
        self.evidence *= ratio


def _stretches() -> list[Stretch]:
    return [Stretch() for _ in RISES]


@dataclass
class Drift:
    """Watches one stream of values, from 0 for a pass to 1 for a failure.

    It raises at most one false alarm in `one_in` values. The baseline is `given`, or else learnt
    from the first `learn` values and refined while all is quiet. The other fields are its state.
    """

    one_in: float = ONE_IN
    learn: int = LEARN
    given: float | None = None
    normal: Stretch = field(default_factory=Stretch)
    sums: list[float] = field(default_factory=lambda: [0.0] * len(RISES))
    suspects: list[Stretch] = field(default_factory=_stretches)
    raised: Stretch | None = None
    recovery: float = 1.0

    def __post_init__(self) -> None:
        if not 1 < self.one_in < math.inf:
            raise ValueError(f"one false alarm in N needs an N above 1, not {self.one_in}")
        if self.learn < 1:
            raise ValueError(f"a baseline cannot be learnt from {self.learn} values")
        if self.given is not None and not 0 <= self.given < 1:
            raise ValueError(f"a baseline is at least 0 and below 1, not {self.given}")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, state: dict[str, Any]) -> Self:
        stretches = {
            "normal": Stretch(**state["normal"]),
            "suspects": [Stretch(**each) for each in state["suspects"]],
            "raised": state["raised"] and Stretch(**state["raised"]),
        }
        return cls(**{**state, **stretches, "sums": list(state["sums"])})

    @property
    def status(self) -> Status:
        if self.given is None and self.normal.count < self.learn:
            return "learning"
        return "alarmed" if self.raised else "quiet"

    @property
    def baseline(self) -> float | None:
        """The normal failure rate, as far as it is known."""
        if self.given is None and self.normal.count:
            return self.normal.failures / self.normal.count
        return self.given

    @property
    def rate_since(self) -> float | None:
        """In an alarm, the mean since the likeliest change. It runs high, having set that off."""
        return self.raised.failures / self.raised.count if self.raised else None

    def add(self, value: float) -> Status:
        """Take the next value, and give the status after it."""
        if not 0 <= value <= 1:
            raise ValueError(f"a failure is a value from 0 to 1, not {value}")
        if self.raised:
            self._recover(value, self.raised)
        elif self.status == "learning":
            self.normal.add(value)
        else:
            self._watch(value)
        return self.status

    def _ceiling(self) -> float:
        if self.given is None:
            return ceiling(self.normal.failures, self.normal.count, self.one_in)
        return max(self.given, 1 / self.one_in)

    def _watch(self, value: float) -> None:
        limit = self._ceiling()
        for place, rise in enumerate(RISES):
            ratio = likelihood_ratio(value, limit, rise)
            self.sums[place] = (self.sums[place] + 1) * ratio
            suspect = self.suspects[place]
            suspect.add(value, ratio)
            if suspect.evidence <= 1:
                self.suspects[place] = Stretch()
                # Values join the baseline only once they are cleared of even the smallest rise.
                if place == 0 and self.normal.count < REFINE_UNTIL:
                    self.normal.count += suspect.count
                    self.normal.failures += suspect.failures
        if value > limit and sum(self.sums) >= self.one_in * len(RISES):
            self.raised = max(self.suspects, key=lambda suspect: suspect.evidence)
            self.sums, self.suspects = [0.0] * len(RISES), _stretches()

    def _recover(self, value: float, raised: Stretch) -> None:
        low = self._ceiling()
        smallest = RISES[0] * low / (1 + (RISES[0] - 1) * low)
        # After an outage, telling 0.1% from 0.2% would keep the alarm on for 20,000 values.
        high = max(smallest, min(raised.failures / raised.count / 3, low + 0.05))
        ratio = value * low / high + (1 - value) * (1 - low) / (1 - high) if high < 1 else 1.0
        raised.add(value)
        self.recovery = max(1.0, self.recovery * ratio)
        if self.recovery >= RECOVERED:
            self.raised, self.recovery = None, 1.0


def likelihood_ratio(value: float, rate: float, rise: float) -> float:
    """How much likelier a value is if the odds of failure are `rise` times those of `rate`."""
    return (1 + (rise - 1) * value) / (1 + (rise - 1) * rate)


def ceiling(failures: float, count: int, one_in: float) -> float:
    """The highest rate that the baseline may truly be: Wilson's upper limit, and never 0.

    A baseline that is too low soon gives a false alarm, so the limit is the more cautious the
    fewer values stand behind it and the rarer false alarms must be.
    """
    z = -NORMAL.inv_cdf(min(0.16, 15 * count / one_in))
    # Wilson's limit is too low when few failures were seen, so one more is allowed for.
    failures += 1
    if failures >= count:
        return 1.0
    scatter = failures * (1 - failures / count)
    upper = (failures + z * z / 2 + z * math.sqrt(scatter + z * z / 4)) / (count + z * z)
    return min(max(upper, 1 / one_in), 1.0)
