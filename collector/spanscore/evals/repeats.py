"""What several tries at each item show: how often it passes, and how reliably."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from spanscore.evals.outcomes import Outcomes
from spanscore.stats.repeats import pass_at_k, pass_hat_k

MOST_LISTED = 1000

_USUAL_K = (1, 2, 3, 4, 5, 10, 20, 50, 100)


def summarise(outcomes: Outcomes, count: int) -> dict[str, Any]:
    """A figure for k tries is the mean over the items that got k verdicts or more."""
    counts = [(one.count("p"), one.count("p") + one.count("f")) for one in outcomes.tries()]
    alike = Counter(counts)

    def means(chance: Callable[[int, int, int], float]) -> dict[str, float | None]:
        found = {}
        for k in sorted({count, *(k for k in _USUAL_K if k < count)}):
            enough = {(passed, of): n for (passed, of), n in alike.items() if of >= k}
            total = sum(chance(passed, of, k) * n for (passed, of), n in enough.items())
            found[str(k)] = total / sum(enough.values()) if enough else None
        return found

    flaky = [
        {"id": id_, "passed": passed, "of": of}
        for id_, (passed, of) in zip(outcomes.ids, counts, strict=True)
        if 0 < passed < of
    ]
    return {
        "count": count,
        "items": len(counts),
        "pass_at_k": means(pass_at_k),
        "pass_hat_k": means(pass_hat_k),
        "flaky_count": len(flaky),
        "flaky": flaky[:MOST_LISTED],
    }
