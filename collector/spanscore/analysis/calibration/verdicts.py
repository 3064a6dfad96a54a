"""Whether a judge can stand in for the raters, in plain words."""

from typing import Literal, NamedTuple

from spanscore.analysis.calibration.calibrating import Calibration, Measured
from spanscore.evals.wording import counted

Word = Literal["yes", "doubtful", "no", "unknown"]

_ADVISED_RATERS = 3
# Where one answer is far the commonest, a judge that always gives it passes the test.
_LEAST_SHARE_OF_AGREEMENT = 0.6


class Verdict(NamedTuple):
    word: Word
    reason: str


def verdict_on(judge: Measured, calibration: Calibration) -> Verdict:
    test, epsilon = judge.test, calibration.settings.epsilon
    raters = f"the {calibration.ratings.raters_are}"
    if not judge.items:
        return Verdict("unknown", f"It answered none of the items that {raters} labelled.")
    if test.reason:
        return Verdict("unknown", f"There is too little data to tell: {test.reason}.")
    tested, beaten = len(test.annotators), len(test.beaten(epsilon))
    shown = f"it is shown to do as well as {beaten} of {tested}, with an allowance of {epsilon:g}"
    if not test.passes(epsilon):
        if 2 * sum(one.mean_difference < epsilon for one in test.annotators) < tested:
            return Verdict("no", f"It cannot stand in for {raters}: {shown}.")
        return Verdict(
            "unknown",
            f"There is too little data to tell. It looks close enough to {raters}, but {shown}. "
            f"Label more than these {counted(judge.items, 'item')}.",
        )
    own, theirs = (m.get("krippendorff_alpha") for m in (judge.measures, calibration.among_raters))
    if "krippendorff_alpha" in judge.measures and theirs is None:
        return Verdict("unknown", f"It passes the test, but {raters} only ever gave one answer.")
    if theirs is not None and (own or 0) < _LEAST_SHARE_OF_AGREEMENT * theirs:
        return Verdict(
            "doubtful",
            f"It passes the test, but beyond chance it agrees with {raters} far less than they do "
            f"with each other (alpha {own or 0:.2f} against {theirs:.2f}). Read its disagreements.",
        )
    caveat = " The test's authors advise 3 raters or more." * (tested < _ADVISED_RATERS)
    if calibration.ratings.type == "pass_fail" and judge.confusion:
        theirs_failed = judge.confusion.counts[1]
        if (caught := theirs_failed[1]) < (failures := sum(theirs_failed)):
            caveat += f" It catches {caught / failures:.0%} of their failures."
    if judge.unusable:
        caveat += f" It gave no usable answer on {counted(judge.unusable, 'more item')}."
    return Verdict("yes", f"It can stand in for {raters}: {shown}.{caveat}")
