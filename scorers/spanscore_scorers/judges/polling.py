"""Putting a question to every model of a panel, several times over, and telling the result."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from spanscore import Judge, Score
from spanscore_scorers.judges.consensus import Consensus, Scores, Voting
from spanscore_scorers.judges.prompts import Question
from spanscore_scorers.judges.replies import Fields, read_reply, text_in
from spanscore_scorers.judges.scales import SCORE, Grade

T = TypeVar("T")


class Vote(NamedTuple):
    model: str
    grade: Grade
    fields: Fields  # all that the reply held


async def poll(judge: Judge, question: Question, repeats: int) -> list[Vote]:
    """Every vote, or the first failure: a verdict from only the votes that worked is biased."""
    form, system, schema = question.form, question.system, question.schema

    def read(reply: str) -> tuple[Grade, Fields]:
        return read_reply(reply, form.keys, form.read, question.material.quotable)

    async def vote(member: Judge, repeat: int) -> Vote:
        said = await member.ask(
            question.prompt, system=system, schema=schema, read=read, repeat=repeat
        )
        return Vote(member.model, *said)

    calls = [vote(member, repeat) for member in judge.panel for repeat in range(repeats)]
    return await all_or_first_failure(calls)


async def all_or_first_failure(calls: Sequence[Awaitable[T]]) -> list[T]:
    """All are waited for, so that replies that were paid for reach the cache."""
    votes = []
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        votes.append(outcome)
    return votes


def conclude(
    question: Question,
    votes: Sequence[Vote],
    voting: Voting,
    total: Callable[[Scores], float] = itemgetter(SCORE),
) -> tuple[Score, Consensus]:
    consensus = voting.decide([vote.grade.scores for vote in votes], total)
    material, speaker = question.material, votes[consensus.speaker]
    if speaker.grade.label is not None:  # the commonest label on the winning side
        side = [vote for vote in votes if vote.grade.scores == speaker.grade.scores]
        labels = [vote.grade.label for vote in side]
        speaker = max(side, key=lambda vote: labels.count(vote.grade.label))

    remarks = [text_in(speaker.fields) or "The judge gave no reason.", consensus.remark]
    details: dict[str, Any] = {**speaker.fields, "model": speaker.model, **consensus.details}
    if speaker.grade.label is None:
        details["threshold"] = voting.threshold
    if len(votes) > 1:
        details["votes"] = [{**vote.fields, "model": vote.model} for vote in votes]
    if material.left_out:
        details["cut"] = {"characters": material.length, "left_out": material.left_out}
        remarks.append(
            f"The judge did not see {material.left_out:,} of {material.length:,} characters;"
            " max_chars sets the limit."
        )
    score = Score(
        consensus.passed,
        score=consensus.score,
        reason=" ".join(filter(None, remarks)),
        label=speaker.grade.label,
        blame=None if consensus.passed else material.blamed(text_in(speaker.fields, ["step"])),
        details=details,
    )
    return score, consensus
