"""Whether an answer's claims rest on what the system had before it."""

from dataclasses import replace

from spanscore import Item, Judge, Score, scorer
from spanscore_scorers import scope
from spanscore_scorers.judges.consensus import Aggregate, Limits, Repeats, Share, Trim, Voting
from spanscore_scorers.judges.material import (
    MAX_CHARS,
    Material,
    MaxChars,
    usual_parts,
    without_evidence,
)
from spanscore_scorers.judges.polling import conclude, poll
from spanscore_scorers.judges.prompts import WORDING, Question, plain_prompt
from spanscore_scorers.judges.replies import text_in
from spanscore_scorers.judges.scales import Scale
from spanscore_scorers.judges.transcript import NOT_CAPTURED

_CLAIMS = "unsupported_claims"
_TASK = """\
Check each claim of fact in the system's answers against its sources: the documents, the results \
of tools, earlier messages, its prompt, and what the user said. A claim is supported if a source \
states it or it plainly follows from them. Your own knowledge is no source. Greetings, questions, \
offers and saying that something is unknown are not claims.
Score 1 if every claim is supported, at most 0.5 if any is not, and 0 if the main claim is not."""
_NO_SOURCES = "There are no documents, tool results or earlier turns to check the answer against."
_NOT_CAPTURED = "A document or a tool's result was not captured, and may support the answer."


@scorer(version=WORDING)
async def grounded(
    item: Item,
    judge: Judge,
    *,
    threshold: Share = 0.7,
    max_chars: MaxChars = MAX_CHARS,
    repeats: Repeats = 1,
    aggregate: Aggregate = "mean",
    trim: Trim = 0.1,
    max_disagreement: Limits | None = None,
) -> Score:
    """Each claim in the answer is supported by a document, a tool's result or an earlier turn.

    It skips where there are none of these, and rather than fail where one was not captured.
    """
    if (settled := without_evidence(item)) is not None:
        return settled
    # The expected output is left out, because the judge would take it for a source.
    material = Material(item, max_chars, usual_parts(item) - {"expected_output"})
    sources = [step for step in material.steps if step.source]
    lost = sum(step.text.endswith(NOT_CAPTURED) for step in sources)
    gap = scope.calls_gap(item) or (_NOT_CAPTURED if lost else None)
    if not (len(sources) > lost or "context" in material.parts or len(scope.turns(item)) > 1):
        return Score.skip(gap or _NO_SOURCES)

    lists = {_CLAIMS: "a list of the claims that are not supported, which may be empty"}
    question = Question(material, Scale(), plain_prompt(material, _TASK), lists=lists)
    voting = Voting(threshold, aggregate, trim, max_disagreement)
    score, _ = conclude(question, await poll(judge, question, repeats), voting)
    if gap and not score.passed:
        return Score.skip(gap)
    claims = "" if score.passed else text_in(dict(score.details or {}), [_CLAIMS]).rstrip(".")
    return replace(score, reason=f"Unsupported: {claims}. {score.reason}") if claims else score
