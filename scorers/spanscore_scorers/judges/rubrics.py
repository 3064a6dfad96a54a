"""A weighted total over criteria, each scored by a judge, by another scorer, or by both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum
from typing import Any

from spanscore import Item, Judge, Score, SpanscoreError, scorer
from spanscore_scorers.evidence import answer_span
from spanscore_scorers.judges.consensus import (
    Aggregate,
    Limits,
    Repeats,
    Scores,
    Share,
    Trim,
    Voting,
    rounded,
)
from spanscore_scorers.judges.material import MAX_CHARS, Material, MaxChars, without_evidence
from spanscore_scorers.judges.polling import conclude, poll
from spanscore_scorers.judges.prompts import WORDING, Question, plain_prompt
from spanscore_scorers.judges.rubric_files import Criteria, CriteriaFile, Criterion
from spanscore_scorers.judges.scales import Bounds, Scale, Scorecard
from spanscore_scorers.wording import quoted


def _check(config: Mapping[str, Any]) -> None:
    if (config["criteria"] is None) == (config["file"] is None):
        raise ValueError("give either criteria or a file that holds them")


@scorer(check=_check, version=WORDING)
async def rubric(
    item: Item,
    judge: Judge,
    *,
    criteria: Criteria | None = None,
    file: CriteriaFile | None = None,
    threshold: Share = 0.7,
    scale: Bounds = (0, 1),
    max_chars: MaxChars = MAX_CHARS,
    repeats: Repeats = 1,
    aggregate: Aggregate = "mean",
    trim: Trim = 0.1,
    max_disagreement: Limits | None = None,
) -> Score:
    """The score is the weighted mean of the criteria. One call scores all that are the judge's.

    If a criterion's own scorer skips, so does the rubric: a total of the rest would mean something
    else.
    """
    listed = criteria or file or ()
    judged = [criterion for criterion in listed if criterion.judge_share]
    if judged and (settled := without_evidence(item)) is not None:
        return settled
    checks = {c.id: check for c in listed if (check := c.check(item)) is not None}
    for id_, check in checks.items():
        if check.skipped:
            return Score.skip(f"{quoted(id_)} cannot be scored. {check.reason}")
    card = _Card(listed, checks)

    judges: Scores = {}
    if judged:
        material = Material(item, max_chars)
        form = Scorecard([criterion.id for criterion in judged], Scale(scale))
        question = Question(material, form, plain_prompt(material, _task(judged)))
        voting = Voting(threshold, aggregate, trim, max_disagreement)
        score, consensus = conclude(
            question, await poll(judge, question, repeats), voting, card.total
        )
        judges = consensus.scores
    else:
        total = rounded(card.total(judges))
        score = Score(total >= threshold, score=total, details={"threshold": threshold})
    return card.explained(score, judges, item)


def _task(judged: Sequence[Criterion]) -> str:
    lines = [f"- {c.id}: {c.description}" if c.description else f"- {c.id}" for c in judged]
    return "\n".join(["Score the system on each of these criteria, apart from the others:", *lines])


class _Card:
    """The criteria, with what their own scorers said. Its methods take the judge's scores."""

    def __init__(self, criteria: Sequence[Criterion], checks: Mapping[str, Score]) -> None:
        self.criteria, self.checks = criteria, checks
        self.checked = {id_: _share(id_, check) for id_, check in checks.items()}

    def total(self, judges: Scores) -> float:
        weighted = fsum(c.weight * self._mixed(c, judges) for c in self.criteria)
        return weighted / fsum(c.weight for c in self.criteria)

    def explained(self, score: Score, judges: Scores, item: Item) -> Score:
        scores = {c.id: rounded(self._mixed(c, judges)) for c in self.criteria}
        failed = {id_: check for id_, check in self.checks.items() if not check.passed}
        remarks = [", ".join(f"{id_} {one:.2g}" for id_, one in scores.items()) + "."]
        remarks += [f"{id_}: {check.reason}" for id_, check in failed.items() if check.reason]
        details = {
            **(score.details or {}),
            "scores": scores,
            "weights": {criterion.id: criterion.weight for criterion in self.criteria},
            "judge_scores": {id_: rounded(one) for id_, one in judges.items()},
            "scorer_scores": self.checked,
        }
        # The span that most of the weight was lost on, if a scorer can point to it.
        worst = max(self.criteria, key=lambda c: c.weight * (1 - scores[c.id]))
        blame = (worst.id in failed and failed[worst.id].blame) or score.blame or answer_span(item)
        return replace(
            score,
            reason=" ".join(filter(None, [*remarks, score.reason])),
            blame=None if score.passed else blame,
            details=details,
        )

    def _mixed(self, criterion: Criterion, judges: Scores) -> float:
        share = criterion.judge_share
        by_judge = share * judges[criterion.id] if share else 0
        return by_judge + ((1 - share) * self.checked[criterion.id] if share < 1 else 0)


def _share(id_: str, check: Score) -> float:
    score = float(check.passed if check.score is None else check.score)
    if not 0 <= score <= 1:
        raise SpanscoreError(f"The scorer of {quoted(id_)} gave {score:g}; a rubric needs 0 to 1.")
    return score
